"""Boxes with scores, on any of the scenes of a search."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.engine.query.candidates import Candidates
from rsretrieval_gui.engine.query.targets import Target
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.search.nms import non_maximum_suppression

SAME_PLACE = 0.25
"""Two things are one if their boxes still overlap when each is taken in by this all round."""
MISREGISTRATION = 0.1
"""The share of its side by which a box from another scene may overlap, and be another place."""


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

    @classmethod
    def of_tiles(cls, tiles: Sequence[Tile], scores: Floats) -> Self:
        boxes = np.array([tile.box for tile in tiles], np.int64).reshape(-1, 4)
        return cls(np.array([tile.scene for tile in tiles], object), boxes, scores)

    @property
    def tiles(self) -> list[Tile]:
        return list(map(Tile, self.scenes.tolist(), map(Box._make, self.boxes.tolist())))

    def best_first(self) -> "ScoredBoxes":
        return self.rows(np.argsort(-self.scores, kind="stable"))

    def rows(self, which: Ints | slice) -> "ScoredBoxes":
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

    def distinct_across_scenes(self, ground: Ground) -> "ScoredBoxes":
        """Without things that an earlier box shows in another scene of the same ground."""
        names = set(self.scenes.tolist())
        if not any(names.intersection(ground.neighbours(name)) for name in names):
            return self
        return self.distinct(ground, len(self.scores), SAME_PLACE)


def _shrunk(boxes: Ints | Floats, share: float) -> Floats:
    return np.hstack([boxes[:, :2] + share * boxes[:, 2:], (1 - 2 * share) * boxes[:, 2:]])
