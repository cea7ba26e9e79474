"""From views of the example, typical ground and marks to boxes that may each hold one thing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.search.objects.box_regression import BoxRegression, Corrections
from rsretrieval_gui.search.objects.boxes import (
    intersection_over_union,
    jittered,
    sides,
    unsuppressed,
)
from rsretrieval_gui.search.objects.cell_map import BLOCK, CellMap
from rsretrieval_gui.search.objects.template import Moments, Template, describe

SIZES = 1, 0.5, 0.63, 0.8, 1.26, 1.6, 2, 2.6
"""Of the boxes that are tried, as multiples of the example's."""
TYPICAL_BOXES = 3000
MISFITS = 40
"""Badly placed boxes round each right one, from which the template learns where a centre is."""
WANTED_WEIGHT, MISFIT_WEIGHT, WRONG_WEIGHT = 0.05, 0.12, 0.05
"""Of each kind of box as a whole, against 1 for typical ground."""
VIEWS_WORTH = 10
"""All the views of the example count as this many marks."""
FLOOR_QUANTILE = 0.93
"""Boxes that do no better than this share of typical ground are never proposals."""
SAME_THING = 0.4
"""Two boxes are of one thing if they share more than this of the smaller."""
SAME_BOX = 0.7
"""Before they are fitted, only boxes that share this much are thinned out."""
WEAK_PROPOSALS, MOST_PROPOSALS, WEAK = 2500, 50_000, 0.3
"""How many are kept that score under `WEAK`, and how many in all."""


class Marked(NamedTuple):
    """The boxes of a search's marks."""

    relevant: Floats
    wrong: Floats


class Proposals(NamedTuple):
    boxes: Floats
    described: Floats
    """As `describe` gives them."""

    def rows(self, which: Ints) -> "Proposals":
        return Proposals(self.boxes[which], self.described[which])


@dataclass(frozen=True, eq=False)
class Exemplar:
    """What is known before any marks. Each list of maps has one for each network in use."""

    views: Sequence[CellMap]
    boxes: Floats
    """Of the thing in each view."""
    ground: Sequence[CellMap]
    """Typical ground."""
    size_prior: float
    """About the share of its score that a box loses for being half or twice the example's size."""

    @cached_property
    def shapes(self) -> Floats:
        """(k, 2) sizes of box to try: square, wide and tall, at each of `SIZES`."""
        side = np.exp(np.log(sides(self.boxes)).mean())
        lean = max(np.sqrt(self.boxes[:, 2] / self.boxes[:, 3]).max(), 1.13)
        return np.array([(side * s * a, side * s / a) for s in SIZES for a in (1, lean, 1 / lean)])

    @cached_property
    def wanted(self) -> Floats:
        """The thing in each view, described."""
        return describe(self.views, self.boxes)

    @cached_property
    def typical(self) -> Floats:
        """Random boxes of the ground, described."""
        random, known = np.random.default_rng(0), self.ground[-1]
        corners = random.choice(known.places, TYPICAL_BOXES) * BLOCK
        points = corners + random.uniform(0, BLOCK, corners.shape)
        boxes = np.hstack([points, random.choice(self.shapes, TYPICAL_BOXES)])
        return describe(self.ground, boxes[known.covers(points)])

    @cached_property
    def _lessons(self) -> tuple[Moments, Moments, Corrections]:
        return (
            Moments.of(self.typical, 0),
            _right_and_misfit(self.views, self.boxes),
            Corrections.towards(self.views, self.boxes),
        )

    def single(self, boxes: Floats) -> Floats:
        """Those of `boxes` that are not too large to be round just one thing."""
        return boxes[sides(boxes) < 1.5 * max(SIZES) * self.shapes[0, 0]]

    def template(self, maps: Sequence[CellMap], marked: Marked) -> Template:
        typical, views, _ = self._lessons
        share = 1 / (VIEWS_WORTH + len(marked.relevant))
        wrong = Moments.of(describe(maps, marked.wrong), 0)
        moments = Moments.mixed(
            (1 / max(len(self.typical), 1), typical),
            (share * VIEWS_WORTH / len(self.boxes), views),
            (share, _right_and_misfit(maps, marked.relevant)),
            (WRONG_WEIGHT / (VIEWS_WORTH + len(marked.wrong)), wrong),
        )
        return Template.fit(moments, np.vstack([self.wanted, describe(maps, marked.relevant)]))

    def detect(self, maps: Sequence[CellMap], marked: Marked, template: Template) -> Proposals:
        """Wherever the last of `maps` has cells, best first. Some may be of the marked things."""
        shapes = self.shapes
        priors = np.exp(-self.size_prior * np.log2(np.sqrt(shapes.prod(1)) / shapes[0, 0]) ** 2)
        floor = float(
            np.clip(np.quantile(np.r_[0, template(self.typical)], FLOOR_QUANTILE), 0.02, WEAK)
        )
        boxes, scores = template.peaks(maps, shapes, priors, floor)
        order = np.argsort(-scores, kind="stable")[: 8 * MOST_PROPOSALS]
        order = order[unsuppressed(boxes[order], SAME_BOX)]
        count = min(np.count_nonzero(scores[order] > WEAK) + WEAK_PROPOSALS, MOST_PROPOSALS)
        fit = BoxRegression.fit(self._lessons[2], Corrections.towards(maps, marked.relevant))
        boxes = fit(maps, boxes[order[:count]])
        boxes = boxes[maps[0].covers(boxes[:, :2])]
        return Proposals(boxes, describe(maps, boxes))


def _right_and_misfit(maps: Sequence[CellMap], boxes: Floats) -> Moments:
    """A right box should score 1, and one that is near it the square of their overlap."""
    right = boxes.repeat(MISFITS, axis=0)
    misfits = jittered(right, 0.35, 0.4, 0.25, np.random.default_rng(0))
    scores = intersection_over_union(misfits, right) ** 2
    return Moments.mixed(
        (WANTED_WEIGHT, Moments.of(describe(maps, boxes), 1)),
        (MISFIT_WEIGHT / MISFITS, Moments.of(describe(maps, misfits), scores)),
    )
