"""What a search does differently above `EXACT_TILES`, tried on the sample."""

from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rsretrieval_gui.api import Box, Method, Patch, Project, Query, Scope, Tiling, run
from rsretrieval_gui.codes import sketch
from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.core.grid import Grid
from rsretrieval_gui.engine.index import feature_map, hash_index, overviews, shortlist, tiler
from rsretrieval_gui.engine.query import candidates
from rsretrieval_gui.search import scorer
from rsretrieval_gui.search.pooling import pool
from rsretrieval_gui.storage.shards import read_shard, write_shard


@pytest.fixture(autouse=True)
def all_is_large(default_project, gabor_project, monkeypatch):
    monkeypatch.setattr(hash_index, "EXACT_TILES", 10)
    monkeypatch.setattr(overviews, "LARGE_CELLS", 100)


@pytest.fixture
def query_for(query_for):
    """For the first ranking alone."""
    return partial(query_for, look=0)


@pytest.fixture
def short_lists(monkeypatch):
    """Nine times `top`, as long as no window is in doubt."""
    monkeypatch.setattr(scorer, "DEFAULT_TOP", 1)
    monkeypatch.setattr(shortlist, "SHORTEST", 1)
    monkeypatch.setattr(shortlist, "LONGEST", 1)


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


def assert_shortlists_agree(project, queries, monkeypatch):
    """Before `index`, the project has no codes."""
    exact = [boxes(project.search(query)) for query in queries]
    run(project.index())
    scored = spy_on_scoring(monkeypatch)
    found = [project.search(query) for query in queries]
    assert sum(scored) < sum(results.searched for results in found) / 3
    assert np.mean([len(a & boxes(b)) / len(a) for a, b in zip(exact, found, strict=True)]) >= 0.9


def test_the_shortlist_agrees_with_exact_search(
    default_project, copy_of, query_for, short_lists, monkeypatch
):
    method = Method(feedback="average")
    queries = [
        query_for(name, target=target, side=side, top=10, method=method)
        for name in ("industry", "suburb", "forest")
        for target, side in (("optical", 64), ("optical", 128), ("sar", 128), ("optical", 192))
    ]
    wide = Patch.from_box("simulated_optical", (256, 1280, 380, 100))
    scope = Scope(scenes=(wide.scene,))
    queries.append(Query(patches=(wide,), top=10, method=method, scope=scope, look=0))
    assert_shortlists_agree(copy_of(default_project), queries, monkeypatch)


@pytest.mark.parametrize("features", ["default", "gabor"])
@pytest.mark.parametrize("size", [(16, 16), (48, 80), (64, 128), (100, 130), (32, 400), (400, 64)])
def test_sketches_serve_small_and_thin_examples(
    request, simulated, copy_of, short_lists, monkeypatch, features, size
):
    queries = [
        Query(
            patches=(Patch.from_box(scene, (*simulated.examples(name, 128)[0][:2], *size)),),
            scope=Scope(scenes=(scene,)),
            top=10,
            look=0,
        )
        for scene in ("simulated_optical", "simulated_sar")
        for name in ("industry", "suburb", "forest")
    ]
    project = copy_of(request.getfixturevalue(f"{features}_project"))
    monkeypatch.setattr(overviews, "LARGE_CELLS", 10**9)
    assert_shortlists_agree(project, queries, monkeypatch)


@settings(deadline=None)
@given(
    size=st.tuples(st.integers(1, 23), st.integers(1, 9)), channels=st.sampled_from([3, 40, 250])
)
def test_a_sketch_gives_the_cosine_of_any_window(size, channels):
    random, grid = np.random.default_rng(0), Grid(23, 9, 1, 1)
    cells = random.standard_normal((9, 23, channels), np.float32) / np.arange(1, channels + 1)
    cells[:, :5] = 0
    places = grid.sliding((1, 1), 1).windows()[cells.any(2).ravel(), :2]
    drawn, axes = (
        sketch.Sketch.empty(9, 23),
        sketch.fit_axes(held := cells[:, 5:].reshape(-1, channels)),
    )
    drawn.draw(places, held, axes)
    windows, probe = grid.sliding(size, 0.5), sketch.Probe.along(held[0], axes)
    under = [
        cells[row : row + down, col : col + across] for col, row, across, down in windows.windows()
    ]
    exact = [
        unit(part.sum((0, 1))) @ unit(held[0]) if part.any(2).mean() >= 0.5 else sketch.NO_DATA
        for part in under
    ]
    np.testing.assert_allclose(drawn.cosines(probe, windows.windows()), exact, atol=0.05)
    np.testing.assert_allclose(drawn.scan(probe, windows), exact, atol=0.3)


def test_a_scan_is_the_same_on_any_number_of_threads(ragged, monkeypatch):
    hashes = hash_index.HashIndex(read_shard(next(ragged.shards.folder.parent.glob("codebook-*"))))
    probe, windows = hashes.probe(ragged.sample(2, 1)[0]), ragged.windows((2, 13))
    alone = hashes.sketch(ragged).scan(probe, windows)
    monkeypatch.setattr(sketch, "_CELLS_PER_THREAD", 1)
    monkeypatch.setattr(sketch.hamming, "THREADS", 8)
    np.testing.assert_array_equal(hashes.sketch(ragged).scan(probe, windows), alone)


def test_a_codebook_that_lacks_a_part_is_ignored_and_rebuilt(
    default_project, plain, copy_of, query_for
):
    run((project := copy_of(default_project)).index())
    for path in project.folder.features.glob("*/codebook-*"):
        write_shard(path, {k: v.copy() for k, v in read_shard(path).items() if k != "axes"})
    for path in project.folder.features.glob("*/*/codes-*-cells.h5"):
        path.unlink()
    query = query_for("industry", side=64)
    assert boxes(project.search(query)) == boxes(plain.search(query))
    run(project.index())
    one = project.current_index["simulated_optical"]
    assert hash_index.find_hash_index(project.current_index, "optical").sketch(one).units.all()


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
    patch = Patch.from_box("simulated_optical", Box(0, 0, width, height))
    query = Query(patches=(patch,), top=3, look=0)
    for box in boxes(plain.search(query)):
        assert box[2:] == pytest.approx((width, height), rel=0.2, abs=16)


@pytest.mark.parametrize(
    ("pattern", "side"), [("overviews.h5", 192), ("codes-*-tile*", 192), ("codes-*-cells*", 32)]
)
@pytest.mark.parametrize("cut_short", [True, False])
def test_a_damaged_file_changes_no_hit_and_is_rebuilt(
    default_project, plain, copy_of, query_for, monkeypatch, pattern, side, cut_short
):
    monkeypatch.setattr(shortlist, "LONGEST", 1)
    monkeypatch.setattr(shortlist, "SHORTEST", 1)
    run((project := copy_of(default_project)).index())
    query = query_for("industry", side=side, method=Method(feedback="average"))
    expected = boxes(plain.search(query))
    (path,) = project.current_index["simulated_optical"].shards.folder.glob(pattern)
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(whole[:3000] if cut_short else whole[:9000].ljust(len(whole), b"\x33"))
    assert boxes(project.search(query)) == expected
    run(project.index())
    assert path.read_bytes() == whole


def test_an_area_is_scored_in_full(default_project, plain, copy_of, query_for):
    run((project := copy_of(default_project)).index())
    scope = Scope(area=Patch.from_box("simulated_optical", (1100, 0, 948, 2048)))
    query = query_for("industry", method=Method(feedback="average"), scope=scope)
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
