"""Fine cells of whichever parts of a large plane have been looked at."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from rsretrieval_gui.core.arrays import Bools, Floats, Ints

BLOCK = 8
"""The side, in cells, of the squares of which a map is made."""


class CellMap(NamedTuple):
    """A block-sparse array. Its blocks may lie in a store that holds others too."""

    places: Ints
    """(n, 2): the col and row, counted in blocks, of each block that the map has."""
    slots: Ints
    """(rows, cols): where in `cells` each block of the plane is, or 0 if the map lacks it."""
    cells: Floats
    """(slots, BLOCK, BLOCK, channels) float32."""
    valid: Floats
    """(slots, BLOCK, BLOCK) float32: each cell's share of data. Slot 0 has none."""

    @classmethod
    def of(
        cls, shape: tuple[int, int], places: Ints, slots: Ints, cells: Floats, valid: Floats
    ) -> Self:
        """On a plane of `shape` blocks, with the block at each of `places` in each of `slots`."""
        table = np.zeros(shape, np.int32)
        table[places[:, 1], places[:, 0]] = slots
        return cls(places, table, cells, valid)

    @classmethod
    def column(cls, pictures: Floats, pitch: int) -> Self:
        """(n, rows, cols, channels) cells, each picture `pitch` cells below the one before."""
        count, rows, cols, channels = pictures.shape
        plane = np.zeros((count, pitch, pitch, channels + 1), np.float32)
        plane[:, :rows, :cols, :-1], plane[:, :rows, :cols, -1] = pictures, 1
        places, blocks = in_blocks(plane.reshape(-1, pitch, channels + 1))
        held = blocks[..., -1].any((1, 2))
        store = np.concatenate([np.zeros_like(blocks[:1]), blocks[held]])
        shape, slots = (count * pitch // BLOCK, pitch // BLOCK), np.arange(1, len(store))
        return cls.of(shape, places[held], slots, store[..., :-1].copy(), store[..., -1].copy())

    def slots_at(self, places: Ints) -> Ints:
        """Of (n, 2) blocks, which may lie outside the plane."""
        inside = ((places >= 0) & (places < self.slots.shape[::-1])).all(1)
        return self.slots[places[:, 1] * inside, places[:, 0] * inside] * inside

    def covers(self, points: Floats) -> Bools:
        """Whether the cell at each of (n, 2) positions is there, and mostly data."""
        places, (cols, rows) = (
            (part := np.divmod(np.floor(points).astype(int), BLOCK))[0],
            part[1].T,
        )
        return self.valid[self.slots_at(places), rows, cols] > 0.5

    def pool(self, boxes: Floats) -> Floats:
        """(n, channels): the mean of the cells that the map has under each box, or else zeros."""
        return _pool(self.slots, self.cells, self.valid, np.ascontiguousarray(boxes, np.float64))


def pool(maps: Sequence[CellMap], boxes: Floats) -> Floats:
    """The means in several maps of one plane, side by side."""
    return np.hstack([one.pool(boxes) for one in maps])


def in_blocks(cells: np.ndarray) -> tuple[Ints, np.ndarray]:
    """(rows, cols, channels) cut into blocks, with zeros past its edges; and where each lies."""
    spare = [(0, -side % BLOCK) for side in cells.shape[:2]]
    whole = np.pad(cells, [*spare, (0, 0)]) if any(end for _, end in spare) else cells
    rows, cols = (side // BLOCK for side in whole.shape[:2])
    blocks = whole.reshape(rows, BLOCK, cols, BLOCK, -1).swapaxes(1, 2)
    places = np.column_stack(np.divmod(np.arange(rows * cols), cols)[::-1])
    return places, blocks.reshape(rows * cols, BLOCK, BLOCK, -1)


@njit(nogil=True, cache=True, fastmath=True)
def _pool(slots: Ints, cells: Floats, valid: Floats, boxes: Floats) -> Floats:
    channels = cells.shape[3]
    rows, cols = slots.shape[0] * BLOCK, slots.shape[1] * BLOCK
    means = np.zeros((len(boxes), channels), np.float32)
    for number in range(len(boxes)):
        x, y, width, height = boxes[number]
        left, right, top, bottom = x - width / 2, x + width / 2, y - height / 2, y + height / 2
        total, area = means[number], np.float32(1e-6)
        for row in range(max(0, math.floor(top)), min(rows, math.ceil(bottom))):
            down = min(row + 1, bottom) - max(row, top)
            for col in range(max(0, math.floor(left)), min(cols, math.ceil(right))):
                slot, i, j = slots[row // BLOCK, col // BLOCK], row % BLOCK, col % BLOCK
                weight = np.float32(
                    down * (min(col + 1, right) - max(col, left)) * valid[slot, i, j]
                )
                area += weight
                for channel in range(channels):
                    total[channel] += weight * cells[slot, i, j, channel]
        total *= np.float32(1 / area)
    return means
