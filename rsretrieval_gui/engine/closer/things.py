"""From what the passes of a closer look found to the results of the search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.query import DEFAULT_TOP, Query
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.closer.plane import Plane
from rsretrieval_gui.engine.closer.sighting import Sighting
from rsretrieval_gui.engine.query.hits import hits_at, marked_places
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.scope import boxes_by_scene
from rsretrieval_gui.engine.query.scored_boxes import ScoredBoxes
from rsretrieval_gui.engine.query.search import QUESTIONS
from rsretrieval_gui.search.count import NEGLIGIBLE, estimate_count
from rsretrieval_gui.search.objects.boxes import centred, scaled, shadows, unsuppressed
from rsretrieval_gui.search.objects.chances import Judge
from rsretrieval_gui.search.objects.detector import SAME_THING, Marked
from rsretrieval_gui.search.objects.template import describe

EVEN = 0.5
"""The default cut: a hit with this chance is as likely right as wrong."""
UNCHECKED = 0.03
"""Taken off the score of a candidate that the strong network has passed over."""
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
TILE_CHANCE = 0.4
"""The most that a tile of the first ranking is given, on ground that had no closer look."""


class Ranked(NamedTuple):
    """The unmarked things on searched ground, best first."""

    boxes: Floats
    """On the plane."""
    chances: Floats
    judges: Sequence[Judge]


def marks_on(plane: Plane, query: Query) -> Marked:
    return Marked(*(plane.place(boxes_by_scene(tiles)) for tiles in (query.relevant, query.wrong)))


def rank(plane: Plane, first: Results, sightings: Sequence[Sighting]) -> Ranked:
    """Each sighting takes the place of those before it, on the ground that it has seen."""
    marked, known = marks_on(plane, first.query), plane.place(first.limits.excluded)
    judges, parts = [sighting.judge(marked, known) for sighting in sightings], []
    for sighting, judge in zip(sightings, judges, strict=True):
        found, last = sighting.candidates, sighting is sightings[-1]
        if not last:
            found = found.rows(np.flatnonzero(~sightings[-1].maps[-1].covers(found.boxes[:, :2])))
        parts.append((found.boxes, judge.scores(found.described) - UNCHECKED * (not last)))
    boxes, scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-scores, kind="stable")
    order = order[_searched(plane, first, boxes[order])]
    order = order[unsuppressed(boxes[order], SAME_THING, known)]
    boxes, scores = boxes[order], scores[order]
    limits = first.limits
    right = {n: set(own) - set(limits.wrong.get(n, ())) for n, own in limits.excluded.items()}
    scores -= SHADOWED * shadows(scaled(boxes, WIDER), 1, scaled(plane.place(right), WIDER))
    if share := STORED_SHARES.get(plane.zoom, STORED_SHARES[0.5]):
        scores *= 1 - share
        scores[:SECOND_OPINIONS] += share * _stored_scores(plane, first, boxes[:SECOND_OPINIONS])
    order = np.argsort(-scores, kind="stable")
    return Ranked(boxes[order], judges[-1].chances(scores[order]), judges)


def as_results(
    plane: Plane, first: Results, sightings: Sequence[Sighting], ranked: Ranked, unseen: float
) -> Results:
    """`first` is the first ranking, whose tiles stay where there was no closer look."""
    query, ground, targets, limits = first.query, first.ground, first.targets, first.limits
    top, cut = query.top or DEFAULT_TOP, EVEN if query.threshold is None else query.threshold
    count = np.count_nonzero(ranked.chances >= min(cut, NEGLIGIBLE / 4)) + 2 * top
    boxes, names = ranked.boxes[:count], np.array([scene.name for scene in plane.scenes], object)
    seen = ScoredBoxes(names[plane.owners(boxes)], plane.in_pixels(boxes), ranked.chances[:count])
    seen = seen.distinct_across_scenes(ground)
    found = ScoredBoxes.joined([seen, _left_as_tiles(plane, first, sightings[0])]).best_first()
    shown = top if query.top else max(top, np.count_nonzero(found.scores >= cut))

    drawn = [Tile(example.scene.name, example.box) for example in first.examples]
    confirmed = marked_places(query.relevant, targets, limits)
    certain = marked_places([*drawn, *query.relevant], targets, limits)
    estimate = estimate_count(
        seen.scores, len(certain.scores), len(query.relevant), len(query.wrong)
    )
    hits = hits_at(confirmed, ground, targets, "relevant")
    hits += hits_at(found.rows(slice(shown)), ground, targets)
    doubtful = np.argsort(np.abs(seen.scores - EVEN), kind="stable")[:QUESTIONS]
    return replace(
        first,
        hits=tuple(hits[: query.top and max(query.top, len(confirmed.scores))]),
        questions=tuple(hits_at(seen.rows(doubtful), ground, targets)),
        suggested_threshold=EVEN,
        count=estimate._replace(
            settled=estimate.settled and not unseen and len(found.scores) == len(seen.scores)
        ),
        unseen=unseen,
        things=ScoredBoxes.joined([certain, found]),
        detail=partial(_match_map, plane, sightings, ranked.judges),
    )


def _stored_scores(plane: Plane, first: Results, boxes: Floats) -> Floats:
    """What the first ranking's scorer gives these boxes."""
    owners, pixels, scores = plane.owners(boxes), plane.in_pixels(boxes), np.zeros(len(boxes))
    for number in np.unique(owners).tolist():
        target, own = first.targets[plane.scenes[number].name], owners == number
        windows = pixels[own] / np.tile(target.map.grid[2:], 2)
        scores[own] = target.scorer(target.map.pool(windows)[0])
    return scores * STORED_GAINS[bool(first.query.relevant or first.query.wrong)]


def _searched(plane: Plane, first: Results, boxes: Floats) -> np.ndarray:
    """Which of these boxes have their centres on searched ground."""
    owners, names = plane.owners(boxes), [scene.name for scene in plane.scenes]
    inside = np.array([name in first.targets for name in names])[owners]
    for name in first.limits.areas.keys() & set(names):
        rows = np.flatnonzero(inside & (owners == plane.numbers[name]))
        inside[rows] = first.limits.in_area(name, centred(plane.in_pixels(boxes[rows]))[:, :2])
    return inside


def _left_as_tiles(plane: Plane, first: Results, fine: Sighting) -> ScoredBoxes:
    def unseen(tile: Tile) -> bool:
        return not fine.maps[0].covers(plane.place({tile.scene: [tile.box]})[:, :2]).any()

    hits = [h for h in first.hits if not first.query.mark_of(h.tile) and unseen(h.tile)]
    scores = TILE_CHANCE * np.clip([hit.score for hit in hits], 0, 1)
    return ScoredBoxes.of_tiles([hit.tile for hit in hits], scores)


def _match_map(
    plane: Plane, sightings: Sequence[Sighting], judges: Sequence[Judge], tile: Tile
) -> Surface | None:
    """Each cell's score as the middle of a thing, by the last pass that saw the tile."""
    box = plane.place({tile.scene: [tile.box]})
    for sighting, judge in zip(sightings[::-1], judges[::-1], strict=True):
        if sighting.maps[-1].covers(box[:, :2]).any():
            cols, rows = np.clip(np.ceil(2 * box[0, 2:]), 4, 32).astype(int).tolist()
            steps = np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in (cols, rows)))
            points = box[0, :2] + np.stack(steps, -1).reshape(-1, 2) * box[0, 2:]
            described = describe(sighting.maps, np.hstack([points, np.full_like(points, 1.5)]))
            return Surface(tile.scene, tile.box, judge.scores(described).reshape(rows, cols))
    return None
