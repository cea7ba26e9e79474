"""Where a query matches: inside each hit, and over whole scenes."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Lattice
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.core.steps import Progress, Steps, run
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.layout import filled
from rsretrieval_gui.engine.index.scene_index import MOSTLY, SceneIndex, chunks
from rsretrieval_gui.engine.query.limits import Limits
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.features.extractor import Explainable
from rsretrieval_gui.imagery import Reader, Scene

LAYER_CELLS = 8_000_000
"""How many cells the layers may read before their windows are spaced more than a cell apart."""
LAYER_VALUES = 2_000_000
"""How many values they may hold before their windows stop overlapping."""


def match_maps(results: Results, tiles: Sequence[Tile]) -> dict[Tile, Surface]:
    """How much each cell of each tile resembles the query, from 0 to 1.

    Each tile has its own scale. On a shared one, the best hits would be bright all over.
    """
    catalogue, maps = results.snapshot.catalogue, {}
    for tile in tiles:
        if matcher := results.matchers.get(tile.scene):
            index = matcher.index(tile.scene)
            if index.scene.chips:
                box, (vectors, held) = tile.box, _chip_cells(catalogue, index.scene, tile.box)
            else:
                window = index.grid.window(tile.box)
                box, (vectors, held) = index.grid.span(window), _stored_cells(index, window)
            scores = matcher.scores(vectors).reshape(held.shape)
            (maps[tile],) = on_one_scale([Surface(tile.scene, box, np.where(held, scores, np.nan))])
    return maps


def _stored_cells(index: SceneIndex, window: Box) -> tuple[Floats, Bools]:
    """The vectors of a window's cells, row by row, and which (rows, cols) hold data."""
    cols, rows = np.arange(window.col, window.right), np.arange(window.row, window.bottom)
    vectors, shares = index.vectors(Lattice(cols, rows, 1, 1).windows())
    return vectors, shares.reshape(len(rows), len(cols)) > 0


def _chip_cells(catalogue: Catalogue, sheet: Scene, box: Box) -> tuple[Floats, Bools]:
    """The same for a chip, of which the index keeps only the mean cell.

    It is seen at the size at which it was indexed, and without its neighbours on the sheet.
    """
    extractor, cell = catalogue.extractor, catalogue.extractor.cell
    count = max(1, round(extractor.chip_side(box.width) / cell))
    with Reader(sheet) as reader:
        pixels = reader.read(box, (count * cell,) * 2)
    halo = (extractor.halo * cell,) * 2
    block = np.pad(filled(pixels), ((0, 0), halo, halo), "symmetric")
    cells = run(catalogue.model()).maps(block[None]).reshape(-1, extractor.channels)
    held = np.any(pixels.valid.reshape(count, cell, count, cell), axis=(1, 3))
    return extractor.vectors(cells), held


def on_one_scale(surfaces: Iterable[Surface]) -> list[Surface]:
    surfaces = list(surfaces)
    known = np.concatenate([[], *(s.values[np.isfinite(s.values)] for s in surfaces)])
    low, high = np.percentile(known, [2, 99]) if len(known) else (0, 1)
    span = max(high - low, 1e-9)
    return [s._replace(values=((s.values - low) / span).clip(0, 1)) for s in surfaces]


def network_layers(catalogue: Catalogue) -> Steps[tuple[str, ...]]:
    """The layers that FWM can show, in running order."""
    model = yield from catalogue.model()
    return model.layers if isinstance(model, Explainable) else ()


def fwm_map(catalogue: Catalogue, tile: Tile, layer: str | None = None) -> Surface:
    """The feature weighted map of the DCC paper: what in a tile makes its feature, from 0 to 1."""
    model = run(catalogue.model())
    if not isinstance(model, Explainable):
        raise RetrievalError("FWM needs a network's features. The match map works with any.")
    side = catalogue.extractor.chip_side(max(tile.box.width, tile.box.height))
    with Reader(catalogue[tile.scene].scene) as reader:
        picture = filled(reader.read(tile.box, (side, side)))
    return on_one_scale([Surface(tile.scene, tile.box, model.fwm(picture[None], layer)[0])])[0]


def score_layers(results: Results) -> Steps[list[Surface]]:
    """For each searched scene, the score of a window of the query's size at every place."""
    indexes = [matcher.index(name) for name, matcher in results.matchers.items()]
    total, layers = cell_count(indexes), []
    for index, matcher in zip(indexes, results.matchers.values(), strict=True):
        layer = yield from sweep(index, matcher.size, matcher.scores, results.limits, total)
        layers.append(layer)
    return layers


def cell_count(indexes: Iterable[SceneIndex]) -> int:
    return sum(index.grid.cells.width * index.grid.cells.height for index in indexes)


def sweep(
    index: SceneIndex,
    size: tuple[float, float],
    measure: Callable[[Floats], Floats],
    limits: Limits,
    total: int,
) -> Steps[Surface]:
    """`measure` of the vector of a window of `size` cells round each place of a scene.

    `total` is the number of cells in all the scenes that are swept.
    """
    width, height = index.lattice(size)[2:]
    cells, side = index.grid.cells, min(width, height)
    step = min(math.ceil(math.sqrt(total * width * height / LAYER_CELLS)), side // 2)
    step = min(max(step, math.ceil(math.sqrt(total / LAYER_VALUES))), side)
    rows, cols = math.ceil(cells.height / step), math.ceil(cells.width / step)
    values = np.full(rows * cols, np.nan, np.float32)
    for numbers in chunks(len(values), width * height):
        yield Progress(f"Scoring {index.scene.name}", numbers[0], len(values))
        row, col = np.divmod(numbers, cols)
        corners = (np.column_stack([col, row]) + 0.5) * step - (width / 2, height / 2)
        windows = np.column_stack([corners, np.broadcast_to((width, height), corners.shape)])
        inside = limits.in_area(index, windows)
        vectors, shares = index.vectors(windows[inside])
        values[numbers[inside]] = np.where(shares > MOSTLY, measure(vectors), np.nan)
    span = index.grid.span(Box(0, 0, cols * step, rows * step))
    return Surface(index.scene.name, span, values.reshape(rows, cols))
