"""Averaging the cells of a stored feature map over windows."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit

from rsretrieval_gui.core.arrays import Bytes, Floats, Ints
from rsretrieval_gui.core.grid import overlapping
from rsretrieval_gui.core.shapes import Box

CHUNK_CELLS = 600_000
"""How many cells are pooled in one step."""


class FeatureBlock(NamedTuple):
    """A rectangle of a scene's feature map."""

    window: Box
    cells: Floats
    """(rows, cols, channels) float16."""
    valid: Bytes
    """(rows, cols): each cell's share of pixels that hold data, up to 255."""
    white: Bytes
    """(rows, cols): each cell's share of near-white pixels, which finds cloud."""


def pool(
    blocks: Iterable[FeatureBlock], windows: Ints | Floats, channels: int, *, merge: bool = False
) -> tuple[Floats, Floats]:
    """The mean cell (n, channels) of each window, and its area (n,) in cells that hold data.

    Windows may be fractional. A cell counts by its area under the window times its share of data.
    With `merge`, all the windows are parts of one shape.
    """
    count = 1 if merge else len(windows)
    sums, areas = np.zeros((count, channels), np.float32), np.zeros(count, np.float32)
    for block in blocks:
        numbers = np.flatnonzero(overlapping(windows, block.window))
        local = windows[numbers] - np.array([*block.window[:2], 0, 0], np.float64)
        cells, valid = block.cells.view(np.uint16), block.valid.view()
        cells.flags.writeable = valid.flags.writeable = False  # One compilation serves all.
        _add(cells, valid, local, numbers * (not merge), sums, areas)
    sums /= np.maximum(areas, 1e-6)[:, None]
    return sums, areas


def chunks(count: int, cells: int) -> list[Ints]:
    """The numbers up to `count`, in runs whose windows of `cells` cells are pooled in one step."""
    size = max(64, CHUNK_CELLS // max(36, cells))
    return np.split(np.arange(count), range(size, count, size))


@njit(nogil=True, cache=True)
def _add(
    cells: Ints, valid: Bytes, windows: Floats, numbers: Ints, sums: Floats, areas: Floats
) -> None:
    rows, cols, channels = cells.shape
    for index, number in enumerate(numbers):
        left, top, width, height = windows[index]
        total = sums[number]
        for row in range(max(0, math.floor(top)), min(rows, math.ceil(top + height))):
            down = min(row + 1, top + height) - max(row, top)
            for col in range(max(0, math.floor(left)), min(cols, math.ceil(left + width))):
                across = min(col + 1, left + width) - max(col, left)
                weight = np.float32(down * across * valid[row, col] / 255)
                areas[number] += weight
                cell = cells[row, col]
                for channel in range(channels):
                    total[channel] += weight * _from_half(cell[channel])


@njit(inline="always")
def _from_half(bits: np.uint16) -> np.float32:
    """Numba has no float16 on the CPU: move the bits into a float32, then mend the exponent."""
    wide = np.uint32((bits & 0x8000) << 16 | (bits & 0x7FFF) << 13)
    return wide.view(np.float32) * np.float32(2.0**112)
