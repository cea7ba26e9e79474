"""From scored windows to hits: one for each place, with its views in the other scenes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.engine.index.feature_map import EmptyPatchError
from rsretrieval_gui.engine.query.candidates import Candidates
from rsretrieval_gui.engine.query.results import Hit
from rsretrieval_gui.engine.query.scope import Limits, boxes_by_scene, clipped
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.engine.query.targets import Target
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.search.nms import non_maximum_suppression

MISREGISTRATION = 0.1
"""The share of its side by which a box from another scene may overlap, and be another place."""
HEAD_START = 0.25
"""The share of the scores' range by which another sensor must do better, to lead at a place."""


class ScoredBoxes(NamedTuple):
    """Boxes on any of a search's scenes, one to a row."""

    scenes: np.ndarray
    """Their names."""
    boxes: Ints
    """(n, 4) in source pixels."""
    scores: Floats

    @classmethod
    def of(cls, targets: list[Target], candidates: Candidates) -> Self:
        boxes = np.empty_like(candidates.windows)
        for place in np.unique(candidates.scenes).tolist():
            rows = candidates.scenes == place
            boxes[rows] = targets[place].map.grid.boxes(candidates.windows[rows])
        names = np.array([target.map.scene.name for target in targets], object)
        return cls(names[candidates.scenes], boxes, candidates.scores)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        nothing = np.zeros(0, object), np.zeros((0, 4), int), np.zeros(0, np.float32)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def rows(self, which: Ints) -> "ScoredBoxes":
        return ScoredBoxes(self.scenes[which], self.boxes[which], self.scores[which])

    def distinct(self, ground: Ground, limit: int, shrink: float = 0) -> "ScoredBoxes":
        """The first `limit` that overlap no earlier one, in their own scene or in any other.

        With `shrink`, each is first taken in by that share of its side all round.
        """
        names = list(dict.fromkeys(self.scenes.tolist()))
        numbers = {name: number for number, name in enumerate(names)}
        frames = np.array([numbers[name] for name in self.scenes.tolist()], int)
        boxes = _shrunk(self.boxes, shrink)

        def boxes_in(frame: int) -> Floats:
            placed = np.where((frames == frame)[:, None], boxes, np.nan)
            for other in numbers.keys() & ground.neighbours(names[frame]):
                rows = frames == numbers[other]
                moved = ground.reproject_boxes(boxes[rows], other, names[frame])
                placed[rows] = _shrunk(moved, MISREGISTRATION)
            return placed

        return self.rows(non_maximum_suppression(frames, boxes_in, limit))


def best_places(
    found: ScoredBoxes, ground: Ground, targets: Mapping[str, Target], top: int
) -> ScoredBoxes:
    """The best `top` places, best first."""
    own = np.array([targets[name].own_sensor for name in found.scenes.tolist()], bool)
    mixed = bool(own.any() and not own.all())
    priority = found.scores + HEAD_START * np.ptp(found.scores) * own if mixed else found.scores
    places = found.rows(np.argsort(-priority, kind="stable")).distinct(ground, top * (1 + mixed))
    return places.rows(np.argsort(-places.scores, kind="stable")[:top])


def confirmed_places(
    snapshot: Snapshot, tiles: Sequence[Tile], targets: Mapping[str, Target], limits: Limits
) -> ScoredBoxes:
    """The tiles marked relevant on searched ground, best first. A place counts once."""
    parts = []
    for tile in tiles:
        target = targets.get(tile.scene)
        if target and limits.in_area(tile.scene, np.array([tile.box.centre]))[0]:
            with suppress(EmptyPatchError):
                vector = snapshot.index[tile.scene].embed(tile.patch, target.map.scale)
                name = np.array([tile.scene], object)
                parts.append(ScoredBoxes(name, np.array([tile.box]), target.scorer(vector[None])))
    places = ScoredBoxes.joined(parts).distinct(snapshot.ground, len(parts), shrink=0.25)
    return places.rows(np.argsort(-places.scores, kind="stable"))


def hits_at(
    places: ScoredBoxes, ground: Ground, targets: Mapping[str, Target], mark: Mark | None = None
) -> list[Hit]:
    tiles = list(map(Tile, places.scenes.tolist(), map(Box._make, places.boxes.tolist())))
    views, hits = _views(tiles, ground, targets), []
    positions = {
        name: iter(ground[name].lonlats(boxes[:, :2] + boxes[:, 2:] / 2))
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
            for row in np.flatnonzero(targets[name].map.sees(placed[:, :2] + placed[:, 2:] / 2)):
                if box := clipped(placed[row], ground[name]):
                    views[own[row]].append(Tile(name, box))
    return views


def _shrunk(boxes: Ints | Floats, share: float) -> Floats:
    return np.hstack([boxes[:, :2] + share * boxes[:, 2:], (1 - 2 * share) * boxes[:, 2:]])
