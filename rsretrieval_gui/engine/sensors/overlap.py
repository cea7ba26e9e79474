"""Tiles of equal ground in two scenes that overlap."""

import math
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.core.grid import centres
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.work import Offset
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.imagery.ground import reproject

FIT_SIDE = 2
"""In cells. Small windows give many nearly independent pairs, and the mapping suits any size."""
LEAST_PAIRS = 150
"""A mapping needs this many."""
GAP_PIXELS = 192
"""Between the ground that is fitted on and the ground that is tested on."""


class Pairs(NamedTuple):
    first: Floats
    second: Floats


class Overlap:
    """Windows are laid on the coarser of the two scenes, and sizes are in its cells."""

    def __init__(self, first: FeatureMap, second: FeatureMap) -> None:
        self.first, self.second = first, second
        self.offset = Offset(first.scene.name, second.scene.name)
        one, other = (side.scale.resolution or 1 for side in (first, second))
        self._swapped = other > one * 1.05
        self._coarse, self._fine = (second, first) if self._swapped else (first, second)
        self.cell_metres = (other if self._swapped else one) * first.extractor.cell
        self._ratio = other / one if self._swapped else one / other
        self.shared = self._shared()

    def _shared(self) -> Box | None:
        """The cells that bound the ground on which both scenes lie."""
        fine, grid = self._fine.scene, self._coarse.grid
        points = np.mgrid[0 : fine.width : 9j, 0 : fine.height : 9j].reshape(2, -1).T
        cells = grid.to_cells(reproject(points, fine, self._coarse.scene))
        cells = cells[np.isfinite(cells).all(axis=1)]
        if not len(cells):
            return None
        (col, row), (right, bottom) = cells.min(0).round(), cells.max(0).round()
        bounds = Box(int(col), int(row), int(right - col), int(bottom - row))
        return bounds.intersection(grid.cells)

    def halves(self) -> tuple[Box, Box]:
        """The shared ground cut in two across its longer side: the top or left part first."""
        assert self.shared
        col, row, width, height = self.shared
        gap = math.ceil(GAP_PIXELS / self.first.extractor.cell)
        part = max(0, (max(width, height) - gap) // 2)
        rest = max(0, max(width, height) - gap - part)
        if width > height:
            return Box(col, row, part, height), Box(col + part + gap, row, rest, height)
        return Box(col, row, width, part), Box(col, row + part + gap, width, rest)

    def pairs(
        self, region: Box, side: float, step: float, most: int, offset: Offset | None = None
    ) -> Pairs:
        """Vectors of square windows in `region` that both scenes see whole and free of cloud."""
        pairs, clear = self.sampled(self.windows(region, side, step, most), offset)
        return Pairs(pairs.first[clear], pairs.second[clear])

    def windows(self, region: Box, side: float, step: float, most: int) -> Floats:
        step = max(step, math.ceil(math.sqrt(region.width * region.height / most)))
        cols = np.arange(region.col, region.right - side + 1e-6, step)
        rows = np.arange(region.row, region.bottom - side + 1e-6, step)
        corners = np.stack(np.meshgrid(cols, rows), axis=-1).reshape(-1, 2)
        return np.column_stack([corners, np.full_like(corners, side)])

    def sampled(self, windows: Floats, offset: Offset | None = None) -> tuple[Pairs, Bools]:
        offset = offset or self.offset
        if self._swapped:
            offset = Offset(offset.second, offset.first, -offset.east, -offset.north)
        coarse, fine = self._coarse, self._fine
        points = coarse.grid.to_pixels(centres(windows))
        middles = fine.grid.to_cells(reproject(points, coarse.scene, fine.scene, offset))
        sizes = windows[:, 2:] * self._ratio
        twins = np.column_stack([np.nan_to_num(middles - sizes / 2, nan=-1e6), sizes])
        (one, one_clear), (other, other_clear) = _clear(coarse, windows), _clear(fine, twins)
        return Pairs(other, one) if self._swapped else Pairs(one, other), one_clear & other_clear


def _clear(one: FeatureMap, windows: Floats) -> tuple[Floats, Bools]:
    vectors, shares = one.pool(windows)
    whole = shares * one.grid.area(windows) > 0.9 * windows[:, 2:].prod(axis=1)
    return vectors, whole & one.sees(one.grid.to_pixels(centres(windows)))
