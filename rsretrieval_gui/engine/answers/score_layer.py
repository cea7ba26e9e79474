"""A search's score at every place of a scene."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import WindowGrid, centres
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.index.feature_map import MOSTLY, FeatureMap
from rsretrieval_gui.engine.query.results import Hit, Results
from rsretrieval_gui.engine.query.scope import Limits
from rsretrieval_gui.engine.query.scored_boxes import ScoredBoxes
from rsretrieval_gui.engine.query.targets import Target
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.search.pooling import chunks

LAYER_CELLS = 8_000_000
"""How many cells a scene's layer may read before its windows are spaced more than a cell apart."""
PAINTED_VALUES = 4_000_000
"""The most in a layer of things."""


def score_layers(results: Results) -> Steps[list[Surface]]:
    """One for each searched scene. At the centre of a hit, it holds that hit's score."""
    layers: list[Surface] = []
    for name, target in results.targets.items():
        if results.things is not None:
            yield Progress(f"Scoring {name}", len(layers), len(results.targets))
            layers.append(_painted(target, results.things, results.limits))
            continue
        layer = yield from sweep(target.map, target.windows[2:], target.scorer, results.limits)
        if not target.stored <= target.map.shards.stored:
            raise RetrievalError(f"The index of {name} has changed since the search. Search again.")
        _write_in(layer, [hit for hit in results.hits if hit.tile.scene == name and not hit.mark])
        known, excluded = np.isfinite(layer.values), np.zeros(layer.values.shape, bool)
        if results.limits.wrong.get(name) or results.limits.preferred.get(name):
            excluded[known] = results.limits.left_out_of_sites(name, layer.centres(known))
        layers.append(layer._replace(excluded=excluded, own_sensor=target.own_sensor))
    return layers


def sweep(
    one: FeatureMap,
    size: tuple[int, int],
    measure: Callable[[Floats], Floats],
    limits: Limits | None = None,
) -> Steps[Surface]:
    """`measure` of the vectors of windows of `size` cells, whose centres cover the scene."""
    cells, unit = one.grid.cells, one.rounding(size)
    wanted = math.sqrt(cells.width * cells.height * math.prod(size) / LAYER_CELLS)
    step = unit * max(1, min(math.ceil(wanted / unit**2), min(size) // 2 // unit))
    # Windows start on whole steps, as hits do, so a value's square lies round a window's centre.
    margins = (np.array(size) - step) / 2
    cols, rows = (
        step * np.arange(math.floor(-margin / step), math.ceil((length - margin) / step))
        for margin, length in zip(margins, cells[2:], strict=True)
    )
    windows = WindowGrid(cols, rows, *size)
    values = np.full(windows.size, np.nan, np.float32)
    for numbers in chunks(windows.size, math.prod(size) // unit**2):
        yield Progress(f"Scoring {one.scene.name}", numbers[0], windows.size)
        if limits:
            points = one.grid.to_pixels(centres(windows.windows(numbers)))
            numbers = numbers[limits.in_area(one.scene.name, points)]
        vectors, shares = one.pool(windows.windows(numbers))
        values[numbers] = np.where(shares > MOSTLY, measure(vectors), np.nan)
    ends = np.array([(cols[0], rows[0]), (cols[-1] + step, rows[-1] + step)]) + margins
    (col, row), (right, bottom) = np.rint(one.grid.to_pixels(ends)).astype(int).tolist()
    span = Box(col, row, right - col, bottom - row)
    return Surface(one.scene.name, span, values.reshape(len(rows), len(cols)))


def one_view_each(layers: Sequence[Surface], ground: Ground) -> list[Surface]:
    """The layers with each place left in just one: of those that count there, the highest."""
    counted = {layer.scene: layer._replace(values=layer.counted, excluded=None) for layer in layers}
    order, kept = list(counted), []
    for name, layer in counted.items():
        values = layer.values.copy()
        for other in counted.keys() & ground.neighbours(name):
            beats = np.greater_equal if order.index(other) < order.index(name) else np.greater
            known = np.isfinite(values)
            theirs = counted[other].at(ground.reproject(layer.centres(known), name, other))
            values[known] = np.where(beats(theirs, values[known]), np.nan, values[known])
        kept.append(layer._replace(values=values))
    return kept


def _painted(target: Target, things: ScoredBoxes, limits: Limits) -> Surface:
    """Each thing's box holds its chance, and other ground 0."""
    one, scene = target.map, target.map.scene
    own = things.rows(np.flatnonzero(things.scenes == scene.name))
    side = np.median(things.boxes[:, 2:]) if len(things.boxes) else scene.width
    step = max(1, int(side / 6), math.ceil(math.sqrt(scene.width * scene.height / PAINTED_VALUES)))
    rows, cols = math.ceil(scene.height / step), math.ceil(scene.width / step)
    values = np.zeros((rows, cols), np.float32)
    layer = Surface(scene.name, Box(0, 0, cols * step, rows * step), values)
    if scene.valid_fraction < 1 or scene.name in limits.areas:
        points = layer.centres(values == 0)
        values.ravel()[~(limits.in_area(scene.name, points) & one.sees(points))] = np.nan
    starts = np.rint(own.boxes[:, :2] / step).astype(int).clip(0)
    ends = np.rint((own.boxes[:, :2] + own.boxes[:, 2:]) / step).astype(int)
    for (left, top), (right, bottom), score in zip(
        starts[::-1], ends[::-1], own.scores[::-1], strict=True
    ):
        values[top:bottom, left:right] = score
    middles = (centres(own.boxes) // step).astype(int).clip(0, (cols - 1, rows - 1))
    values[middles[::-1, 1], middles[::-1, 0]] = own.scores[::-1]
    return layer._replace(own_sensor=target.own_sensor, things=np.column_stack(own[1:]))


def _write_in(layer: Surface, hits: list[Hit]) -> None:
    """In a large scene's layer, and at a scene's far edges, hits lie between its own windows."""
    for hit in hits:
        col, row = (np.subtract(hit.tile.box.centre, layer.box[:2]) // layer.step).astype(int)
        if 0 <= row < len(layer.values) and 0 <= col < layer.values.shape[1]:
            layer.values[row, col] = hit.score
