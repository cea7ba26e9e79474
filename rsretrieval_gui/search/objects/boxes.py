"""Boxes that are given by their centres."""

import numpy as np
from numba import njit

from rsretrieval_gui.core.arrays import Bools, Floats, Ints

NO_BOXES: Floats = np.zeros((0, 4))


def centred(cornered: Ints | Floats) -> Floats:
    """From (n, 4) boxes that are given by their top left corners."""
    return np.hstack([cornered[:, :2] + cornered[:, 2:] / 2, cornered[:, 2:]])


def cornered(boxes: Floats) -> Floats:
    """The reverse of `centred`."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])


def scaled(boxes: Floats, factor: float | tuple[float, float]) -> Floats:
    """About their centres."""
    return np.hstack([boxes[:, :2], boxes[:, 2:] * factor])


def sides(boxes: Floats) -> Floats:
    """(n,): the side of a square with each one's area."""
    return np.sqrt(boxes[:, 2] * boxes[:, 3])


def intersection_over_union(first: Floats, second: Floats) -> Floats:
    """Of boxes along the last axis. The other axes are broadcast."""
    apart, sizes = np.abs(first[..., :2] - second[..., :2]), (first[..., 2:], second[..., 2:])
    shared = np.minimum(sum(sizes) / 2 - apart, np.minimum(*sizes)).clip(0).prod(-1)
    return shared / (sizes[0].prod(-1) + sizes[1].prod(-1) - shared)


def coincide(boxes: Floats, others: Floats) -> Bools:
    """Which of `boxes` hold the centre of one of `others`, while that holds theirs."""
    found = np.zeros(len(boxes), bool)
    for other in others:
        found |= (np.abs(boxes[:, :2] - other[:2]) < np.minimum(boxes[:, 2:], other[2:]) / 2).all(1)
    return found


def jittered(
    boxes: Floats, shift: float, size: float, shape: float, random: np.random.Generator
) -> Floats:
    """Each box moved by about `shift` of its side, and stretched by about these logarithms."""
    moves = random.normal(0, shift, (len(boxes), 2)) * sides(boxes)[:, None]
    stretches = random.normal(0, size, (len(boxes), 1)) + random.normal(0, shape, moves.shape)
    return np.hstack([boxes[:, :2] + moves, boxes[:, 2:] * np.exp(stretches)])


def shadows(boxes: Floats, overlap: float, known: Floats = NO_BOXES) -> Floats:
    """For each of `boxes`, best first: the most that it shares with a better one, or a known one.

    That is a share of the smaller box's area. A box that shares more than `overlap` is of the same
    thing as the other, and itself casts no shadow.
    """
    every = np.vstack([known, boxes]).astype(np.float64)
    return _shadows(every, np.argsort(every[:, 1]), overlap, len(known))[len(known) :]


def unsuppressed(boxes: Floats, overlap: float, known: Floats = NO_BOXES) -> Ints:
    """Non-maximum suppression: which of `boxes` have `shadows` of no more than `overlap`."""
    return np.flatnonzero(shadows(boxes, overlap, known) <= overlap)


@njit(nogil=True, cache=True)
def _shadows(boxes: Floats, downwards: Ints, overlap: float, known: int) -> Floats:
    shares = np.zeros(len(boxes))
    rows, tallest = boxes[downwards, 1], boxes[:, 3].max() if len(boxes) else 0.0
    for best in range(len(boxes)):
        if shares[best] <= overlap:
            col, row, width, height = boxes[best]
            reach = (height + tallest) / 2
            near = slice(np.searchsorted(rows, row - reach), np.searchsorted(rows, row + reach))
            for other in downwards[near]:
                if other > best and other >= known:
                    x, y, w, h = boxes[other]
                    across = min((width + w) / 2 - abs(col - x), width, w)
                    down = min((height + h) / 2 - abs(row - y), height, h)
                    if across > 0:
                        share = across * down / min(width * height, w * h)
                        shares[other] = max(shares[other], share)
    return shares
