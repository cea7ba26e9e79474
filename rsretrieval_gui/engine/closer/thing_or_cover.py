"""Telling a box round one thing from a box of forest, water or housing, which can't be counted."""

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.engine.index.feature_map import MOSTLY
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.references import reference_for
from rsretrieval_gui.engine.query.examples import Example
from rsretrieval_gui.imagery import Reader

LIKENESS = 0.5
"""Cover has at least this cosine to most of the eight boxes round it."""
CONTRAST = 0.33
"""And its pixels differ from those just outside it by less than this, in standard deviations."""
DISTANCES = (0, 0.5), (0.5, 0.9), (1.05, 1.5)
"""Ranges of distance from the centre, where the box ends at 1: two inside it, and one outside."""
SIDE = 64
"""In pixels: of the picture, twice as wide as the example, in which contrast is measured."""


def is_cover(index: Index, example: Example) -> bool:
    """Both tests must say so. A tank in a tank farm is like its neighbours, but has an edge."""
    return _likeness(index, example) > LIKENESS and _contrast(example) < CONTRAST


def _likeness(index: Index, example: Example) -> float:
    one, box = index.map_of(example.scene), example.box
    steps = np.array([(0, 0), *((i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j)])
    corners, size = (one.grid.to_cells(np.array(p)) for p in (box[:2] + steps * box[2:], box[2:]))
    vectors, shares = one.pool(np.hstack([corners, np.broadcast_to(size, corners.shape)]))
    own, *others = reference_for(index, one.scene.modality, side=3, home=one).centring(vectors)
    cosines = (np.array(others) @ own)[shares[1:] > MOSTLY]
    return float(np.median(cosines)) if len(cosines) else 0


def _contrast(example: Example) -> float:
    """The distance between the distributions of colour and of edges, inside and outside."""
    col, row, width, height = example.box
    around = Box(col - width // 2, row - height // 2, 2 * width, 2 * height)
    with Reader(example.scene) as reader:
        pixels = reader.read(around, (SIDE, SIDE))
    bands: Floats = pixels.rgb.astype(np.float32)
    bands = np.concatenate([bands, np.hypot(*np.gradient(bands.mean(0)))[None]])
    axis = (np.arange(SIDE) + 0.5) * 4 / SIDE - 2
    radii = np.hypot(axis, axis[:, None])
    rings = [(radii >= low) & (radii < high) & pixels.valid for low, high in DISTANCES]
    if not all(ring.any() for ring in rings):
        return 0
    *inner, outer = (np.quantile(bands[:, ring], np.linspace(0.05, 0.95, 10), 1) for ring in rings)
    return float(np.max(np.mean(np.abs(inner - outer) / (outer.std(0) + 4), axis=(1, 2))))
