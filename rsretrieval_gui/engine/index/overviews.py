"""Coarser copies of a large scene's feature map, from which a wide window takes few reads.

A cell of an overview is the mean of a square of the map's cells, `factor` on a side. A window made
of whole squares therefore pools to the same vector from either.
"""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from rsretrieval_gui.core.arrays import Arrays, Floats, Ints
from rsretrieval_gui.core.grid import Grid, Lattice
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.scene_index import SceneIndex, chunks
from rsretrieval_gui.search.pooling import Piece, pool
from rsretrieval_gui.storage.shards import (
    DamagedShardError,
    close_shards,
    is_whole,
    read_shard,
    write_shard,
)

FACTORS = {3: 5, 9: 27, 27: 81}
"""Each with the side of the least square window that it serves."""


def factor_for(index: SceneIndex, size: tuple[float, float]) -> int:
    """The overview for windows of about `size` cells, or 1 for the map itself.

    It is the coarsest that they are large enough for, and in whose squares neither a side of theirs
    is more than a fifth off, nor the step between them much too long.
    """
    step = max(size) * index.tiling.stride / index.tiling.tile
    fitting = (
        factor
        for factor, least in FACTORS.items()
        if math.prod(size) >= least**2
        and step >= 0.8 * factor
        and all(abs(factor * round(side / factor) - side) <= side / 5 for side in size)
    )
    return 1 if index.scene.chips else max(fitting, default=1)


def factor_of(index: SceneIndex, lattice: Lattice) -> int:
    """As `factor_for`, for windows that must stay as they are."""
    factor = factor_for(index, lattice[2:])
    return factor if all(number % factor == 0 for number in lattice.shape) else 1


def vectors(factor: int, index: SceneIndex, windows: Ints) -> tuple[Floats, Floats]:
    """As `SceneIndex.vectors`, which serves while the overview is not written."""
    with suppress(DamagedShardError, KeyError):
        if factor > 1:
            overview = _as_piece(read_shard(_path(index)), factor)
            means, areas = pool([overview], windows / factor, index.extractor.channels)
            return index.described(windows, means, areas * factor**2)
    return index.vectors(windows)


def write_overviews(index: SceneIndex, progress: Progress) -> Steps[None]:
    """Unless they are there, and whole."""
    if not index.scene.chips and not is_whole(path := _path(index)):
        arrays: Arrays = {}
        for factor in FACTORS:
            arrays |= yield from _overview(index, factor, arrays, progress)
        if not index.missing:
            write_shard(path, arrays)


def verify(index: SceneIndex) -> None:
    """Check their bytes. If they are damaged, `vectors` does without them."""
    with suppress(DamagedShardError):
        read_shard(_path(index), verify=True)


def _path(index: SceneIndex) -> Path:
    return index.folder / "overviews.h5"


def _as_piece(arrays: Arrays, factor: int) -> Piece:
    cells, valid = arrays[f"cells-{factor}"], arrays[f"valid-{factor}"]
    return Piece(Box(0, 0, *valid.shape[::-1]), cells, valid, valid)


def _overview(index: SceneIndex, factor: int, finer: Arrays, progress: Progress) -> Steps[Arrays]:
    """Pooled from the overview before it in `finer`, or the first from the map."""
    unit = factor // 3 if finer else 1
    side = factor // unit
    width, height = (math.ceil(length / unit) for length in index.grid.cells[2:])
    grid = Grid(width, height, side, side)
    plane, channels = (grid.cells.height, grid.cells.width), index.extractor.channels
    cells, valid = np.empty((*plane, channels), np.float16), np.empty(plane, np.uint8)
    squares = grid.lattice((1, 1), 1)
    for numbers in chunks(squares.size, side**2):
        windows, places = squares.windows(numbers), np.unravel_index(numbers, plane)
        pieces = [_as_piece(finer, unit)] if finer else index.pieces(windows * side)
        cells[places], areas = pool(pieces, windows * side, channels)
        valid[places] = np.rint(255 * areas / (grid.area(windows) * side**2))
        close_shards()  # Keeps memory flat over a scene of any size.
        yield progress
    return {f"cells-{factor}": cells, f"valid-{factor}": valid}
