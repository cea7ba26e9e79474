"""A place is one place, however many scenes show it, and work stays on it."""

import shutil

import numpy as np
import pytest
import rasterio
from msgspec.structs import replace
from PIL import Image
from rasterio import Affine

from rsretrieval_gui.api import (
    Audit,
    Box,
    Method,
    Offset,
    Patch,
    Project,
    Query,
    RetrievalError,
    Scope,
    Tile,
    TrainingPatch,
    export,
    run,
    survey_sites,
    total_area,
)
from rsretrieval_gui.engine.index import tiler
from rsretrieval_gui.sample.scenes import TRANSFORM

OPTICAL, SAR = "simulated_optical", "simulated_sar"
EARLY, LATE = "site_2020-03-01", "site_2021-03-01"
THINGS = [Box(64, 64, 128, 128), Box(448, 128, 128, 128), Box(192, 448, 128, 128)]


def ground_with(*things, width=768):
    """Rough grey ground, with stripes in each box."""
    data = np.random.default_rng(0).normal(110, 12, (3, 768, width)).clip(1, 255)
    for box in things:
        data[:, box.row : box.bottom : 6, box.col : box.right] += 90
    return data.astype(np.uint8)


def on(scene, box=THINGS[0], **rest):
    return Query(patches=(Patch.from_box(scene, box),), **rest)


def sites_of(project, query, threshold=None):
    return run(survey_sites(project.search(query), threshold))[1]


def test_a_second_date_doubles_no_site_area_or_sample(new_project, write_scene, pixels):
    ground = pixels["optical"][:, :1100, :1100]
    project = new_project(write_scene(EARLY, ground), write_scene(LATE, ground.clip(1)))
    both, one = (
        project.search(on(EARLY, (512, 512, 96, 96), scope=Scope(scenes=s))) for s in ((), (EARLY,))
    )
    (layers, sites), (own, alone) = (run(survey_sites(results)) for results in (both, one))
    assert len(sites) == len(alone) > 1
    assert total_area(sites) == pytest.approx(total_area(alone), rel=0.01)
    assert all({site.scene, *site.also} == {EARLY, LATE} for site in sites)
    sizes = [
        [size for size, _ in Audit.draw(*asked, one.threshold).strata]
        for asked in ((layers, both), (own, one))
    ]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.05)


def test_the_examples_own_sensor_leads_and_the_other_is_a_view(default_project, query_for):
    query = query_for("industry", top=30)
    alone, both = (default_project.search(replace(query, scope=s)) for s in (query.scope, Scope()))
    assert [(hit.tile, hit.score) for hit in both.hits] == [hit[:2] for hit in alone.hits]
    assert all([view.scene for view in hit.also] == [SAR] for hit in both.hits)
    sites, own = (run(survey_sites(results))[1] for results in (both, alone))
    assert [site._replace(also=()) for site in sites] == own
    assert {site.also for site in sites} == {(SAR,)}


@pytest.mark.parametrize("cover", [0, 245], ids=["no data", "cloud"])
def test_the_other_sensor_answers_where_the_examples_has_not_seen(
    gabor_project, copy_of, write_scene, pixels, query_for, cover
):
    project, data = copy_of(gabor_project), pixels["optical"].clip(1)
    data[:, :, 1280:] = cover
    project.remove_scene(OPTICAL)
    project.add(write_scene(OPTICAL, data, nodata=0))
    run(project.index())
    hits = project.search(query_for("suburb", scope=Scope(), top=300)).hits
    columns = [hit.tile.box.centre[0] for hit in hits if hit.tile.scene == SAR]
    assert len(columns) > 10 and min(columns) > 1280 - 192


def test_a_site_runs_across_a_scenes_edge(new_project, write_scene):
    data = ground_with(THINGS[0], Box(704, 256, 128, 128), width=1536)
    west, east = (
        write_scene("west", data[:, :, :768]),
        write_scene("e/east", data[:, :, 768:], (768, 0)),
    )
    parts, whole = new_project(west), new_project(write_scene("w/west", data), name="whole")
    parts.add(east)
    run(parts.index())
    joined, single = (sites_of(project, on("west"), 0.4) for project in (parts, whole))
    assert len(joined) == len(single) == 2
    cut, whole = (max(sites, key=lambda site: site.polygon.bounds[1]) for sites in (joined, single))
    assert {cut.scene, *cut.also} == {"west", "east"}
    assert cut.area == pytest.approx(whole.area, rel=0.3)


def test_offsets_apply_to_views_areas_and_sites(new_project, write_scene):
    data = ground_with(*THINGS)
    project = new_project(write_scene(EARLY, data), write_scene(LATE, data, at=(160, 0)))
    project.work = project.work.with_offset(Offset(EARLY, LATE, 160 * TRANSFORM.a, 0))
    hits = project.search(on(EARLY, top=2)).hits
    assert {hit.tile.box for hit in hits} == set(THINGS[1:])
    assert all(hit.also[0].box == pytest.approx(hit.tile.box, abs=8) for hit in hits)
    assert len(sites_of(project, on(EARLY), 0.5)) == 3
    area = Scope(scenes=(LATE,), area=Patch.from_box(EARLY, THINGS[1]))
    assert project.search(on(EARLY, scope=area)).hits[0].tile == Tile(LATE, THINGS[1])


def test_a_mark_is_of_a_place_on_a_date(new_project, write_scene):
    early, late = (
        write_scene(EARLY, ground_with(*THINGS[:2])),
        write_scene(LATE, ground_with(*THINGS)),
    )
    project, (_, confirmed, new) = new_project(early, late), THINGS
    query = on(EARLY).marked("relevant", Tile(EARLY, confirmed)).marked("wrong", Tile(EARLY, new))
    first, second, third, *_ = project.search(query).hits
    assert (first.tile, first.also) == (Tile(EARLY, confirmed), (Tile(LATE, confirmed),))
    assert second.tile == Tile(LATE, new) and second.score > 2 * third.score
    later = project.search(replace(query, scope=Scope(scenes=(LATE,)), top=3)).hits
    assert {hit.tile.box for hit in later} == set(THINGS)


def test_an_export_has_a_places_note_whichever_scene_leads(new_project, write_scene, tmp_path):
    data = ground_with(*THINGS)
    project = new_project(write_scene(EARLY, data), write_scene(LATE, data))
    results = project.search(on(EARLY, top=1))
    project.work = project.work.with_note(results.hits[0].also[0], "Seen from the road")
    for name in ("hits.csv", "report.html"):
        assert "Seen from the road" in run(export(results, tmp_path / name))[0].read_text("utf-8")


def test_a_wrong_mark_holds_on_undated_overlaps_and_in_the_sites(new_project, write_scene):
    data = ground_with(*THINGS)
    project = new_project(write_scene("a", data), write_scene("b", data[:, :, 128:], at=(128, 0)))
    query = on("a", method=Method(feedback="none"), top=2)
    marked = query.marked("wrong", Tile("a", THINGS[1]))
    assert [len(sites_of(project, one, 0.8)) for one in (query, marked)] == [3, 2]
    assert [hit.score > 0.8 for hit in project.search(marked).hits] == [True, False]


def test_a_view_on_a_turned_scene_is_turned_too(new_project, write_scene, tint):
    data, turn = (
        ground_with(Box(64, 64, 256, 64), Box(384, 256, 256, 64)),
        Affine(0, -1, 768, 1, 0, 0),
    )
    turned = write_scene("turned", np.rot90(data, 1, (1, 2)).copy(), transform=TRANSFORM @ turn)
    project = new_project(write_scene("upright", data), turned, features=tint)
    hit = project.search(on("upright", (64, 64, 256, 64))).hits[0]
    assert (hit.tile.box, hit.also[0].box) == ((384, 256, 256, 64), (256, 128, 64, 256))


def test_a_finer_scene_shows_what_the_examples_own_does_not(new_project, write_scene):
    fine = ground_with(*THINGS[:2]).repeat(2, 1).repeat(2, 2)
    finer = write_scene("fine", fine, transform=TRANSFORM @ Affine.scale(0.5))
    hit = new_project(write_scene("own", ground_with(THINGS[0])), finer).search(on("own")).hits[0]
    assert hit.tile == Tile("fine", Box(*(2 * number for number in THINGS[1])))


def test_offsets_chain_through_a_third_scene(new_project, write_scene, tint):
    data = ground_with()[:, :128, :128]
    project = new_project(*(write_scene(name, data) for name in "abc"), features=tint)
    project.work = project.work.with_offset(Offset("a", "b", 900, 0)).with_offset(
        Offset("c", "a", 0, 7)
    )
    assert project.offset("b", "c") == Offset("b", "c", -900, -7)


def test_a_date_filter_names_the_scenes_that_have_no_date(new_project, write_scene, tint):
    data = ground_with(*THINGS)
    project = new_project(write_scene(LATE, data), write_scene("undated", data), features=tint)
    query = on(LATE, scope=Scope(since="2021-01-01"))
    assert "no known date: undated" in project.search(query).notes[0]
    project.change_scene("undated", date="2022-05-01")
    assert not project.search(query).notes
    with pytest.raises(RetrievalError, match="'1/2/2021' is not a date"):
        project.search(on(LATE, scope=Scope(since="1/2/2021")))


@pytest.fixture
def worked_on(new_project, write_scene, tint):
    project = new_project(write_scene("s", ground_with(*THINGS)), features=tint)
    query = on("s", THINGS[1], scope=Scope(area=Patch.from_box("s", (256, 0, 512, 768))))
    query = query.marked("relevant", Tile("s", THINGS[2])).marked("wrong", Tile("s", THINGS[0]))
    work = project.work.with_search("Stripes", query).with_note(Tile("s", THINGS[2]), "Seen")
    project.work = work.with_patches([TrainingPatch(Patch.from_box("s", THINGS[1]), "stripes")])
    return project


def test_work_follows_a_scene_that_is_clipped_and_resampled_and_put_back(worked_on, write_scene):
    project, before = worked_on, worked_on.work
    grid = TRANSFORM @ Affine.translation(192, 64) @ Affine.scale(2)
    write_scene("s", ground_with(*THINGS)[:, 64::2, 192::2], transform=grid)
    assert "1 now lie outside it" in " ".join(run(project.index()).notes)
    work = Project(project.path, read_only=True).work
    query = work.searches["Stripes"]
    assert query.patches[0].box == work.patches[0].patch.box == Box(128, 32, 64, 64)
    assert query.relevant == (Tile("s", Box(0, 192, 64, 64)),)
    assert query.scope.area.box == Box(32, -32, 256, 384)
    assert work.note_on(query.relevant[0]) == "Seen"
    assert project.search(query).hits[0].tile == query.relevant[0]
    write_scene("s", ground_with(*THINGS))
    run(project.index())
    assert replace(project.work, moved_to={}) == before


def test_work_moves_once_if_indexing_ended_before_the_scene_was_saved(worked_on, write_scene):
    manifest = (worked_on.path / "project.json").read_bytes()
    write_scene("s", ground_with(*THINGS)[:, :, 64:], at=(64, 0))
    run(worked_on.index())
    worked_on.close()
    (worked_on.path / "project.json").write_bytes(manifest)
    with Project(worked_on.path) as project:
        run(project.index())
        assert project.work.patches[0].patch.box.col == THINGS[1].col - 64


def test_work_follows_again_after_the_scene_was_removed_and_added(worked_on, write_scene):
    project, data = worked_on, ground_with(*THINGS)
    for _ in range(2):
        write_scene("s", data[:, :, 64:], at=(64, 0))
        run(project.index())
        assert project.work.patches[0].patch.box.col == THINGS[1].col - 64
        project.remove_scene("s")
        project.add(write_scene("s", data))
        project.work = project.work.with_patches(
            [TrainingPatch(Patch.from_box("s", THINGS[1]), "x")]
        )


def test_an_example_that_is_clipped_off_leaves_the_others_to_search(worked_on):
    query = Query(
        patches=(Patch.from_box("s", (-300, 0, 128, 128)), Patch.from_box("s", THINGS[1]))
    )
    results = worked_on.search(query)
    assert results.hits and "That example is not used" in results.notes[0]


def test_work_stays_on_its_pixels_when_only_the_position_is_corrected(worked_on):
    before = worked_on.work
    worked_on.work = before.with_offset(Offset("s", "other", 450, 0))  # It made up for the error.
    with rasterio.open(worked_on.scene("s").path, "r+") as file:
        file.transform = TRANSFORM @ Affine.translation(300, 0)
    run(worked_on.index())
    assert worked_on.work == before


def test_work_that_cant_follow_is_kept_and_reported(worked_on):
    before = worked_on.work
    Image.fromarray(ground_with()[:, 100:].transpose(1, 2, 0)).save(worked_on.scene("s").path)
    assert "Check the 4 shapes" in " ".join(run(worked_on.index()).notes)
    assert worked_on.work == before


@pytest.fixture
def two_scales(write_scene, pixels):
    """One picture, as a fine scene and as one three times coarser."""
    fine = pixels["optical"][:, :1728, :1728]
    coarse = fine.reshape(3, 576, 3, 576, 3).mean((2, 4)).round().astype(np.uint8)
    return write_scene("fine", fine), write_scene(
        "coarse", coarse, transform=TRANSFORM @ Affine.scale(3)
    )


def test_coarse_finds_fine_and_fine_finds_coarse(new_project, two_scales):
    project = new_project(*two_scales, features=None)
    for box in Box(64, 64, 384, 384).split(128, 128):
        tiles = Tile("coarse", box), Tile("fine", Box(*(3 * number for number in box)))
        for asked, twin in (tiles, tiles[::-1]):
            query = Query(patches=(asked.patch,), scope=Scope(scenes=(twin.scene,)), top=1, look=0)
            (hit,) = project.search(query).hits
            assert hit.tile == twin and hit.score > 0.8


def test_a_search_answers_at_once_and_then_at_a_coarse_images_scale(
    new_project, write_scene, two_scales
):
    project = new_project(two_scales[0])
    with rasterio.open(two_scales[1]) as file:
        grid = file.transform @ Affine.translation(192, 320)
        image = write_scene("crop", file.read()[:, 320:448, 192:320], transform=grid)
    query, steps = Query(image=str(image), top=1), []
    assert Project(project.path, read_only=True).search(query).improvable
    results = run(project.searching(query), steps.append)
    (first,) = (step.interim for step in steps if step.interim)
    assert "matched less well" in first.notes[0] and not results.notes
    assert results.hits[0].tile.box == pytest.approx((576, 960, 384, 384), abs=8)
    assert not Project(project.path, read_only=True).search(query).improvable


@pytest.mark.parametrize("located", [True, False])
def test_a_deep_image_is_scaled_as_its_own_kind(new_project, write_scene, pixels, tint, located):
    dim, bright = (
        pixels["optical"][:, :640, start : start + 640].astype(np.uint16) * gain
        for start, gain in ((0, 4), (700, 60))
    )
    paths = write_scene("dim", dim), write_scene("bright", bright, at=(5000, 0))
    place = {} if located else {"crs": None, "transform": None}
    image = write_scene("crop", bright[:, 256:384, 128:256], at=(5128, 256), **place)
    hit = new_project(*paths, features=tint).search(Query(image=str(image))).hits[0]
    assert hit.tile == Tile("bright", Box(128, 256, 128, 128)) and hit.score > 0.95


def test_a_chip_that_is_added_is_the_only_one_read(
    new_project, chip_folders, tmp_path, tint, monkeypatch
):
    folder = shutil.copytree(chip_folders / "optical", tmp_path / "chips")
    project, read, filled = new_project(folder, features=tint), [], tiler.filled
    shutil.copy(folder / "suburb/03.png", folder / "forest/new.png")
    with monkeypatch.context() as patch:
        patch.setattr(tiler, "filled", lambda pixels: read.append(1) or filled(pixels))
        run(project.index())
    assert len(read) == 1
    afresh = new_project(folder, features=tint, name="afresh")
    query = Query(image=str(folder / "forest/new.png"))
    found = [{hit.file: hit.score for hit in p.search(query).hits} for p in (project, afresh)]
    assert len(found[0]) == 65 and found[0] == pytest.approx(found[1], abs=1e-3)
