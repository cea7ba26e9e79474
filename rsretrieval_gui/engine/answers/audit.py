"""A random check of a threshold: how much above it is right, and how much was missed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.answers.score_layer import one_view_each
from rsretrieval_gui.engine.answers.sites import scores_in
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.search import audit
from rsretrieval_gui.search.audit import Estimate


@dataclass(frozen=True)
class Audit:
    """Tiles drawn at random round a threshold, for the analyst to call right or wrong."""

    tiles: tuple[Tile, ...]
    """Shuffled, so that their order says nothing of their scores."""
    strata: tuple[tuple[float, tuple[Tile, ...]], ...]
    """Above, just below and far below: how many tiles' worth each holds, and its draws."""

    @classmethod
    def draw(
        cls, layers: Sequence[Surface], results: Results, threshold: float, seed: int = 0
    ) -> Self:
        layers = one_view_each(layers, results.ground)
        places = [_places(layer, results) for layer in layers]
        if not sum(len(boxes) for boxes, _ in places):
            raise RetrievalError("There are no scores to check: index a scene and search it.")
        owners = np.repeat(np.arange(len(layers)), [len(boxes) for boxes, _ in places])
        boxes, worth = (np.concatenate(parts) for parts in zip(*places, strict=True))
        random = np.random.default_rng(seed)
        strata = tuple(
            (size, tuple(Tile(layers[owners[n]].scene, Box(*boxes[n].tolist())) for n in drawn))
            for size, drawn in audit.draw(scores_in(layers), worth, threshold, random)
        )
        tiles = list(dict.fromkeys(tile for _, drawn in strata for tile in drawn))
        return cls(tuple(tiles[n] for n in random.permutation(len(tiles))), strata)

    def estimate(self, answers: Mapping[Tile, bool]) -> Estimate:
        """`answers` says whether each tile shows what is sought. Any may be left out."""
        tallies = []
        for size, drawn in self.strata:
            given = [answers[tile] for tile in drawn if tile in answers]
            tallies.append(audit.Tally(size, len(given), sum(given)))
        return audit.estimate(*tallies)


def _places(layer: Surface, results: Results) -> tuple[Ints, Floats]:
    """For each score: the (n, 4) box of a hit there, and how much of a tile its own ground is."""
    if layer.things is not None:
        return layer.things[:, :4].astype(int), np.ones(len(layer.things))
    one, windows, *_ = results.targets[layer.scene]
    limit = np.array(one.scene.box[2:])
    size = np.minimum(one.grid.span(Box(0, 0, *windows[2:]))[2:], limit)
    centres = layer.centres(np.isfinite(layer.values))
    corners = np.rint(centres - size / 2).astype(int).clip(0, limit - size)
    boxes = np.hstack([corners, np.broadcast_to(size, corners.shape)])
    return boxes, np.full(len(boxes), layer.step.prod() / size.prod())
