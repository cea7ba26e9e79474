"""A hit has one score, and nothing that is unrelated to it moves that score."""

import gc
import json
import weakref
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from msgspec.structs import replace
from rasterio import Affine
from sklearn.metrics import average_precision_score

from rsretrieval_gui.api import (
    PRESETS,
    Method,
    Patch,
    Project,
    Query,
    RetrievalError,
    Scope,
    Trial,
    evaluate,
    export,
    run,
    score_layers,
    survey_sites,
    total_area,
    train_codes,
)
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.engine.learning.evaluation.queries import run_queries, within_sensor
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.sample.scenes import TRANSFORM

OPTICAL, SAR = "simulated_optical", "simulated_sar"


def scores(results):
    return {hit.tile: hit.score for hit in results.hits}


def on(scene, box=(256, 256, 128, 128), **rest):
    return Query(patches=(Patch.from_box(scene, box),), **rest)


@pytest.fixture
def sea(write_scene):
    waves = np.random.default_rng(0).normal(0, 2, (3, 1536, 1536)) + np.c_[[20, 45, 70]][..., None]
    return write_scene("sea", waves.astype(np.uint8), at=(50_000, 0))


@pytest.mark.parametrize("side", [128, 160])
@pytest.mark.parametrize("target", ["optical", "sar"])
def test_a_hit_scores_what_its_own_ground_does_in_the_layer(
    default_project, query_for, side, target
):
    results = default_project.search(query_for("suburb", target=target, side=side, top=30))
    found = [hit.score for hit in results.hits]
    assert found == sorted(found, reverse=True)
    (layer,) = run(score_layers(replace_hits(results)))
    centres = np.array([hit.tile.box.centre for hit in results.hits])
    np.testing.assert_allclose(layer.at(centres), found, atol=1e-3)


def replace_hits(results):
    """Without its hits, whose scores a layer would otherwise simply be given."""
    return type(results)(**vars(results) | {"hits": ()})


def test_the_score_is_the_one_that_is_exported_and_cut(default_project, query_for, tmp_path):
    results = default_project.search(query_for("industry", top=20))
    cut = results.hits[9].score
    for name in ("hits.geojson", "scores.tif"):
        run(export(results, tmp_path / name))
    rows = [
        f["properties"] for f in json.loads((tmp_path / "hits.geojson").read_text())["features"]
    ]
    assert [row["score"] for row in rows] == pytest.approx([hit.score for hit in results.hits])
    assert "likeness" not in rows[0]
    _, sites = run(survey_sites(results, cut))
    place = rasterio.open(default_project.scene(OPTICAL).path).transform
    with rasterio.open(tmp_path / "scores.tif") as layer:
        for hit in results.hits:
            ((value,),) = layer.sample([place @ hit.tile.box.centre])
            assert value == pytest.approx(hit.score, abs=1e-5)
            centre = shapely.Point(hit.tile.box.centre)
            assert any(site.polygon.contains(centre) for site in sites) == (hit.score >= cut)


@pytest.mark.parametrize("side", [768, 1664])
def test_open_sea_moves_no_score_and_no_site(new_project, write_scene, pixels, sea, side):
    project = new_project(write_scene("land", pixels["optical"][:, :side, :side]), features=None)
    query = on("land", scope=Scope(scenes=("land",)))
    before = project.search(query)
    area = total_area(run(survey_sites(before))[1])
    project.add(sea)
    run(project.index())
    after = Project(project.path, read_only=True).search(query)
    assert scores(after) == scores(before) and after.threshold == before.threshold
    _, sites = run(survey_sites(project.search(replace(query, scope=Scope()))))
    assert total_area([site for site in sites if site.scene == "land"]) == area > 0


@pytest.mark.parametrize("side", [640, 1664])
def test_the_choice_of_scenes_moves_no_score(new_project, write_scene, pixels, side):
    here = write_scene("here", pixels["optical"][:, :side, :side])
    project = new_project(
        here, write_scene("far", pixels["optical"][:, -640:, -900:], at=(9000, 0))
    )
    together = scores(project.search(on("here", top=1000)))
    for name in ("here", "far"):
        alone = scores(project.search(on("here", scope=Scope(scenes=(name,)), top=10)))
        assert alone == pytest.approx({tile: together[tile] for tile in alone}, abs=1e-5)


def test_later_scenes_move_no_score_of_a_small_scene(new_project, write_scene, pixels):
    project = new_project(write_scene("here", pixels["optical"][:, :768, :768]))
    query = on("here", scope=Scope(scenes=("here",)))
    before = scores(project.search(query))
    project.add(write_scene("far", pixels["optical"][:, -900:, -900:], at=(9000, 0)))
    run(project.index())
    assert scores(Project(project.path, read_only=True).search(query)) == before


def test_small_frames_of_sea_are_no_part_of_a_reference(new_project, write_scene, pixels):
    land = write_scene("land", pixels["optical"][:, :640, :640])
    waves = np.random.default_rng(0).normal(40, 2, (4, 3, 380, 380)).astype(np.uint8)
    seas = [write_scene(f"sea{n}", sea, at=(9000 * (n + 1), 0)) for n, sea in enumerate(waves)]
    query = on("land", scope=Scope(scenes=("land",)))
    alone, among = (
        scores(new_project(land, *more, features=None, name=f"p{len(more)}").search(query))
        for more in ([], seas)
    )
    assert alone == among


def test_a_hit_has_the_examples_size_whichever_scene_came_first(
    new_project, write_scene, pixels, tint
):
    data, grid = pixels["optical"][:, :640, :640], TRANSFORM @ Affine(0.82, 0, 9000, 0, 0.82, 0)
    project = new_project(
        write_scene("a", data, transform=grid), write_scene("b", data), features=tint
    )
    hits = project.search(on("b", scope=Scope(scenes=("b",)))).hits
    assert {hit.tile.box[2:] for hit in hits} == {(128, 128)}


def test_training_again_leaves_a_saved_search_its_codes(
    gabor_project, copy_of, training_patches, query_for
):
    project = copy_of(gabor_project)
    project.work = project.work.with_patches(training_patches[:12])
    run(train_codes(project, "centres", {"bits": 16}))
    query = project.save_search("Coded", query_for("industry", method=Method(codes="centres")))
    before = scores(project.search(query))
    project.work = project.work.with_patches(training_patches)
    card = run(train_codes(project, "centres", {"bits": 16}))
    assert "With no codes it is" in card.verdict and "map_with_no_codes" in card.scores
    assert scores(project.search(project.work.searches["Coded"])) == before
    assert scores(project.search(query)) != before


def test_a_saved_search_keeps_its_features_reference_and_threshold(
    new_project, write_scene, pixels, tint
):
    project = new_project(write_scene("first", pixels["optical"][:, :640, :640]), features=tint)
    project.work = project.work.with_search("Mine", on("first", threshold=0.4, top=500))
    before = project.search(project.work.searches["Mine"])
    preset = PRESETS["cm-cbir"]
    project.configure(preset.features, preset.tiling)
    project.add(write_scene("other", pixels["optical"][:, -640:, -640:], at=(9000, 0)))
    run(project.index())
    reopened = Project(project.path, read_only=True)
    after = reopened.search(reopened.work.searches["Mine"])
    assert (after.features, after.threshold, after.notes) == ("tint", 0.4, ())
    assert {t: s for t, s in scores(after).items() if t.scene == "first"} == scores(before)
    assert "other" in {hit.tile.scene for hit in after.hits}
    assert reopened.search(on("first")).features.startswith("gabor")


def test_other_features_leave_a_saved_searchs_mapping(gabor_project, copy_of, query_for, tint):
    project = copy_of(gabor_project)
    query = project.save_search("Across", query_for("industry", target="sar"))
    before = scores(project.search(query))
    project.configure(tint)
    run(project.index())
    assert scores(project.search(query)) == before
    assert len({model.card.features for model in project.models}) == 2


def test_results_outlive_their_project_and_do_not_keep_it(gabor_project, query_for, tmp_path):
    with Project(gabor_project.path, read_only=True) as project:
        results, alive = project.search(query_for("industry")), weakref.ref(project)
    del project
    gc.collect()
    assert alive() is None
    assert run(survey_sites(results))[1] and run(export(results, tmp_path / "hits.csv"))


def test_an_export_holds_a_note_that_was_made_after_the_search(
    gabor_project, copy_of, query_for, tmp_path
):
    results = (project := copy_of(gabor_project)).search(query_for("industry"))
    project.work = project.work.with_note(results.hits[0].tile, "Check the roof")
    (path,) = run(export(results, tmp_path / "hits.csv"))
    assert "Check the roof" in path.read_text("utf-8-sig")


def searched_map(project, method):
    """The mAP of each chip of a collection querying the others through `Project.search`."""
    chips, precisions = project.scene("optical").chips, []
    for slot, file in enumerate(chips.files):
        hits = project.search(on("optical", chips.box(slot), method=method)).hits
        right = [Path(hit.file).parent.name == Path(file).parent.name for hit in hits]
        precisions.append(average_precision_score(right, -np.arange(len(right))))
    return np.mean(precisions)


def test_evaluate_ranks_as_a_search_does(new_project, chip_folders):
    (report,) = run(evaluate(chip_folders / "optical", [Trial(features="gabor")]))
    found = searched_map(new_project(chip_folders / "optical"), Method())
    assert 0.5 < report["map"] == pytest.approx(found, abs=1e-4)


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_codes_are_judged_by_the_ranking_of_a_search(new_project, chip_folders, metric):
    project, method = new_project(chip_folders / "optical"), Method(codes="binary", metric=metric)
    run(train_codes(project, "binary", {"bits": 16}, chip_folders / "optical"))
    index = project.current_index
    items, reference = run(Collection.from_folder(chip_folders / "optical").labelled(index))
    codes = TrainedCodes.find(project.models, "binary", index.extractor)
    scoring = within_sensor(reference, method, codes.bridge(reference.centring, metric))
    judged = run(run_queries(items, items, scoring))["map"]
    assert judged == pytest.approx(searched_map(project, method), abs=1e-4)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Method(metric="L2"), "'L2' is not a metric: use cosine, l2, l1"),
        (lambda: Query(top=0), "from 1 up"),
        (lambda: replace(Query(), top=-3), "from 1 up"),
        (lambda: Query(threshold=float("nan")), "must be a number"),
    ],
)
def test_a_wrong_setting_says_what_is_wrong(make, words):
    with pytest.raises(RetrievalError, match=words):
        make()
