"""A linear filter for a thing against its surroundings, and the places where it answers most.

A box is described by three means: of its middle, of all of it, and of it with its surroundings.
Those are the same whichever way the thing is turned, and three integral images score any box.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.search.objects.boxes import scaled
from rsretrieval_gui.search.objects.cell_map import BLOCK, CellMap, pool

RINGS = 0.5, 1.0, 1.6
"""The sides of the three squares, as shares of the box's."""
RIDGE = 0.4
NEAR_PEAK = 0.8
"""A cell needs only this share of its best neighbour's score. Things that touch make one ridge."""
MOST_REACH = 2 * BLOCK
"""In cells. Ground further than this from a box's centre counts as typical in a scan."""
_INNER = np.square(np.divide(RINGS[:-1], RINGS[1:]))
_TO_RINGS = (np.eye(3) - np.diag(_INNER, -1)) / (1 - np.r_[0, _INNER])[:, None]
"""From the means of the nested squares to those of the rings between them."""


def describe(maps: Sequence[CellMap], boxes: Floats) -> Floats:
    """(n, 3, channels)."""
    return np.stack([pool(maps, scaled(boxes, ring)) for ring in RINGS], axis=1)


def ridge_regression(gram: Floats, moments: Floats, ridge: float) -> Floats:
    """The weights, with a penalty that is `ridge` times the mean of the Gram matrix's diagonal."""
    penalty = (ridge * gram.diagonal().mean() + 1e-9) * np.eye(len(gram), dtype=gram.dtype)
    return np.linalg.solve(gram + penalty, moments).astype(np.float32)


class Moments(NamedTuple):
    """All that least squares needs of some described boxes and the scores that they should get."""

    gram: Floats
    pull: Floats

    @classmethod
    def of(cls, described: Floats, targets: Floats | float) -> Self:
        """Summed over the boxes."""
        flat = (_TO_RINGS.astype(np.float32) @ described).reshape(-1, 3 * described.shape[2])
        return cls(flat.T @ flat, np.full(len(flat), targets, np.float32) @ flat)

    @classmethod
    def mixed(cls, *parts: tuple[float, "Moments"]) -> Self:
        """A weighted sum."""
        return cls(*(sum(weight * part[i] for weight, part in parts) for i in range(2)))  # type: ignore[arg-type]


class Template(NamedTuple):
    weights: Floats
    """(3, channels), for what `describe` gives."""

    @classmethod
    def fit(cls, moments: Moments, wanted: Floats) -> Self:
        """Scaled so that the described boxes in `wanted` score 1 on average."""
        weights = (_TO_RINGS.T @ ridge_regression(*moments, RIDGE).reshape(3, -1)).astype("f4")
        return cls(weights / max(float(cls(weights)(wanted).mean()), 1e-6))

    def __call__(self, described: Floats) -> Floats:
        return described.reshape(-1, self.weights.size) @ self.weights.ravel()

    def peaks(
        self, maps: Sequence[CellMap], shapes: Floats, priors: Floats, floor: float
    ) -> tuple[Floats, Floats]:
        """The (n, 4) boxes that score more than `floor` and about as well as any beside them.

        Also gives their scores. Each of the (k, 2) `shapes` is tried at every cell of the last of
        `maps`, and its score is multiplied by one of `priors`. The first shape is the likeliest.
        """
        base, places = maps[0], maps[-1].places
        answers = np.zeros((*base.valid.shape, 3), np.float32)
        ends = np.cumsum([one.cells.shape[3] for one in maps])[:-1]
        for one, weights in zip(maps, np.split(self.weights, ends, axis=1), strict=True):
            slots = one.slots_at(one.places), base.slots_at(one.places)
            _answer(one.cells, one.valid, weights.copy(), *slots, answers)
        scan = CellMap.of(
            base.slots.shape,
            places,
            np.arange(1, len(places) + 1),
            _best_shapes(base.slots, answers, places, shapes, priors, floor),
            base.valid,
        )
        found = _peaks(scan.slots, scan.cells, places, floor)
        return found[:, :4], found[:, 4]


@njit(nogil=True, cache=True, fastmath=True)
def _answer(
    cells: Floats, valid: Floats, weights: Floats, slots: Ints, into: Ints, answers: Floats
) -> None:
    """Add each cell's product with each ring's weights."""
    for number, slot in enumerate(slots):
        for row in range(BLOCK):
            for col in range(BLOCK):
                for ring in range(3):
                    total = np.float32(0)
                    for channel in range(cells.shape[3]):
                        total += cells[slot, row, col, channel] * weights[ring, channel]
                    answers[into[number], row, col, ring] += total * valid[slot, row, col]


@njit(nogil=True, cache=True, fastmath=True)
def _best_shapes(
    slots: Ints, answers: Floats, places: Ints, shapes: Floats, priors: Floats, floor: float
) -> Floats:
    """(1 + n, BLOCK, BLOCK, 3): each cell's best score, and the width and height that earn it."""
    reach = min(MOST_REACH, math.ceil(shapes.max() * RINGS[2] / 2))
    side = BLOCK + 2 * reach
    sums = np.zeros((side + 2, side + 2, 3), np.float32)
    found = np.zeros((1 + len(places), BLOCK, BLOCK, 3), np.float32)
    scores = np.empty(len(shapes))
    for number in range(len(places)):
        _integrate(slots, answers, places[number] * BLOCK - reach, side, sums)
        for row in range(BLOCK):
            for col in range(BLOCK):
                x, y = reach + col + 0.5, reach + row + 0.5
                width, height = shapes[0]
                usual = _score(sums, x, y, width, height, reach)
                if max(usual, _score(sums, x, y, width / 2, height / 2, reach)) < 0.75 * floor:
                    continue
                for n in range(len(shapes)):
                    scores[n] = priors[n] * _score(sums, x, y, shapes[n, 0], shapes[n, 1], reach)
                if scores.max() > floor:
                    _blend(shapes, scores, found[1 + number, row, col])
    return found


@njit(fastmath=True)
def _blend(shapes: Floats, scores: Floats, into: Floats) -> None:
    """Write the best score and a width and height, in which nearly as good shapes have a say."""
    best, total = scores.max(), 0.0
    for n in range(len(shapes)):
        say = math.exp(20 * (scores[n] / best - 1))
        total += say
        into[1] += say * shapes[n, 0]
        into[2] += say * shapes[n, 1]
    into[0], into[1], into[2] = best, into[1] / total, into[2] / total


@njit(fastmath=True)
def _integrate(slots: Ints, answers: Floats, corner: Ints, side: int, sums: Floats) -> None:
    """Fill `sums` with the integral image of the square of cells at `corner`."""
    for i in range(side):
        row, first, second, third = corner[1] + i, 0.0, 0.0, 0.0
        for j in range(side):
            col = corner[0] + j
            if 0 <= row < slots.shape[0] * BLOCK and 0 <= col < slots.shape[1] * BLOCK:
                slot, down, across = slots[row // BLOCK, col // BLOCK], row % BLOCK, col % BLOCK
                first += answers[slot, down, across, 0]
                second += answers[slot, down, across, 1]
                third += answers[slot, down, across, 2]
            sums[i + 1, j + 1, 0] = sums[i, j + 1, 0] + first
            sums[i + 1, j + 1, 1] = sums[i, j + 1, 1] + second
            sums[i + 1, j + 1, 2] = sums[i, j + 1, 2] + third


@njit(fastmath=True)
def _score(sums: Floats, x: float, y: float, width: float, height: float, reach: int) -> float:
    total = 0.0
    for ring in range(3):
        dx, dy = min(reach, width * RINGS[ring] / 2), min(reach, height * RINGS[ring] / 2)
        below = _at(sums, x + dx, y + dy, ring) - _at(sums, x - dx, y + dy, ring)
        above = _at(sums, x + dx, y - dy, ring) - _at(sums, x - dx, y - dy, ring)
        total += (below - above) / (4 * dx * dy)
    return total


@njit(fastmath=True)
def _at(sums: Floats, x: float, y: float, ring: int) -> float:
    """Between its corners, an integral image of flat cells is exactly bilinear."""
    col, row = int(x), int(y)
    upper = sums[row, col, ring] + (x - col) * (sums[row, col + 1, ring] - sums[row, col, ring])
    left, right = sums[row + 1, col, ring], sums[row + 1, col + 1, ring]
    return upper + (y - row) * (left + (x - col) * (right - left) - upper)


@njit(nogil=True, cache=True)
def _peaks(slots: Ints, found: Floats, places: Ints, floor: float) -> Floats:
    """(n, 5) boxes and scores. A centre is drawn towards the better of its cell's neighbours."""
    peaks = np.empty((int((found[..., 0] > floor).sum()), 5))
    count = 0
    for number in range(len(places)):
        for i in range(BLOCK):
            for j in range(BLOCK):
                score, width, height = found[1 + number, i, j]
                if score <= floor:
                    continue
                x, y = places[number, 0] * BLOCK + j, places[number, 1] * BLOCK + i
                best = total = across = down = 0.0
                for row in range(max(0, y - 1), min(y + 2, slots.shape[0] * BLOCK)):
                    for col in range(max(0, x - 1), min(x + 2, slots.shape[1] * BLOCK)):
                        other = found[
                            slots[row // BLOCK, col // BLOCK], row % BLOCK, col % BLOCK, 0
                        ]
                        say = min(other / score, 1.0) ** 8
                        best, total = max(best, other), total + say
                        across, down = across + say * col, down + say * row
                if score >= NEAR_PEAK * best:
                    peaks[count, 0], peaks[count, 1] = across / total + 0.5, down / total + 0.5
                    peaks[count, 2], peaks[count, 3], peaks[count, 4] = width, height, score
                    count += 1
    return peaks[:count]
