"""The parts of the closer look that take arrays, each against a plainer way to the same answer."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from sklearn.kernel_ridge import KernelRidge

from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.search.count import estimate_count
from rsretrieval_gui.search.kernel_regression import KernelRegression
from rsretrieval_gui.search.objects.boxes import cornered, intersection_over_union, unsuppressed
from rsretrieval_gui.search.objects.cell_map import BLOCK, CellMap
from rsretrieval_gui.search.objects.template import Template, describe
from rsretrieval_gui.search.objects.views import TRANSFORMS, Ellipse, view

SEEDS = st.integers(0, 1000)


def random_boxes(random, count, reach=24):
    return np.hstack([random.uniform(0, reach, (count, 2)), random.uniform(1, 8, (count, 2))])


def polygons(boxes):
    corners = cornered(boxes)
    return shapely.box(*corners[:, :2].T, *(corners[:, :2] + corners[:, 2:]).T)


def as_map(cells):
    return CellMap.column(cells[None].astype(np.float32), len(cells))


@given(SEEDS)
def test_pooling_is_the_mean_of_the_cells_that_are_there(seed):
    random = np.random.default_rng(seed)
    cells, boxes = random.normal(size=(24, 24, 3)), random_boxes(random, 6)
    whole = as_map(cells)
    kept = whole.places[random.random(len(whole.places)) < 0.7]
    part = CellMap.of(whole.slots.shape, kept, whole.slots_at(kept), whole.cells, whole.valid)
    rows, cols = np.mgrid[:24, :24]
    there = (part.slots > 0)[rows // BLOCK, cols // BLOCK]
    for box, mean in zip(polygons(boxes), part.pool(boxes), strict=True):
        areas = shapely.area(box & shapely.box(cols, rows, cols + 1, rows + 1)) * there
        wanted = np.tensordot(areas, cells, 2) / (areas.sum() + 1e-6)
        assert mean == pytest.approx(wanted, abs=1e-3)


@given(SEEDS)
def test_overlaps_and_suppression_are_those_of_shapely(seed):
    random = np.random.default_rng(seed)
    boxes, known = random_boxes(random, 40), random_boxes(random, 3)
    shapes = polygons(boxes)
    shared, either = (shapely.area(f(shapes, shapes[0])) for f in (np.bitwise_and, np.bitwise_or))
    assert intersection_over_union(boxes, boxes[0]) == pytest.approx(shared / either)
    standing, wanted = list(polygons(known)), []
    for number, shape in enumerate(shapes):
        if all((shape & other).area <= 0.4 * min(shape.area, other.area) for other in standing):
            standing.append(shape)
            wanted.append(number)
    assert unsuppressed(boxes, 0.4, known).tolist() == wanted


def test_a_scan_finds_each_blob_across_the_edges_of_blocks_and_scores_it_as_pooling_does():
    cells = np.zeros((48, 48, 1))
    blobs = np.array([(7.5, 8.5, 3, 3), (12.5, 8.5, 3, 3), (31.5, 23.5, 7, 7)])
    for col, row, width, height in cornered(blobs).astype(int):
        cells[row : row + height, col : col + width] = 1
    maps, template = [as_map(cells)], Template(np.array([[0], [2], [-1.6]], np.float32))
    shapes = np.array([(side, side) for side in (5.0, 3, 7)])
    boxes, scores = template.peaks(maps, shapes, np.ones(3), 0.3)
    order = np.argsort(-scores)
    found = order[unsuppressed(boxes[order], 0.4)][:3]
    found = found[np.argsort(boxes[found, 0])]
    assert boxes[found] == pytest.approx(blobs, abs=0.1)
    assert scores[found] == pytest.approx(template(describe(maps, blobs)), abs=1e-4)


@pytest.mark.parametrize("degrees", [0, 30, 45, 120])
def test_the_box_in_each_view_fits_the_turned_thing(degrees):
    picture = Image.new("RGB", (400, 400), (20, 40, 60))
    ImageDraw.Draw(picture).ellipse((160, 188, 240, 212), "white")
    picture = picture.rotate(degrees, fillcolor=(20, 40, 60))

    def extent(image):
        grey = np.asarray(image.convert("L"), float)
        return np.ptp(np.argwhere(grey > (grey.max() + grey[0, 0]) / 2), axis=0)[::-1] + 1

    fitted = Ellipse.fit(picture, *extent(picture)).extents(TRANSFORMS)
    seen = np.array([extent(view(picture, number, 192)) for number in range(len(TRANSFORMS))])
    assert np.abs(np.log(fitted / seen)).mean() < 0.12


def test_kernel_regression_is_scikit_learns_also_with_each_vector_left_out():
    random = np.random.default_rng(0)
    known, targets, noise = unit(random.normal(size=(20, 5))), random.random(20), random.random(20)

    def reference(rows):  # Between unit vectors, our kernel is a Gaussian one.
        model = KernelRidge(alpha=1, kernel="rbf", gamma=3 / 2)
        return model.fit(known[rows], targets[rows], sample_weight=1 / noise[rows]).predict

    fit, rows = KernelRegression(known, targets, noise, 3), np.arange(20)
    assert fit(-known) == pytest.approx(reference(rows)(-known), abs=1e-5)
    left_out = [reference(rows != row)(known[[row]])[0] for row in rows]
    assert fit.left_out() == pytest.approx(left_out, abs=1e-5)


@given(SEEDS)
def test_a_counts_range_holds_it_and_narrows_with_marks(seed):
    chances = np.random.default_rng(seed).random(60)
    before, after = estimate_count(chances, 1, 0, 0), estimate_count(chances, 21, 20, 20)
    assert before.low <= after.low <= after.likely <= after.high <= before.high
    assert after.likely == round(chances[chances >= 0.1].sum())
    assert "Mark hits" in str(before) and f"21 confirmed, about {after.likely} more" in str(after)


def test_a_count_is_settled_only_by_many_marks_and_no_likely_hit():
    unlikely = np.full(500, 0.01)
    assert estimate_count(unlikely, 21, 20, 20).settled
    assert not estimate_count(unlikely, 2, 1, 11).settled
    assert not estimate_count(unlikely, 41, 40, 0).settled
    assert not estimate_count(np.r_[0.6, unlikely], 21, 20, 20).settled
