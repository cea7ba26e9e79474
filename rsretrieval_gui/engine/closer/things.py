"""From a ranking of things to the results of the search: its hits, its count and its notes."""

from dataclasses import replace

import numpy as np

from rsretrieval_gui.core.query import DEFAULT_TOP
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.wording import listed
from rsretrieval_gui.engine.closer.ranking import MARGIN, Ranking
from rsretrieval_gui.engine.query.hits import hits_at, listed_hits, marked_places
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.scored_boxes import ScoredBoxes
from rsretrieval_gui.engine.query.search import QUESTIONS
from rsretrieval_gui.search.count import NEGLIGIBLE, estimate_count
from rsretrieval_gui.search.objects.boxes import scaled

EVEN = 0.5
"""The default cut: a hit with this chance is as likely right as wrong."""
TILE_CHANCE = 0.4
"""The most that a tile of the first ranking is given, on ground that had no closer look."""
UNSEEN = "The closer look took in the likeliest {:.0%} of the ground. The rest is not counted."
NOT_COUNTED = "There was no closer look at {}. Hits there are rough tiles, and are not counted."


def as_results(first: Results, ranking: Ranking, unseen: float) -> Results:
    """`first` is the first ranking, whose tiles stay where there was no closer look."""
    query, ground, targets, limits = first.query, first.ground, first.targets, first.limits
    top, cut = query.top or DEFAULT_TOP, EVEN if query.threshold is None else query.threshold
    kept = slice(np.count_nonzero(ranking.chances >= min(cut, NEGLIGIBLE / 4)) + 2 * top)
    plane, boxes = ranking.plane, scaled(ranking.boxes[kept], MARGIN)
    names = np.array([*plane.numbers], object)[plane.owners(boxes)]
    seen = ScoredBoxes(names, plane.in_pixels(boxes), ranking.chances[kept])
    seen, tiles = seen.distinct_across_scenes(ground), _left_as_tiles(first, ranking, unseen)
    found = ScoredBoxes.joined([seen, tiles]).best_first()
    shown = found.rows(slice(max(top, np.count_nonzero(found.scores >= cut))))

    # Another modality's scene matters only where it shows ground that the example's own does not.
    own = (name for name, target in targets.items() if not target.scorer.bridge.name)
    rough = [name for name in dict.fromkeys([*own, *tiles.scenes]) if name not in plane.numbers]
    notes = [UNSEEN.format(min(max(1 - unseen, 0.01), 0.99))] if unseen else []
    notes += [NOT_COUNTED.format(listed(rough))] if rough else []
    notes += (n for n in first.notes if n not in first.tile_notes or not len(found.scores))

    drawn = [Tile(patch.scene, patch.box) for patch in query.patches]
    certain = marked_places([*drawn, *query.relevant], targets, limits)
    count = estimate_count(seen.scores, len(certain.scores), *map(len, ranking.marked))
    doubtful = np.argsort(np.abs(seen.scores - EVEN), kind="stable")[:QUESTIONS]
    confirmed = marked_places(query.relevant, targets, limits)
    return replace(
        first,
        hits=listed_hits(confirmed, shown, ground, targets, query.top),
        questions=tuple(hits_at(seen.rows(doubtful), ground, targets)),
        suggested_threshold=EVEN,
        notes=tuple(notes),
        count=count._replace(settled=count.settled and not (unseen or rough)),
        unseen=unseen,
        things=ScoredBoxes.joined([certain, found]),
        detail=ranking.match_map,
    )


def _left_as_tiles(first: Results, ranking: Ranking, unseen: float) -> ScoredBoxes:
    plane, cells = ranking.plane, ranking.sightings[0].maps[0]

    def is_left(tile: Tile) -> bool:
        if tile.scene not in plane.numbers:
            return True
        return unseen > 0 and not cells.covers(plane.place({tile.scene: [tile.box]})[:, :2])[0]

    hits = [hit for hit in first.hits if not first.query.mark_of(hit.tile) and is_left(hit.tile)]
    scores = TILE_CHANCE * np.clip([hit.score for hit in hits], 0, 1)
    return ScoredBoxes.of_tiles([hit.tile for hit in hits], scores)
