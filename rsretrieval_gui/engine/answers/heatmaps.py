"""Where inside a tile the match lies."""

from collections.abc import Iterable, Sequence

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.steps import Steps, run
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.index.lazy import LazyModel
from rsretrieval_gui.engine.index.tiler import filled
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.features.extractor import Explainable
from rsretrieval_gui.imagery import Reader


def match_maps(results: Results, tiles: Sequence[Tile]) -> dict[Tile, Surface]:
    """How much each cell of each tile resembles the query, from 0 to 1.

    Each tile has its own scale. On a shared one, the best hits would be bright all over.
    """
    maps = {}
    for tile in tiles:
        if detail := results.detail(tile):
            (maps[tile],) = on_one_scale([detail])
        elif target := results.targets.get(tile.scene):
            box, vectors, held = target.map.cells(tile.box)
            scores = target.scorer(vectors).reshape(held.shape)
            (maps[tile],) = on_one_scale([Surface(tile.scene, box, np.where(held, scores, np.nan))])
    return maps


def fwm_map(results: Results, tile: Tile, layer: str | None = None) -> Surface:
    """The feature weighted map of the DCC paper: what in a tile makes its feature, from 0 to 1."""
    network = _network(results)
    if not isinstance(model := run(network.load()), Explainable):
        raise RetrievalError("FWM needs a network's features. The match map works with any.")
    side = network.extractor.chip_side(max(tile.box.width, tile.box.height))
    with Reader(results.scene(tile.scene)) as reader:
        picture = filled(reader.read(tile.box, (side, side)))
    return on_one_scale([Surface(tile.scene, tile.box, model.fwm(picture[None], layer)[0])])[0]


def fwm_layers(results: Results) -> Steps[tuple[str, ...]]:
    """The layers that FWM can show, in running order."""
    model = yield from _network(results).load()
    return model.layers if isinstance(model, Explainable) else ()


def on_one_scale(surfaces: Iterable[Surface]) -> list[Surface]:
    surfaces = list(surfaces)
    known = np.concatenate([[], *(s.values[np.isfinite(s.values)] for s in surfaces)])
    low, high = np.percentile(known, [2, 99]) if len(known) else (0, 1)
    span = max(high - low, 1e-9)
    return [s._replace(values=((s.values - low) / span).clip(0, 1)) for s in surfaces]


def _network(results: Results) -> LazyModel:
    for target in results.targets.values():
        return target.map.network
    raise RetrievalError("There is nothing to explain: no scene was searched.")
