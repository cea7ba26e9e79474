"""What a search does differently above `EXACT_TILES`, tried on the sample."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rsretrieval_gui.api import Box, Method, Patch, Query, Scope, run
from rsretrieval_gui.engine.index import layout, overviews, shortlist
from rsretrieval_gui.engine.query import candidates


@pytest.fixture(autouse=True)
def all_is_large(default_project, monkeypatch):
    for module in (shortlist, candidates):
        monkeypatch.setattr(module, "EXACT_TILES", 10)


@pytest.fixture
def ragged(new_project, write_scene, pixels, tint, monkeypatch):
    """An index with a hole, part cells at its edges, and shards side by side."""
    monkeypatch.setattr(layout, "STRIP_BLOCKS", 9)
    data = pixels["optical"][:, :1001, :1130].clip(1)
    data[:, 300:421, 500:707] = 0
    return new_project(write_scene("s", data, nodata=0), features=tint).catalogue["s"]


def boxes(results):
    return {hit.tile.box for hit in results.hits}


def test_the_shortlist_agrees_with_exact_search(default_project, copy_of, query_for, monkeypatch):
    project, method = copy_of(default_project), Method(feedback="average")
    queries = [
        query_for(name, target=target, side=side, top=5, method=method)
        for name in ("industry", "suburb", "forest")
        for target, side in (("optical", 64), ("optical", 128), ("sar", 128), ("optical", 192))
    ]
    wide = Patch.from_box("simulated_optical", (256, 1280, 380, 100))
    scope = Scope(scenes=(wide.scene,))
    queries.append(Query(patches=(wide,), top=5, method=method, scope=scope))
    exact = [boxes(project.search(query)) for query in queries]
    run(project.index())
    lengths = []

    def short(codebook, lattices, probes, _, device):
        count = min(300, *(lattice.size // 3 for lattice in lattices.values()))
        listed = shortlist.shortlist(codebook, lattices, probes, count, device)
        lengths.extend(len(windows) / lattices[index].size for index, windows in listed.items())
        return listed

    monkeypatch.setattr(candidates, "shortlist", short)
    found = [boxes(project.search(query)) for query in queries]
    assert len(lengths) == len(queries) and max(lengths) < 0.75
    assert np.mean([len(a & b) / 5 for a, b in zip(exact, found, strict=True)]) >= 0.9


@pytest.mark.parametrize("factor", [4, 12])
def test_an_overview_pools_as_the_map_does(ragged, factor):
    windows = ragged.lattice((3 * factor, 2 * factor), factor).windows()
    expected = ragged.vectors(windows)
    ragged.stored = frozenset()  # So that only the overview can answer.
    whole = (windows[:, :2] % factor == 0).all(1)
    for mine, theirs in zip(overviews.vectors(factor, ragged, windows), expected, strict=True):
        np.testing.assert_allclose(mine[whole], theirs[whole], atol=5e-3)
        np.testing.assert_allclose(mine, theirs, atol=0.1)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(size=st.tuples(st.integers(1, 7), st.integers(1, 7)), count=st.integers(0, 60))
def test_scattered_windows_pool_as_any_do(ragged, size, count):
    lattice = ragged.lattice(size)
    windows = lattice.windows(np.random.default_rng(count).integers(lattice.size, size=count))
    for pair in zip(ragged.scattered_vectors(windows), ragged.vectors(windows), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(width=st.integers(64, 500), height=st.integers(64, 500))
def test_hits_are_within_a_fifth_of_the_drawn_size(default_project, width, height):
    query = Query(patches=(Patch.from_box("simulated_optical", Box(0, 0, width, height)),), top=3)
    for box in boxes(default_project.search(query)):
        assert box[2:] == pytest.approx((width, height), rel=0.2, abs=16)


@pytest.mark.parametrize("pattern", ["overviews-*", "codes-*"])
def test_a_damaged_file_changes_no_hit_and_is_rebuilt(default_project, copy_of, query_for, pattern):
    run((project := copy_of(default_project)).index())
    query = query_for("industry", side=192)
    expected = boxes(project.search(query))
    (path,) = project.catalogue["simulated_optical"].folder.glob(pattern)
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(whole[:3000])
    assert boxes(project.search(query)) == expected
    run(project.index())
    assert path.stat().st_size == len(whole)
