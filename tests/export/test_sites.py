import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from msgspec.structs import replace
from skimage.filters import threshold_otsu

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.answers.sites import (
    find_sites,
    histogram,
    suggest_threshold,
    total_area,
)

SCORES = st.sampled_from([np.nan, -0.5, 0.25, 0.5, 1.0])


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=SCORES,
        fill=st.nothing(),
    )
)
def test_sites_are_the_connected_parts_of_the_cells_above(project, values):
    layer = Surface("utm", Box(8, 4, 16 * values.shape[1], 10 * values.shape[0]), values)
    sites = find_sites([layer], project.scenes, 0.25)
    cells = np.array([shapely.Polygon(cell.corners) for cell in layer.box.split(16, 10)])
    parts = shapely.get_parts(shapely.union_all(cells[values.ravel() >= 0.25]))
    assert len(sites) == len(parts)
    assert [site.pixels for site in sites] == sorted((site.pixels for site in sites), reverse=True)
    for part in parts:
        (site,) = (site for site in sites if site.polygon.equals(part))
        scores = values.ravel()[shapely.covers(part, cells)]
        assert site.polygon.is_valid
        assert (site.best, site.mean) == pytest.approx((scores.max(), scores.mean()))
        assert site.area == pytest.approx(4 * site.pixels, rel=2e-3)


def test_a_site_stops_at_the_edge_of_its_scene(project, unlocated):
    layer = Surface(unlocated, Box(0, 0, 400, 400), np.ones((4, 4)))
    (site,) = find_sites([layer], project.scenes, 1)
    assert (site.pixels, site.area, total_area([site])) == (384**2, None, None)


def test_neighbours_on_a_sheet_of_chips_are_separate_sites(project):
    layer = Surface("chips", Box(0, 0, 192, 64), np.array([[0.7, 0.9, 0.1]]))
    sites = find_sites([layer], project.scenes, 0.5)
    assert [site.polygon.bounds for site in sites] == [(64, 0, 128, 64), (0, 0, 64, 64)]


def test_ground_in_two_scenes_is_counted_once(project, located):
    scene = project.scene(located)
    scenes = {located: scene, "later": replace(scene, name="later")}
    layers = [
        Surface(located, Box(0, 0, 300, 100), np.ones((1, 1))),
        Surface("later", Box(150, 0, 200, 100), np.ones((1, 1))),
    ]
    assert total_area(find_sites(layers, scenes, 0)) == pytest.approx(350 * 100 * 4, rel=0.01)
    assert total_area([]) == 0


def test_the_suggested_threshold_parts_a_rare_kind_from_the_rest():
    random = np.random.default_rng(0)
    scores = random.normal(np.repeat([-0.4, 0.1, 0.7, np.nan], [4000, 5500, 500, 9]), 0.08)
    layers = [Surface("a", Box(0, 0, 1, 1), scores[None])]
    threshold, known = suggest_threshold(layers), scores[:10_000]
    assert np.count_nonzero(known >= threshold) == pytest.approx(500, abs=10)
    assert ((known >= threshold) != (known > threshold_otsu(np.sort(known)[5000:]))).sum() < 3
    counts, edges = histogram(layers, 10)
    assert (counts.sum(), len(edges), edges[-1]) == (10_000, 11, known.max())
