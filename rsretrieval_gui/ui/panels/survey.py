"""What the Sites panel shows, as the compute thread makes it."""

from typing import NamedTuple

import numpy as np
import shapely
from PySide6.QtGui import QPainterPath

from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.answers.score_layer import score_layers
from rsretrieval_gui.engine.answers.sites import find_sites, histogram, site_outlines, total_area
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.export.cards import counted
from rsretrieval_gui.ui.layers.overlays import Overlay
from rsretrieval_gui.ui.outlines import path_of

CHANCE_BINS = 20


class Scored(NamedTuple):
    results: Results
    layers: list[Surface]
    overlays: dict[str, Overlay]
    legend: tuple[str, str]
    counts: np.ndarray
    edges: np.ndarray
    """Of the histogram: of the ground's scores, or where there is a count, of the hits' chances."""


class Outlined(NamedTuple):
    summary: str
    paths: dict[str, QPainterPath]
    """By the scene's name."""


def scoring(results: Results, earlier: Scored | None) -> Steps[Scored]:
    """The layers of `earlier` are kept if it is of the same query."""
    if earlier and earlier.results.query == results.query:
        layers, overlays = earlier.layers, earlier.overlays
    else:
        layers = yield from score_layers(results)
        overlays = _coloured(layers)
    if results.count:
        counts, edges = np.histogram(_chances(results), CHANCE_BINS, (0, 1))
        legend = "unlike", "like the query"
    else:
        counts, edges = histogram(layers)
        legend = f"{edges[0]:z.2f}", f"score {edges[-1]:.2f}"
    return Scored(results, layers, overlays, legend, counts, edges)


def _chances(results: Results) -> np.ndarray:
    """Of all that is unmarked. The hits alone may end at the threshold."""
    assert results.things and results.count
    return results.things.scores[results.count.confirmed :]


def _coloured(layers: list[Surface]) -> dict[str, Overlay]:
    low, high = histogram(layers, 1)[1]
    known = (layer for layer in layers if np.isfinite(layer.values).any())
    return {s.scene: Overlay.of(s._replace(values=(s.values - low) / (high - low))) for s in known}


def outlined(scored: Scored, threshold: float) -> Outlined:
    results = scored.results
    if results.count:
        return _things(results, results.count.confirmed, threshold)
    sites = find_sites(scored.layers, results.ground, threshold)
    paths = {
        name: path_of(tuple(ring.coords) for ring in shapely.get_rings(polygons))
        for name, polygons in site_outlines(sites, results.ground).items()
    }
    size = f", {area / 1e6:,.2f} km²" if (area := total_area(sites)) else ""
    return Outlined(f"{counted(len(sites), 'site')} at {threshold:.2f} or more{size}", paths)


def _things(results: Results, confirmed: int, threshold: float) -> Outlined:
    """With no outlines, since the hits' own boxes are on the map."""
    likely = np.count_nonzero(_chances(results) >= threshold)
    summary = (
        f"{confirmed + likely:,} counted: {confirmed:,} confirmed, "
        f"and {likely:,} with a chance of {threshold:.0%} or more"
    )
    return Outlined(summary, {})
