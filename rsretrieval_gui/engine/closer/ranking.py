"""One ranking of things, with their chances, from what the passes of a closer look found."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.closer.plane import Plane
from rsretrieval_gui.engine.closer.sighting import Sighting
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.scope import boxes_by_scene
from rsretrieval_gui.search.objects.boxes import centred, coincide, scaled, shadows, unsuppressed
from rsretrieval_gui.search.objects.chances import Rater
from rsretrieval_gui.search.objects.detector import SAME_THING, Exemplar, Marked
from rsretrieval_gui.search.objects.template import describe

MARGIN = 1.04
"""Hits are this much wider than their fits, which fall short of large things. Marks are narrowed
by as much, or boxes would grow with each round."""
UNCHECKED = 0.03
"""Taken off the score of a proposal that the strong network has passed over."""
SHADOWED, WIDER = 0.3, 1.3
"""A box next to a better one may be a part of the same thing.

With both boxes made `WIDER`, it loses this much of its score for being wholly in the other.
"""
STORED_SHARES = {2: 0, 1: 0.3, 0.5: 0.5}
"""By zoom, the first ranking's say in a score. It sees a large thing in more detail than a
closer look does, which reduces the picture to see it whole."""
STORED_GAINS = 1.15, 0.75
"""What brings its scores to the same scale: without marks, and with them."""
SECOND_OPINIONS = 1000
"""How many of the best boxes it is asked about."""


class Ranking(NamedTuple):
    """The unmarked things on searched ground, best first."""

    plane: Plane
    boxes: Floats
    chances: Floats
    marked: Marked
    sightings: Sequence[Sighting]
    raters: Sequence[Rater]

    def match_map(self, tile: Tile) -> Surface | None:
        """The score of a small box at each place of a tile, by the last pass that saw it."""
        box = self.plane.place({tile.scene: [tile.box]})
        for sighting, rater in zip(self.sightings[::-1], self.raters[::-1], strict=True):
            if sighting.maps[-1].covers(box[:, :2]).any():
                cols, rows = np.clip(np.ceil(2 * box[0, 2:]), 4, 32).astype(int).tolist()
                steps = np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in (cols, rows)))
                points = box[0, :2] + np.stack(steps, -1).reshape(-1, 2) * box[0, 2:]
                described = describe(sighting.maps, np.hstack([points, np.full_like(points, 1.5)]))
                return Surface(tile.scene, tile.box, rater.scores(described).reshape(rows, cols))
        return None


def marks_on(plane: Plane, first: Results, exemplar: Exemplar) -> Marked:
    """Those that can teach the closer look."""
    query = first.query
    relevant, wrong = (plane.place(boxes_by_scene(own)) for own in (query.relevant, query.wrong))
    return Marked(exemplar.single(scaled(relevant, 1 / MARGIN)), wrong)


def rank(plane: Plane, first: Results, sightings: Sequence[Sighting]) -> Ranking:
    """Each sighting takes the place of those before it, on the ground that it has seen."""
    limits, last, parts = first.limits, sightings[-1], []
    marked, wrong = marks_on(plane, first, last.exemplar), plane.place(limits.wrong)
    known = {n: sorted({*own} - {*limits.wrong.get(n, ())}) for n, own in limits.excluded.items()}
    right = last.exemplar.single(plane.place(known))
    raters = [sighting.rater(marked, np.vstack([right, wrong])) for sighting in sightings]
    for sighting, rater in zip(sightings, raters, strict=True):
        boxes, described = sighting.proposals
        own = ~last.maps[-1].covers(boxes[:, :2]) | (sighting is last)
        scores = rater.scores(described[own]) - UNCHECKED * (sighting is not last)
        parts.append((boxes[own], scores, sighting.in_reference[own]))
    boxes, scores, in_reference = map(np.concatenate, zip(*parts, strict=True))

    order = np.argsort(-scores, kind="stable")
    order = order[_searched(plane, first, boxes[order])]
    order = order[unsuppressed(boxes[order], SAME_THING, right)]
    order = order[~coincide(boxes[order], wrong)]
    boxes, scores, in_reference = boxes[order], scores[order], in_reference[order]
    scores -= SHADOWED * shadows(scaled(boxes, WIDER), 1, scaled(right, WIDER))
    if share := STORED_SHARES[max(plane.zoom, min(STORED_SHARES))]:
        scores *= 1 - share
        scores[:SECOND_OPINIONS] += share * _stored_scores(plane, first, boxes[:SECOND_OPINIONS])
    order = np.argsort(-scores, kind="stable")
    chances = raters[-1].chances(scores[order], scores[in_reference])
    return Ranking(plane, boxes[order], chances, marked, sightings, raters)


def _stored_scores(plane: Plane, first: Results, boxes: Floats) -> Floats:
    """What the first ranking's scorer gives these boxes."""
    owners, pixels, scores = plane.owners(boxes), plane.in_pixels(boxes), np.zeros(len(boxes))
    for number in np.unique(owners).tolist():
        target, own = first.targets[plane.scenes[number].name], owners == number
        windows = pixels[own] / np.tile(target.map.grid[2:], 2)
        scores[own] = target.scorer(target.map.pool(windows)[0])
    return scores * STORED_GAINS[bool(first.query.relevant or first.query.wrong)]


def _searched(plane: Plane, first: Results, boxes: Floats) -> Bools:
    """Which of these boxes have their centres on searched ground."""
    owners = plane.owners(boxes)
    inside = np.array([name in first.targets for name in plane.numbers])[owners]
    for name in first.limits.areas.keys() & plane.numbers.keys():
        rows = np.flatnonzero(inside & (owners == plane.numbers[name]))
        inside[rows] = first.limits.in_area(name, centred(plane.in_pixels(boxes[rows]))[:, :2])
    return inside
