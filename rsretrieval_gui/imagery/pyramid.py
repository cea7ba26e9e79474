"""Tiles for the map, at every zoom."""

import functools
import math
from contextlib import suppress
from itertools import product
from pathlib import Path

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.imagery.pictures import as_image, read_picture
from rsretrieval_gui.imagery.raster import Shape
from rsretrieval_gui.imagery.reader import Reader
from rsretrieval_gui.imagery.resample import AVERAGE, NEAREST, blank, paste, resize
from rsretrieval_gui.imagery.scene import Scene
from rsretrieval_gui.imagery.sheet import sketch_stride

TILE = 512
FIRST_STORED = 2
"""Finer levels are quick to read from the source, and would take most of the space."""
SMALL_PIXELS = 4096 * 4096
STEP_PIXELS = 1 << 22
LABEL = "Preparing the map"


class _UnwritableError(Exception):
    """The pyramid's folder can't take a tile."""


class Pyramid:
    """A tile of level n covers `TILE * 2**n` source pixels a side. Thread-safe."""

    def __init__(self, scene: Scene, folder: Path) -> None:
        self.scene = scene
        self.levels = 1 + max(0, math.ceil(math.log2(max(scene.width, scene.height) / TILE)))
        self._folder = folder / scene.fingerprint
        self._reader = Reader(scene)

    def close(self) -> None:
        self._reader.close()

    def tile(self, level: int, col: int, row: int) -> Pixels:
        """At most `TILE` pixels a side: a tile at the scene's edge is clipped."""
        box = self._box(level, col, row)
        shape = _reduced(box, level)
        if level >= FIRST_STORED and (stored := self._load(level, col, row)):
            return stored
        if level and (self._has_overviews or (level >= FIRST_STORED and not self._is_small)):
            return self._reader.sketch(box, shape)
        return self._reader.read(box, shape)

    def build(self) -> Steps[None]:
        """Store the coarse levels, in one pass over the source. Tiles already there are kept."""
        if self._is_small or self._has_overviews:
            return
        with suppress(_UnwritableError):
            for level in range(FIRST_STORED, self.levels):
                span = TILE << level
                cols = range(math.ceil(self.scene.width / span))
                for row in range(math.ceil(self.scene.height / span)):
                    absent = [col for col in cols if not self._path(level, col, row).exists()]
                    if level > FIRST_STORED:
                        yield from self._merge(level, absent, row)
                    elif absent:
                        for run in [absent] if self._is_striped else [[col] for col in absent]:
                            yield from self._reduce(run, row)

    @property
    def _is_small(self) -> bool:
        scene = self.scene
        if scene.chips:
            return sketch_stride(scene.chips, scene.box) == 1
        return scene.width * scene.height <= SMALL_PIXELS

    @functools.cached_property
    def _has_overviews(self) -> bool:
        if self.scene.chips:
            return False
        with self._reader.raster() as raster:
            coarsest = max(raster.overviews, default=0)
        return self.scene.width * self.scene.height <= SMALL_PIXELS * coarsest**2

    @functools.cached_property
    def _is_striped(self) -> bool:
        if self.scene.chips:
            return False
        with self._reader.raster() as raster:
            return raster.striped

    def _box(self, level: int, col: int, row: int) -> Box:
        span = TILE << level
        if box := Box(col * span, row * span, span, span).intersection(self.scene.box):
            return box
        raise RetrievalError(f"{self.scene.name} has no tile {col}, {row} at level {level}.")

    def _reduce(self, cols: list[int], row: int) -> Steps[None]:
        """Make tiles of the first stored level, reading the rows under all of them together."""
        level, scene = FIRST_STORED, self.scene
        first, last = self._box(level, cols[0], row), self._box(level, cols[-1], row)
        box = first._replace(width=last.right - first.col)
        swath = blank(_reduced(box, level))
        budget = STEP_PIXELS // 4 if scene.chips else STEP_PIXELS
        step = max(1, budget // box.width >> level) << level
        for chunk in box.split(box.width, step):
            piece = self._reader.read(chunk, _reduced(chunk, level))
            paste(swath, piece, (chunk.row - box.row) >> level, 0)
            before = box.row * scene.width + box.col * box.height
            done = before + (chunk.bottom - box.row) * box.width
            yield Progress(LABEL, done, scene.width * scene.height)
        for col in cols:
            span = slice((col - cols[0]) * TILE, (col - cols[0] + 1) * TILE)
            self._save(level, col, row, Pixels(swath.rgb[..., span], swath.valid[:, span]))
            yield Progress(LABEL, done, scene.width * scene.height)

    def _merge(self, level: int, cols: list[int], row: int) -> Steps[None]:
        """Make tiles from the four below each."""
        total = self.scene.width * self.scene.height
        for col in cols:
            box = self._box(level, col, row)
            rows, columns = _reduced(box, level - 1)
            four = blank((rows, columns))
            for top, left in product(range(0, rows, TILE), range(0, columns, TILE)):
                below = self.tile(level - 1, 2 * col + left // TILE, 2 * row + top // TILE)
                paste(four, below, top, left)
            filters = NEAREST if self.scene.scaling.curve == "palette" else AVERAGE
            self._save(level, col, row, resize(four, _reduced(box, level), filters))
            yield Progress(LABEL, total, total)

    def _path(self, level: int, col: int, row: int) -> Path:
        return self._folder / f"{level}-{col}-{row}.tile"

    def _load(self, level: int, col: int, row: int) -> Pixels | None:
        """A stored tile. A damaged one is removed, so that the next `build` makes it again."""
        path = self._path(level, col, row)
        with suppress(OSError):
            if path.is_file():
                with suppress(RetrievalError):
                    if pixels := read_picture(path):
                        return pixels
                path.unlink()
        return None

    def _save(self, level: int, col: int, row: int, pixels: Pixels) -> None:
        """As JPEG, or as PNG where a mask or a palette's exact colours have to be kept."""
        try:
            with writing(self._path(level, col, row), parents=True) as draft:
                if pixels.valid.all() and self.scene.scaling.curve != "palette":
                    as_image(pixels).convert("RGB").save(draft, "JPEG", quality=90, subsampling=0)
                else:
                    as_image(pixels).save(draft, "PNG", compress_level=3)
        except RetrievalError as error:
            raise _UnwritableError from error


def _reduced(box: Box, level: int) -> Shape:
    return math.ceil(box.height / 2**level), math.ceil(box.width / 2**level)
