"""From scored windows to hits: one for each place, with its views in the other scenes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from rsretrieval_gui.core.grid import centres
from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.engine.index.feature_map import EmptyPatchError
from rsretrieval_gui.engine.query.results import Hit
from rsretrieval_gui.engine.query.scope import Limits, boxes_by_scene, clipped
from rsretrieval_gui.engine.query.scored_boxes import SAME_PLACE, ScoredBoxes
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.engine.query.targets import Target
from rsretrieval_gui.imagery.ground import Ground

HEAD_START = 0.25
"""The share of the scores' range by which another sensor must do better, to lead at a place."""


def best_places(
    found: ScoredBoxes, ground: Ground, targets: Mapping[str, Target], top: int
) -> ScoredBoxes:
    """The best `top` places, best first."""
    own = np.array([targets[name].own_sensor for name in found.scenes.tolist()], bool)
    mixed = bool(own.any() and not own.all())
    priority = found.scores + HEAD_START * np.ptp(found.scores) * own if mixed else found.scores
    places = found.rows(np.argsort(-priority, kind="stable")).distinct(ground, top * (1 + mixed))
    return places.best_first().rows(slice(top))


def marked_places(
    tiles: Sequence[Tile], targets: Mapping[str, Target], limits: Limits
) -> ScoredBoxes:
    """Those of `tiles` that are on searched ground, each scoring 1. A place counts once."""
    tiles = [
        tile
        for tile in tiles
        if tile.scene in targets
        and tile.box.intersection(limits.ground[tile.scene].box)
        and limits.in_area(tile.scene, np.array([tile.box.centre]))[0]
    ]
    places = ScoredBoxes.of_tiles(tiles, np.ones(len(tiles), np.float32))
    return places.distinct(limits.ground, len(tiles), SAME_PLACE)


def confirmed_places(
    snapshot: Snapshot, tiles: Sequence[Tile], targets: Mapping[str, Target], limits: Limits
) -> ScoredBoxes:
    """The `marked_places` that hold data, with the scores of their tiles, best first."""
    parts = []
    for tile in marked_places(tiles, targets, limits).tiles:
        target = targets[tile.scene]
        with suppress(EmptyPatchError):
            vector = snapshot.index[tile.scene].embed(tile.patch, target.map.scale)
            parts.append(ScoredBoxes.of_tiles([tile], target.scorer(vector[None])))
    return ScoredBoxes.joined(parts).best_first()


def listed_hits(
    confirmed: ScoredBoxes,
    places: ScoredBoxes,
    ground: Ground,
    targets: Mapping[str, Target],
    top: int | None,
) -> tuple[Hit, ...]:
    """All that are confirmed, and then the other places, up to `top` in all if that is given."""
    room = slice(top and max(0, top - len(confirmed.scores)))
    relevant = hits_at(confirmed, ground, targets, "relevant")
    return *relevant, *hits_at(places.rows(room), ground, targets)


def hits_at(
    places: ScoredBoxes, ground: Ground, targets: Mapping[str, Target], mark: Mark | None = None
) -> list[Hit]:
    tiles = places.tiles
    views, hits = _views(tiles, ground, targets), []
    positions = {
        name: iter(ground[name].lonlats(centres(boxes)))
        for name, boxes in boxes_by_scene(tiles).items()
    }
    for tile, score in zip(tiles, places.scores.tolist(), strict=True):
        scene, centre = ground[tile.scene], tile.box.centre
        chip = scene.chips.at(*centre) if scene.chips else None
        file = None if chip is None else scene.chip_path(chip)
        transfer = targets[tile.scene].scorer.bridge.name
        hits.append(
            Hit(tile, score, next(positions[tile.scene]), mark, transfer, tuple(views[tile]), file)
        )
    return hits


def _views(
    tiles: list[Tile], ground: Ground, targets: Mapping[str, Target]
) -> Mapping[Tile, list[Tile]]:
    """Each tile's ground in the other searched scenes that see it, the example's sensor first."""
    views = defaultdict(list)
    for source, boxes in boxes_by_scene(tiles).items():
        own = [tile for tile in tiles if tile.scene == source]
        others = [name for name in ground.neighbours(source) if name in targets]
        for name in sorted(others, key=lambda name: not targets[name].own_sensor):
            placed = ground.reproject_boxes(boxes, source, name)
            for row in np.flatnonzero(targets[name].map.sees(centres(placed))):
                if box := clipped(placed[row], ground[name]):
                    views[own[row]].append(Tile(name, box))
    return views
