"""Whether heatmaps point at the object: how often a map's peak lies inside its labelled box."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.answers.heatmaps import fwm_layers, fwm_map, match_maps
from rsretrieval_gui.engine.learning.evaluation.object_matching import holds
from rsretrieval_gui.engine.query.results import Results

KINDS = "match_peak", "fwm_peak"


class Peak(NamedTuple):
    kind: str
    """One of KINDS."""
    inside: float
    """1 or 0, or where several cells tie for the peak, the share of them that is inside."""
    chance: float
    """The same for a peak that falls on any cell of the map."""


def peaks(results: Results, found: Sequence[tuple[Tile, Box]]) -> Iterator[Peak]:
    """Of each kind of map, for each right hit and the box of its object.

    A map covers the hit and half its side all round. On the hit's own box, which should fit the
    object, any peak would be inside. Features that are not a network's have no FWM.
    """
    around = [_widened(tile, results.scene(tile.scene).box) for tile, _ in found]
    matches = match_maps(results, around)
    explainable = bool(found) and bool(run(fwm_layers(results)))
    for tile, (_, box) in zip(around, found, strict=True):
        surfaces = matches.get(tile), fwm_map(results, tile) if explainable else None
        for kind, surface in zip(KINDS, surfaces, strict=True):
            if surface and np.isfinite(surface.values).any():
                yield Peak(kind, *peak_inside(surface, box))


def peak_inside(surface: Surface, box: Box) -> tuple[float, float]:
    """The share of the highest cells whose centres lie in `box`, and the share of all cells."""
    known = np.isfinite(surface.values)
    centres, values = surface.centres(known), surface.values[known]
    inside = np.array([holds(box, centre) for centre in centres.tolist()])
    return float(inside[values == values.max()].mean()), float(inside.mean())


def _widened(tile: Tile, scene: Box) -> Tile:
    col, row, width, height = tile.box
    wide = Box(col - width // 2, row - height // 2, 2 * width, 2 * height)
    return Tile(tile.scene, scene.intersection(wide) or tile.box)
