"""The feature map of a folder of chips."""

from functools import cached_property

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.core.grid import WindowGrid
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.index.feature_map import MOSTLY, FeatureMap
from rsretrieval_gui.engine.index.tiler import ChipTiler, Tiler, filled
from rsretrieval_gui.imagery import Reader
from rsretrieval_gui.search.pooling import FeatureBlock
from rsretrieval_gui.search.reference import sample_rows


class ChipMap(FeatureMap):
    """Each chip is seen on its own. It is one cell, and the only window at its place."""

    overviews = None
    _earlier: FeatureMap | None = None

    @cached_property
    def tiles(self) -> WindowGrid:
        return self.grid.sliding((1, 1), 1)

    def windows(self, size: tuple[float, float]) -> WindowGrid:
        return self.tiles

    def count(self, windows: WindowGrid) -> int:
        assert self.scene.chips
        return min(windows.size, self.scene.chips.count)

    def cells(self, box: Box) -> tuple[Box, Floats, Bools]:
        """Only a chip's mean cell is stored, so the rest come from its pixels.

        It is seen at the size at which it was indexed, and without its neighbours on the sheet.
        """
        extractor, cell = self.extractor, self.extractor.cell
        count = max(1, round(extractor.chip_side(box.width) / cell))
        with Reader(self.scene) as reader:
            pixels = reader.read(box, (count * cell,) * 2)
        halo = (extractor.halo * cell,) * 2
        block = np.pad(filled(pixels), ((0, 0), halo, halo), "symmetric")
        cells = run(self.network.load()).maps(block[None]).reshape(-1, extractor.channels)
        held = np.any(pixels.valid.reshape(count, cell, count, cell), axis=(1, 3))
        return box, extractor.vectors(cells), held

    def sample(self, side: float, count: int) -> Floats:
        assert self.scene.chips
        rows = sample_rows(len(self.scene.chips.files), count)
        vectors, shares = self.pool(self.tiles.windows(rows))
        return vectors[shares > MOSTLY]

    def inherit(self, earlier: FeatureMap) -> None:
        """The chips that `earlier` holds are not read again, and `store` copies their vectors."""
        chips, now = earlier.scene.chips, self.scene.chips
        assert chips and now
        earlier.verify()
        if earlier.shards.complete:
            known = frozenset(range(len(chips.files))) - chips.holes
            self._earlier, self.tiler = earlier, ChipTiler(self.scene, self.extractor, now, known)

    def store(self, block: FeatureBlock) -> None:
        for old in self._earlier.shards.blocks(np.array([block.window])) if self._earlier else ():
            both = old.window.intersection(block.window)
            assert both
            held = old.valid[both.within(old.window)] > 0
            for into, source in zip(block[1:], old[1:], strict=True):
                into[both.within(block.window)][held] = source[both.within(old.window)][held]
        super().store(block)

    def _tiler(self, resolution: float | None) -> Tiler:
        assert self.scene.chips
        return ChipTiler(self.scene, self.extractor, self.scene.chips)
