"""Moving and stretching a rough box until it fits its thing, as R-CNN does (Girshick et al. 2014).

It is learned for each search, from boxes that are put wrong on purpose.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.search.objects.boxes import jittered, scaled, sides
from rsretrieval_gui.search.objects.cell_map import CellMap, pool
from rsretrieval_gui.search.objects.template import ridge_regression

TRIES = 40
"""Rough boxes for each right one."""
RIDGE = 1.0
MARK_WEIGHT = 0.15
"""Against a view. Most marks have boxes that were fitted here, whose errors would build up."""
MOST_STRETCH = 0.7
"""As a logarithm."""


class Corrections(NamedTuple):
    """What least squares needs of rough boxes, for the col, the row and the size in turn."""

    grams: list[Floats]
    pulls: list[Floats]

    @classmethod
    def towards(cls, maps: Sequence[CellMap], boxes: Floats) -> Self:
        """From rough boxes round each of these right ones."""
        random, right = np.random.default_rng(0), boxes.repeat(TRIES, axis=0)
        side = sides(right)[:, None]
        # A scan knows a thing's place and size better than it knows its shape.
        shapes = side * (right[:, 2:] / side) ** random.uniform(-0.3, 1.2, side.shape)
        rough = jittered(np.hstack([right[:, :2], shapes]), 0.12, 0.3, 0.15, random)
        moves = (right[:, :2] - rough[:, :2]) / rough[:, 2:]
        wanted = moves[:, :1], moves[:, 1:], np.log(right[:, 2:] / rough[:, 2:])
        clues = _clues(maps, rough)
        pulls = [x.T @ y.astype(np.float32) for x, y in zip(clues, wanted, strict=True)]
        return cls([x.T @ x for x in clues], pulls)


class BoxRegression(NamedTuple):
    weights: list[Floats]

    @classmethod
    def fit(cls, views: Corrections, marks: Corrections) -> Self:
        grams, pulls = (
            [own + MARK_WEIGHT * added for own, added in zip(*pair, strict=True)]
            for pair in zip(views, marks, strict=True)
        )
        return cls([ridge_regression(*pair, RIDGE) for pair in zip(grams, pulls, strict=True)])

    def __call__(self, maps: Sequence[CellMap], boxes: Floats) -> Floats:
        clues = _clues(maps, boxes)
        change = np.hstack([x @ weights for x, weights in zip(clues, self.weights, strict=True)])
        moves, stretches = (
            change[:, :2].clip(-0.5, 0.5),
            change[:, 2:].clip(-MOST_STRETCH, MOST_STRETCH),
        )
        return np.hstack([boxes[:, :2] + moves * boxes[:, 2:], boxes[:, 2:] * np.exp(stretches)])


def _clues(maps: Sequence[CellMap], boxes: Floats) -> tuple[Floats, Floats, Floats]:
    """Opposite edges differ where a box is off centre, and look like the thing if it is small."""

    def edge(across: float, down: float) -> Floats:
        strips = scaled(boxes, (0.4, 0.7) if across else (0.7, 0.4))
        strips[:, :2] += boxes[:, 2:] * (across, down)
        return pool(maps, strips)

    left, right, top, bottom = edge(-0.5, 0), edge(0.5, 0), edge(0, -0.5), edge(0, 0.5)
    size = np.column_stack([np.log(boxes[:, 2:] / 4) / 2, np.ones(len(boxes))]).astype(np.float32)
    middle = pool(maps, scaled(boxes, 0.5))
    return (
        right - left,
        bottom - top,
        np.hstack([middle, (left + right) / 2, (top + bottom) / 2, size]),
    )
