import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rsretrieval_gui.core.grid import Grid
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.search.nms import non_maximum_suppression
from rsretrieval_gui.search.pooling import FeatureBlock, pool

WHOLE, GRID = Box(0, 0, 14, 11), Grid(448, 352, 32, 32)
CELLS = np.random.default_rng(0).normal(size=(11, 14, 5)).astype(np.float16)
VALID = np.random.default_rng(1).choice(np.array([0, 90, 255, 255], np.uint8), (11, 14))
SQUARES = np.array([shapely.Polygon(cell.corners) for cell in WHOLE.split(1, 1)])


def shards(width=5, height=4):
    for box in WHOLE.split(width, height):
        cells, valid = (part[box.within(WHOLE)].copy() for part in (CELLS, VALID))
        yield FeatureBlock(box, cells, valid, valid)


def expected(polygon):
    """The mean and the area, from each cell's exact overlap."""
    weights = shapely.area(shapely.intersection(SQUARES, polygon)) * VALID.ravel() / 255
    return weights @ CELLS.reshape(-1, 5).astype(float) / max(weights.sum(), 1e-6), weights.sum()


windows = st.tuples(*[st.floats(-4, 15)] * 2, *[st.floats(0.1, 12)] * 2)


@given(st.lists(windows, min_size=1, max_size=4), st.integers(1, 14), st.integers(1, 11))
def test_fractional_windows_pool_exactly_across_any_shards(windows, width, height):
    means, areas = pool(shards(width, height), np.array(windows), 5)
    for (col, row, across, down), mean, area in zip(windows, means, areas, strict=True):
        true_mean, true_area = expected(shapely.box(col, row, col + across, row + down))
        assert area == pytest.approx(true_area, abs=1e-3)
        assert mean == pytest.approx(true_mean, abs=1e-3)


@given(st.builds(Box, *[st.integers(-40, 300)] * 2, *[st.integers(41, 400)] * 2))
def test_a_drawn_box_pools_exactly(box):
    (mean,), (area,) = pool(shards(), GRID.runs(box.corners), 5, merge=True)
    true_mean, true_area = expected(shapely.Polygon(np.array(box.corners) / 32))
    assert (area, *mean) == pytest.approx((true_area, *true_mean), abs=1e-3)


@given(st.lists(st.floats(60, 260), min_size=5, max_size=12))
def test_a_concave_polygon_pools_as_its_true_shape(radii):
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    outline = (220, 170) + np.array(radii)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    (mean,), (area,) = pool(shards(), GRID.runs(tuple(map(tuple, outline))), 5, merge=True)
    true_mean, true_area = expected(shapely.Polygon(outline / 32))
    assert area == pytest.approx(true_area, rel=0.03)
    assert mean == pytest.approx(true_mean, abs=0.04)


def test_every_finite_half_float_is_read_as_numpy_does():
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    halves, full = halves[np.isfinite(halves)], np.full((1, 1), 255, np.uint8)
    piece = FeatureBlock(Box(0, 0, 1, 1), halves[None, None], full, full)
    assert np.array_equal(pool([piece], np.array([piece.window]), len(halves))[0][0], halves)


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 20), st.integers(0, 20)), min_size=1),
    st.tuples(st.integers(1, 7), st.integers(1, 7)),
    st.integers(1, 30),
)
def test_suppression_is_greedy_and_keeps_scenes_apart(rows, size, limit):
    found = [(scene, Box(col, row, *size)) for scene, col, row in rows]
    kept = []
    for number, (scene, box) in enumerate(found):
        if not any(found[n][0] == scene and found[n][1].intersection(box) for n in kept):
            kept.append(number)
    scenes, boxes = (np.array(column) for column in zip(*found, strict=True))
    found = non_maximum_suppression(
        scenes, lambda scene: np.where((scenes == scene)[:, None], boxes, np.nan), limit
    )
    assert found.tolist() == kept[:limit]
