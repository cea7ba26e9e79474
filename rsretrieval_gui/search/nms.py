"""Non-maximum suppression: one hit for each place, however many windows and scenes show it."""

from collections.abc import Callable
from functools import cache

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints


def non_maximum_suppression(frames: Ints, boxes_in: Callable[[int], Floats], limit: int) -> Ints:
    """The first `limit` of n boxes, best first, that overlap no earlier box that was kept.

    Each box lies in the frame that `frames` (n,) gives it. `boxes_in(frame)` has all n as col, row,
    width and height in that frame's coordinates, with NaN for those that are nowhere near it.
    """

    @cache
    def edges(frame: int) -> tuple[Floats, ...]:
        col, row, width, height = boxes_in(frame).T
        return col.copy(), row.copy(), col + width, row + height

    kept: list[int] = []
    free = np.ones(len(frames), bool)
    while len(kept) < limit and free.any():
        kept.append(best := int(free.argmax()))
        left, top, right, bottom = edges(int(frames[best]))
        across = (left < right[best]) & (right > left[best])
        free[across & (top < bottom[best]) & (bottom > top[best])] = False
        free[best] = False
    return np.array(kept, np.int64)
