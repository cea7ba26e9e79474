"""Coarser copies of a large scene's feature map, from which a wide window takes few reads.

A cell of an overview is the mean of a square of the map's cells, `factor` on a side. A window made
of whole squares therefore pools to the same vector from either.
"""

import math
from contextlib import suppress

import numpy as np

from rsretrieval_gui.core.arrays import Arrays, Ints
from rsretrieval_gui.core.grid import Grid
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.shard_store import ShardStore
from rsretrieval_gui.search.pooling import FeatureBlock, chunks, pool
from rsretrieval_gui.storage.shards import (
    DamagedShardError,
    close_shards,
    is_whole,
    read_shard,
    write_shard,
)

LARGE_CELLS = 90_000
"""A map of more cells than this has overviews. With 32-px cells, that is 9,600 px a side."""
FACTORS = {3: 5, 9: 27, 27: 81}
"""Each with the side of the least square window that it serves."""


class Overviews:
    def __init__(self, shards: ShardStore, cells: Box, channels: int) -> None:
        self._shards, self._cells, self._channels = shards, cells, channels
        self._path = shards.folder / "overviews.h5"

    def rounding(self, size: tuple[float, float], step: float) -> int:
        """The factor in whose squares windows of about `size` cells, `step` apart, are laid out.

        It is the coarsest that they are large enough for, and in whose squares neither a side of
        theirs is more than a fifth off, nor the step between them much too long.
        """
        fitting = (
            factor
            for factor, least in FACTORS.items()
            if math.prod(size) >= least**2
            and step >= 0.8 * factor
            and all(abs(factor * round(side / factor) - side) <= side / 5 for side in size)
        )
        return max(fitting, default=1)

    def serving(self, windows: Ints) -> tuple[int, FeatureBlock] | None:
        """The coarsest stored overview of whose squares these windows of one size are made.

        Windows that lie flush with the map's far edges need not start on a square.
        """
        flush = windows[:, :2] + windows[:, 2:] == self._cells[2:]
        for factor in reversed(FACTORS):
            if (
                not (windows[0, 2:] % factor).any()
                and (flush | (windows[:, :2] % factor == 0)).all()
            ):
                with suppress(DamagedShardError, KeyError):
                    return factor, _as_block(read_shard(self._path), factor)
        return None

    def verify(self) -> None:
        """Check their bytes. If they are damaged, `serving` gives none from then on."""
        with suppress(DamagedShardError):
            read_shard(self._path, verify=True)

    def write(self, progress: Progress) -> Steps[None]:
        """Unless they are there, and whole."""
        if not is_whole(self._path):
            arrays: Arrays = {}
            for factor in FACTORS:
                arrays |= yield from self._pooled(factor, arrays, progress)
            if self._shards.complete:
                write_shard(self._path, arrays)

    def _pooled(self, factor: int, finer: Arrays, progress: Progress) -> Steps[Arrays]:
        """From the overview before it in `finer`, or the first from the map."""
        unit = factor // 3 if finer else 1
        side = factor // unit
        width, height = (math.ceil(length / unit) for length in self._cells[2:])
        grid = Grid(width, height, side, side)
        plane = grid.cells.height, grid.cells.width
        cells, valid = np.empty((*plane, self._channels), np.float16), np.empty(plane, np.uint8)
        squares = grid.sliding((1, 1), 1)
        for numbers in chunks(squares.size, side**2):
            windows, places = squares.windows(numbers), np.unravel_index(numbers, plane)
            blocks = [_as_block(finer, unit)] if finer else self._shards.blocks(windows * side)
            cells[places], areas = pool(blocks, windows * side, self._channels)
            valid[places] = np.rint(255 * areas / (grid.area(windows) * side**2))
            close_shards()  # Keeps memory flat over a scene of any size.
            yield progress
        return {f"cells-{factor}": cells, f"valid-{factor}": valid}


def _as_block(arrays: Arrays, factor: int) -> FeatureBlock:
    cells, valid = arrays[f"cells-{factor}"], arrays[f"valid-{factor}"]
    return FeatureBlock(Box(0, 0, *valid.shape[::-1]), cells, valid, valid)
