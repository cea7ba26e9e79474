"""Searches for single things, on the sample's tanks and ships."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio
from msgspec.structs import replace
from PIL import Image
from rasterio import Affine

from rsretrieval_gui.api import (
    Box,
    Method,
    Patch,
    Project,
    Query,
    Scope,
    Tile,
    WeightsUnavailableError,
    match_maps,
    run,
    survey_sites,
)
from rsretrieval_gui.engine.closer import budget, cell_source
from rsretrieval_gui.engine.learning.evaluation import object_matching as matching
from rsretrieval_gui.features.weights import Weights
from rsretrieval_gui.sample.scenes import TRANSFORM
from rsretrieval_gui.storage import looks

OPTICAL = "simulated_optical"
FARM = Box(850, 640, 384, 384)


class Truth:
    """The sample's things of one kind in one scene, with one of middling size as the example."""

    def __init__(self, simulated, kind, scene=OPTICAL):
        boxes = sorted(
            (b for name, b in simulated.objects if name == kind), key=lambda b: max(b[2:])
        )
        self.things = [(Tile(scene, box),) for box in boxes]
        small = sum(max(box[2:]) < 16 for box in boxes)
        example = (small + len(boxes)) // 2
        self.exempt, self.wanted = {example, *range(small)}, len(boxes) - small - 1
        self.example = self.things[example][0]
        self.query = Query(patches=(self.example.patch,), scope=Scope(scenes=(scene,)))

    def judged(self, results):
        verdicts = matching.judge([hit.tile for hit in results.hits], self.things, self.exempt)
        return [(results.hits[verdict.rank], verdict.found) for verdict in verdicts]

    def average_precision(self, results):
        right = np.array([bool(found) for _, found in self.judged(results)])
        return matching.average_precision(right, self.wanted)

    def marked(self, results, count):
        query = results.query
        for hit, found in [pair for pair in self.judged(results) if not pair[0].mark][:count]:
            query = query.marked("relevant" if found else "wrong", hit.tile)
        return query


@pytest.fixture(scope="module")
def tanks(simulated):
    return Truth(simulated, "tank")


@pytest.fixture
def farm(new_project, write_scene, pixels, simulated, weights):
    """A small project, and a search in it for a tank."""
    rows, cols = FARM.within(Box(0, 0, simulated.width, simulated.height))
    project = new_project(write_scene("farm", pixels["optical"][:, rows, cols]), features=None)
    boxes = [b for name, b in simulated.objects if name == "tank" and b.intersection(FARM) == b]
    box = max(boxes, key=lambda box: (box.width < 24, box.width))
    box = box._replace(col=box.col - FARM.col, row=box.row - FARM.row)
    return project, Query(patches=(Patch.from_box("farm", box),), look=20)


@pytest.mark.parametrize(("kind", "scene"), [("tank", OPTICAL), ("ship", "simulated_sar")])
def test_each_thing_gets_one_box_and_marks_give_the_count(default_project, simulated, kind, scene):
    truth, steps = Truth(simulated, kind, scene), []
    results = run(default_project.searching(truth.query), steps.append)
    first = next(step.interim for step in steps if step.interim)
    assert first.count is None and results.unseen == 0 and results.threshold == 0.5
    assert truth.average_precision(results) > max(0.8, truth.average_precision(first))
    assert results.hits[0].score < 0.9 and not results.count.marked
    fits = [matching.overlap(hit.tile.box, found) for hit, found in truth.judged(results) if found]
    assert np.median(fits) > 0.55

    before = truth.average_precision(results)
    for _ in range(3):
        results = default_project.search(truth.marked(results, 20))
    assert truth.average_precision(results) >= before
    counted = [found for hit, found in truth.judged(results) if hit.score >= 0.5]
    assert len(counted) == pytest.approx(truth.wanted, rel=0.1)
    sites = run(survey_sites(results))[1]
    assert len(sites) == 1 + sum(hit.score >= 0.5 for hit in results.hits)


def test_a_mark_is_answered_at_once_from_the_last_look(default_project, tanks):
    best = default_project.search(tanks.query).hits[0].tile
    with closing(default_project.searching(tanks.query.marked("wrong", best))) as steps:
        results = next(steps).interim
    assert results.count.marked and best not in [hit.tile for hit in results.hits]


def test_a_corrected_box_takes_the_place_of_its_hit(default_project, tanks):
    old = default_project.search(tanks.query).hits[0].tile
    new = Tile(old.scene, old.box.padded(3))
    results = default_project.search(tanks.query.marked("relevant", new))
    here = [hit for hit in results.hits if matching.holds(old.box, hit.tile.box.centre)]
    assert [(hit.tile, hit.mark) for hit in here] == [(new, "relevant")]
    assert results.count.confirmed == 2


def test_the_match_map_peaks_on_the_thing(default_project, simulated):
    ships = Truth(simulated, "ship", "simulated_sar")
    results = default_project.search(ships.query)
    found = {Tile(h.tile.scene, h.tile.box.padded(16)): b for h, b in ships.judged(results)[:10]}
    for tile, surface in match_maps(results, list(found)).items():
        peaks = surface.centres(surface.values == 1)
        assert matching.holds(found[tile].padded(2), peaks.mean(0))


def test_things_keep_to_the_drawn_area(default_project, tanks):
    scope = replace(tanks.query.scope, area=Patch.from_box(OPTICAL, FARM))
    results = default_project.search(replace(tanks.query, scope=scope))
    assert results.hits[0].score > 0.5
    assert all(matching.holds(FARM, hit.tile.box.centre) for hit in results.hits)


def test_ground_that_is_not_reached_is_said_and_not_counted(default_project, tanks, monkeypatch):
    monkeypatch.setattr(budget, "FINE_CELLS", 20_000)
    results = default_project.search(tanks.query)
    assert results.unseen == pytest.approx(0.7, abs=0.05) and "not counted" in results.notes[0]
    assert tanks.average_precision(results) > 0.6  # The likeliest ground came first.
    assert (
        default_project.search(
            replace(
                tanks.query,
                look="all",
                scope=Scope(scenes=(OPTICAL,), area=Patch.from_box(OPTICAL, FARM)),
            )
        ).unseen
        == 0
    )


def test_cover_and_the_papers_methods_get_the_first_ranking(default_project, query_for, tanks):
    for query in (query_for("suburb"), replace(tanks.query, method=Method(feedback="average"))):
        results = default_project.search(query)
        assert results.count is None
        assert results.hits == default_project.search(replace(query, look=0)).hits


def test_a_finer_scene_of_the_same_ground_adds_no_second_count(farm, write_scene, pixels):
    project, query = farm
    alone = project.search(query)
    picture = Image.fromarray(pixels["optical"].transpose(1, 2, 0))
    finer = np.asarray(picture.resize((768, 768), box=(*FARM[:2], FARM.right, FARM.bottom)))
    project.add(
        write_scene("fine", finer.transpose(2, 0, 1), transform=TRANSFORM @ Affine.scale(0.5))
    )
    run(project.index())
    both, there = (project.search(replace(query, scope=Scope(scenes=s))) for s in ((), ("fine",)))
    assert both.count.likely == pytest.approx(alone.count.likely, rel=0.25)
    assert there.count.confirmed == 0 and there.hits[0].tile.box.width > 1.5 * 16
    assert there.count.likely == pytest.approx(alone.count.likely, rel=0.3)


def test_what_was_computed_is_kept_and_damage_to_it_costs_only_time(farm, monkeypatch):
    project, query = farm
    with closing(project.searching(query)) as steps:  # Stopped half way.
        next(step for step in steps if step.label.startswith("Checking"))
    with closing(project.searching(query)) as steps:
        assert next(steps).interim.count
    hits = project.search(query).hits

    def reopened():
        with Project(project.path, read_only=True) as again:
            return again.search(query).hits

    with monkeypatch.context() as patch:
        patch.setattr(cell_source, "lanes", None)
        assert reopened() == hits
    path = project.folder.looks.path
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("UPDATE looks SET data = zeroblob(length(data)) WHERE rowid % 9 = 0")
    assert [hit.score for hit in reopened()[:5]] == pytest.approx([h.score for h in hits[:5]], 0.05)
    path.write_bytes(b"not a database" * 100)
    assert reopened()[0].score == pytest.approx(hits[0].score, 0.05)
    project.remove_scene("farm")
    with closing(sqlite3.connect(path)) as file:
        assert file.execute("SELECT count(*) FROM looks").fetchone() == (0,)


def test_the_cache_keeps_to_its_limit_and_drops_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(looks, "LIMIT_BYTES", 1_000_000)
    cache, keys = looks.LookCache(tmp_path / "a #1?.sqlite"), [("s", str(n)) for n in range(40)]
    for key in keys:
        cache.write({key: bytes(100_000)})
        assert cache.path.stat().st_size <= looks.LIMIT_BYTES
    kept = list(cache.read(keys))
    assert len(kept) >= 4 and kept == keys[-len(kept) :]


def test_without_the_strong_weights_it_answers_and_says_so(farm, monkeypatch):
    project, query = farm
    asked, fetch, find = [], Weights.fetch, Weights.find

    def offline(weights):
        if "dino" in weights.name:
            asked.append(weights)
            raise WeightsUnavailableError("The hub could not be reached.")
        return fetch(weights)

    monkeypatch.setattr(Weights, "fetch", offline)
    monkeypatch.setattr(Weights, "find", lambda one: None if "dino" in one.name else find(one))
    for _ in range(2):
        results = project.search(query)
        assert results.count.likely > 5 and "stronger network" in results.notes[0]
    assert len(asked) == 1


def test_a_wrong_mark_over_many_things_strikes_out_one_at_most(farm):
    project, query = farm
    boxes = [hit.tile.box for hit in project.search(query).hits[:8]]
    over = Patch("farm", tuple(corner for box in boxes for corner in box.corners)).box
    after = project.search(query.marked("wrong", Tile("farm", over))).hits[:30]
    assert sum(any(matching.holds(box, h.tile.box.centre) for h in after) for box in boxes) >= 7


def test_a_file_that_changes_or_goes_leaves_the_first_ranking_and_a_note(farm, write_scene):
    project, query = farm
    project.search(replace(query, look=0))
    with rasterio.open(project.scene("farm").path) as file:
        darker = file.read() // 2
    path = write_scene("farm", darker)
    for _ in range(2):
        results = project.search(query)
        assert results.hits and results.count is None and "no closer look" in results.notes[0]
        assert not project.folder.looks.path.exists()
        shutil.rmtree(path.parent, ignore_errors=True)


def test_a_scene_too_coarse_to_look_at_is_named_and_its_marks_count_for_nothing(
    farm, write_scene, pixels
):
    project, query = farm
    grid = TRANSFORM @ Affine.translation(9000, 0) @ Affine.scale(3)
    project.add(write_scene("coarse", pixels["optical"][:, :900:3, :900:3], transform=grid))
    run(project.index())
    results = project.search(
        replace(query, top=1).marked("wrong", Tile("coarse", Box(0, 0, 32, 32)))
    )
    assert "no closer look at coarse" in results.notes[0] and not results.count.marked


def test_ground_with_no_data_uses_none_of_the_budget(farm, write_scene, pixels, monkeypatch):
    project, query = farm
    collared = np.zeros((3, 1152, 1152), np.uint8)
    collared[:, :384, :384] = pixels["optical"][:, 640:1024, 850:1234].clip(1)
    project.add(write_scene("collared", collared, at=(9000, 0), nodata=0))
    run(project.index())
    monkeypatch.setattr(budget, "FINE_CELLS", 2 * 48**2)
    results = project.search(query)
    assert results.unseen == 0 and results.count.likely > 15
