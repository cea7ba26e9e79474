"""One scene as one extractor sees it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling, WindowGrid, overlapping
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.index import overviews
from rsretrieval_gui.engine.index.lazy import LazyModel
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.index.shard_store import ShardStore
from rsretrieval_gui.engine.index.tiler import Tiler, filled
from rsretrieval_gui.imagery import Reader, Scene
from rsretrieval_gui.search.cloud import cloud_mask
from rsretrieval_gui.search.pooling import FeatureBlock, chunks, pool
from rsretrieval_gui.search.reference import sample_rows

MOSTLY = 0.5
"""A window with no more than this share of data is never a hit."""
SCATTERED_CELLS, SCATTERED_SHARDS = 64, 8
"""Windows up to this size, thinly spread over more shards than this, are read row by row."""
MOST_FRESH_BLOCKS = 9
"""A patch that spans more blocks than this is extracted from an even sample of them."""


class EmptyPatchError(RetrievalError):
    """A patch lies outside its scene, or over no data."""


def box_inside(scene: Scene, patch: Patch) -> Box:
    """The part of the patch's box that lies in the scene."""
    if box := patch.box.intersection(scene.box):
        return box
    raise EmptyPatchError(
        f"The box {patch.box} lies outside {scene.name}, which is "
        f"{scene.width} x {scene.height} px."
    )


class FeatureMap:
    """A grid of cells, each with a vector, from which any window or shape gets its own.

    It may be partial: cells that are not stored yet count as holding no data. It has further levels
    at the coarser resolutions of other sensors, which `at` gives.
    """

    def __init__(
        self,
        scene: Scene,
        network: LazyModel,
        tiling: Tiling,
        root: Path,
        resolution: float | None = None,
    ) -> None:
        """With `resolution`, the level at that many metres a pixel."""
        self.scene, self.network, self.tiling, self._root = scene, network, tiling, root
        self.extractor = network.extractor
        self.scale = Scale(resolution) if resolution else Scale.of(scene)
        self.tiler = self._tiler(resolution)
        self.grid = self.tiler.grid
        folder = root / self.extractor.fingerprint / scene.fingerprint
        folder /= f"{resolution:.9g}m" if resolution else ""
        self.shards = ShardStore(folder, self.tiler.shards(), self.extractor.channels)
        self._levels: dict[float | None, FeatureMap] = {}
        self._embedded: LRUCache[object, tuple[Floats, Floats]] = LRUCache(8192)

    def at(self, scale: Scale) -> "FeatureMap":
        """This map, or where `scale` is coarser, that level of it, which may still be empty."""
        if not self.scale.finer_than(scale):
            return self
        if (resolution := scale.resolution) not in self._levels:
            level = FeatureMap(self.scene, self.network, self.tiling, self._root, resolution)
            self._levels[resolution] = level
        return self._levels[resolution]

    @property
    def levels(self) -> list["FeatureMap"]:
        """This one, and those that have been asked for."""
        return [self, *self._levels.values()]

    def stored_scales(self) -> Iterator[Scale]:
        """Those of the coarser levels that have been begun."""
        for folder in sorted(self.shards.folder.glob("*m")):
            with suppress(ValueError):
                yield Scale(float(folder.name.removesuffix("m")))

    @cached_property
    def overviews(self) -> overviews.Overviews | None:
        cells = self.grid.cells
        if cells.width * cells.height <= overviews.LARGE_CELLS:
            return None
        return overviews.Overviews(self.shards, cells, self.extractor.channels)

    # Windows

    @cached_property
    def tiles(self) -> WindowGrid:
        """The windows of the project's tile size."""
        return self.grid.sliding((self.tiling.tile / self.extractor.cell,) * 2, self._overlap)

    @property
    def tile_count(self) -> int:
        return self.count(self.tiles)

    def windows(self, size: tuple[float, float]) -> WindowGrid:
        """Windows of about `size` cells, which overlap as the tiles do."""
        return self.grid.sliding(size, self._overlap, self.rounding(size))

    def rounding(self, size: tuple[float, float]) -> int:
        """The cells to which such windows are rounded, so that an overview can serve them."""
        return self.overviews.rounding(size, max(size) * self._overlap) if self.overviews else 1

    def cost(self, windows: WindowGrid) -> int:
        """About how many cells are read to pool one of them."""
        factor = self.rounding(windows[2:])
        return (
            windows.width
            * windows.height
            // (1 if any(n % factor for n in windows.shape) else factor**2)
        )

    def count(self, windows: WindowGrid) -> int:
        """How many of them could be hits."""
        return windows.size

    # Vectors

    def pool(self, windows: Ints | Floats) -> tuple[Floats, Floats]:
        """Each window's vector (n, channels), and the share (n,) of it that holds data."""
        means, areas = self._means(windows)
        return self.extractor.vectors(means), areas / np.maximum(self.grid.area(windows), 1e-6)

    def embed(self, patch: Patch, scale: Scale) -> Floats:
        """A shape's vector at `scale`: pooled if that is stored, or else from its pixels."""
        box, level = box_inside(self.scene, patch), self.at(scale)
        window = level.grid.window(box)
        stored = level.scale.matches(scale) and level.shards.holds(window)
        key = patch.outline, level.scale if stored else scale, stored
        if key not in self._embedded:  # Every search asks again for each mark.
            found = level._pooled(patch) if stored else self._extracted(patch, box, scale)
            if stored and not level.shards.holds(window):  # Pooling has found damage.
                return self.embed(patch, scale)
            self._embedded[key] = found
        mean, area = self._embedded[key]
        if area[0] <= 0:
            raise EmptyPatchError(f"The patch at {box} on {self.scene.name} holds no data.")
        return self.extractor.vectors(mean)[0]

    def cells(self, box: Box) -> tuple[Box, Floats, Bools]:
        """The cells under `box`: the pixels that they span, their vectors, and which hold data.

        The vectors run row by row, and the last array is (rows, cols).
        """
        window = self.grid.window(box)
        cols, rows = np.arange(window.col, window.right), np.arange(window.row, window.bottom)
        vectors, shares = self.pool(WindowGrid(cols, rows, 1, 1).windows())
        return self.grid.span(window), vectors, shares.reshape(len(rows), len(cols)) > 0

    def sample(self, side: float, count: int) -> Floats:
        """The vectors of up to `count` random windows of `side` cells that hold data."""
        windows = self.windows((side, side))
        tried = math.ceil(count / max(self.scene.valid_fraction, 0.01))
        rows = sample_rows(windows.size, tried)
        parts = (self.pool(windows.windows(rows[part])) for part in chunks(len(rows), 1))
        return np.vstack([vectors[shares > MOSTLY] for vectors, shares in parts])[:count]

    def sees(self, points: Floats, through_cloud: bool = False) -> Bools:
        """Whether the ground at each of (n, 2) source positions has data, and is free of cloud."""
        cells = np.floor(np.nan_to_num(self.grid.to_cells(points), nan=-1)).astype(np.int64)
        windows = np.hstack([cells, np.ones_like(cells)])
        seen = np.zeros(len(points), bool)
        for block in self.shards.blocks(windows):
            clear = block.valid > 255 * MOSTLY
            if self.scene.kind == "optical" and not through_cloud:
                clear &= ~cloud_mask(block.white)
            here = overlapping(windows, block.window)
            col, row = (cells[here] - block.window[:2]).T
            seen[here] = clear[row, col]
        return seen & (points <= self.scene.box[2:]).all(1)

    def verify(self) -> None:
        """Check the stored bytes, once. What is damaged counts as missing from then on."""
        for _ in self.shards.verify():
            pass
        if self.overviews:
            self.overviews.verify()

    def inherit(self, earlier: "FeatureMap") -> None:
        """Take what still holds from the map of the scene before it grew. Only chips can."""

    def store(self, block: FeatureBlock) -> None:
        """Keep a shard that its tiler has made."""
        self.shards.write(block)

    @property
    def _overlap(self) -> float:
        return self.tiling.stride / self.tiling.tile

    def _tiler(self, resolution: float | None) -> Tiler:
        return Tiler(self.scene, self.extractor, resolution)

    def _means(self, windows: Ints | Floats) -> tuple[Floats, Floats]:
        """As `pool` in `search.pooling`, by whichever way reads least."""
        channels = self.extractor.channels
        if len(windows) and windows.dtype.kind == "i" and (windows[:, 2:] == windows[0, 2:]).all():
            whole = windows.astype(np.int64, copy=False)
            if self.overviews and (served := self.overviews.serving(whole)):
                factor, overview = served
                means, areas = pool([overview], whole / factor, channels)
                return means, areas * factor**2
            if self._scattered(whole):
                pile, read = self.shards.stacked(whole)
                width, height = whole[0, 2:].tolist()
                places = WindowGrid(np.zeros(1, int), np.arange(len(whole)) * height, width, height)
                means, areas = pool([pile], places.windows(), channels)
                rest = whole[~read]
                means[~read], areas[~read] = pool(self.shards.blocks(rest), rest, channels)
                return means, areas
        return pool(self.shards.blocks(windows), windows, channels)

    def _scattered(self, windows: Ints) -> bool:
        cells = windows[0, 2:].prod()
        if len(self.shards.stored) <= SCATTERED_SHARDS or cells > SCATTERED_CELLS:
            return False
        return bool(3 * cells * len(windows) < (np.ptp(windows[:, :2], axis=0) + 1).prod())

    def _pooled(self, patch: Patch) -> tuple[Floats, Floats]:
        runs = self.grid.runs(patch.outline)
        return pool(self.shards.blocks(runs), runs, self.extractor.channels, merge=True)

    def _extracted(self, patch: Patch, box: Box, scale: Scale) -> tuple[Floats, Floats]:
        if scale.chip:
            with Reader(self.scene) as reader:
                pixels = reader.read(box, (self.extractor.chip_side(scale.chip),) * 2)
            return run(self.network.load()).pooled(filled(pixels)[None]), pixels.valid.sum()[None]
        resolution = None if self.scale.matches(scale) else scale.resolution
        tiler = Tiler(self.scene, self.extractor, resolution)
        blocks = self._fresh_blocks(tiler, tiler.grid.window(box))
        return pool(blocks, tiler.grid.runs(patch.outline), self.extractor.channels, merge=True)

    def _fresh_blocks(self, tiler: Tiler, window: Box) -> Iterator[FeatureBlock]:
        model, device = run(self.network.load()), self.network.device()
        parts = window.split(self.extractor.block, self.extractor.block)
        with Reader(self.scene) as reader:
            for number in np.unique(np.linspace(0, len(parts) - 1, MOST_FRESH_BLOCKS).round()):
                for batch in tiler.read(reader, parts[int(number)]).batches(device):
                    yield from tiler.extract(batch, model, device)
