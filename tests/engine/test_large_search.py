"""What a search does differently above `EXACT_TILES`, tried on the sample."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rsretrieval_gui.api import Box, Method, Patch, Project, Query, Scope, Tiling, run
from rsretrieval_gui.engine.index import feature_map, hash_index, overviews, shortlist, tiler
from rsretrieval_gui.engine.query import candidates
from rsretrieval_gui.search import scorer
from rsretrieval_gui.search.pooling import pool


@pytest.fixture(autouse=True)
def all_is_large(default_project, monkeypatch):
    monkeypatch.setattr(hash_index, "EXACT_TILES", 10)
    monkeypatch.setattr(overviews, "LARGE_CELLS", 100)


@pytest.fixture
def plain(default_project, all_is_large):
    """The project as it is stored, with no codes or overviews, and so searched in full."""
    return Project(default_project.path, read_only=True)


def from_the_shards(one, windows):
    means, areas = pool(one.shards.blocks(windows), windows, one.extractor.channels)
    return means, areas / one.grid.area(windows)


@pytest.fixture
def ragged(new_project, write_scene, pixels, tint, monkeypatch):
    """An index with a hole, part cells at its edges, and shards side by side."""
    monkeypatch.setattr(tiler, "STRIP_BLOCKS", 9)
    data = pixels["optical"][:, :1001, :1130].clip(1)
    data[:, 300:421, 500:707] = 0
    return new_project(write_scene("s", data, nodata=0), features=tint).current_index["s"]


def boxes(results):
    return {hit.tile.box for hit in results.hits}


def spy_on_scoring(monkeypatch):
    counts, scored = [], candidates._scored
    monkeypatch.setattr(candidates, "_scored", lambda *a: counts.append(len(a[2])) or scored(*a))
    return counts


def test_the_shortlist_agrees_with_exact_search(default_project, copy_of, query_for, monkeypatch):
    monkeypatch.setattr(scorer, "DEFAULT_TOP", 1)
    for name in ("SHORTEST", "LONGEST"):  # Lists are then nine times `top`.
        monkeypatch.setattr(shortlist, name, 1)
    project, method = copy_of(default_project), Method(feedback="average")
    queries = [
        query_for(name, target=target, side=side, top=10, method=method)
        for name in ("industry", "suburb", "forest")
        for target, side in (("optical", 64), ("optical", 128), ("sar", 128), ("optical", 192))
    ]
    wide = Patch.from_box("simulated_optical", (256, 1280, 380, 100))
    scope = Scope(scenes=(wide.scene,))
    queries.append(Query(patches=(wide,), top=10, method=method, scope=scope))
    exact = [boxes(project.search(query)) for query in queries]
    run(project.index())
    scored = spy_on_scoring(monkeypatch)
    found = [project.search(query) for query in queries]
    assert sum(scored) < sum(results.searched for results in found) / 3
    found = map(boxes, found)
    assert np.mean([len(a & b) / 10 for a, b in zip(exact, found, strict=True)]) >= 0.9


@pytest.mark.parametrize("factor", [3, 9])
def test_an_overview_pools_as_the_map_does(ragged, factor):
    windows = ragged.grid.sliding((3 * factor, 2 * factor), 0.5, factor).windows()
    expected = from_the_shards(ragged, windows)
    ragged.shards.stored = frozenset()  # So that only the overview can answer.
    whole = (windows[:, :2] % factor == 0).all(1)
    for mine, theirs in zip(ragged.pool(windows), expected, strict=True):
        np.testing.assert_allclose(mine[whole], theirs[whole], atol=5e-3)
        np.testing.assert_allclose(mine, theirs, atol=0.1)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(size=st.tuples(st.integers(1, 7), st.integers(1, 7)), count=st.integers(0, 60))
def test_scattered_windows_pool_as_any_do(ragged, monkeypatch, size, count):
    monkeypatch.setattr(ragged, "overviews", None)
    monkeypatch.setattr(feature_map.FeatureMap, "_scattered", lambda *_: True)
    grid = ragged.windows(size)
    windows = grid.windows(np.random.default_rng(count).integers(grid.size, size=count))
    for pair in zip(ragged.pool(windows), from_the_shards(ragged, windows), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(width=st.integers(64, 500), height=st.integers(64, 500))
def test_hits_are_within_a_fifth_of_the_drawn_size(plain, width, height):
    query = Query(patches=(Patch.from_box("simulated_optical", Box(0, 0, width, height)),), top=3)
    for box in boxes(plain.search(query)):
        assert box[2:] == pytest.approx((width, height), rel=0.2, abs=16)


@pytest.mark.parametrize("pattern", ["overviews.h5", "codes-*"])
@pytest.mark.parametrize("cut_short", [True, False])
def test_a_damaged_file_changes_no_hit_and_is_rebuilt(
    default_project, plain, copy_of, query_for, pattern, cut_short
):
    run((project := copy_of(default_project)).index())
    query = query_for("industry", side=192, method=Method(feedback="average"))
    expected = boxes(plain.search(query))
    (path,) = project.current_index["simulated_optical"].shards.folder.glob(pattern)
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(whole[:3000] if cut_short else whole[:9000].ljust(len(whole), b"\x33"))
    assert boxes(project.search(query)) == expected
    run(project.index())
    assert path.read_bytes() == whole


@pytest.mark.parametrize(
    "limits",
    [
        {"scope": Scope(area=Patch.from_box("simulated_optical", (1100, 0, 948, 2048)))},
        {"side": 32},
    ],
)
def test_what_codes_cant_serve_is_scored_in_full(
    default_project, plain, copy_of, query_for, limits
):
    run((project := copy_of(default_project)).index())
    query = query_for("industry", method=Method(feedback="average"), **limits)
    assert boxes(project.search(query)) == boxes(plain.search(query))


@pytest.mark.parametrize(
    "tiling", [Tiling(160, 80), Tiling(192, 96), Tiling(256, 128), Tiling(192, 32)]
)
def test_whole_tiles_are_the_tilings_own(default_project, copy_of, query_for, tiling):
    (project := copy_of(default_project)).configure(tiling=tiling)
    run(project.index())
    results = project.search(query_for("suburb", method=Method(whole_tiles=True)))
    assert {box[2:] for box in boxes(results)} == {(tiling.tile,) * 2}
    assert results.searched == project.current_index["simulated_optical"].tile_count


def test_a_scene_of_next_to_no_data_is_indexed(new_project, write_scene, pixels, tint):
    data = pixels["optical"][:, :700, :700].clip(1)
    data[:, 40:] = 0
    assert (
        not new_project(write_scene("s", data, nodata=0), features=tint)
        .current_index["s"]
        .shards.missing
    )
