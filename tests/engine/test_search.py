"""The main job, on the simulated sample, whose land cover is known."""

import json
from itertools import combinations

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from rsretrieval_gui.api import (
    Box,
    Method,
    Patch,
    Project,
    Query,
    RetrievalError,
    Scope,
    Tile,
    Tiling,
    fwm_map,
    match_maps,
    run,
    score_layers,
)
from rsretrieval_gui.engine.index import tiler

OPTICAL, SAR = "simulated_optical", "simulated_sar"


def boxes(results):
    return [hit.tile.box for hit in results.hits]


def drawn(scene, box, **rest):
    return Query(patches=(Patch.from_box(scene, box),), **rest)


@pytest.mark.parametrize("modality", ["optical", "sar"])
@pytest.mark.parametrize("name", ["water", "forest", "suburb", "industry"])
@pytest.mark.parametrize("project", ["gabor_project", "default_project"])
def test_a_patch_finds_its_class(request, project, query_for, precision, name, modality):
    results = request.getfixturevalue(project).search(query_for(name, modality))
    assert len(results.hits) == 8
    assert precision(results, name) >= 7 / 8


@pytest.mark.parametrize("size", [(20, 20), (64, 64), (128, 128), (320, 96), (600, 600)])
def test_hits_have_the_drawn_size_and_overlap_neither_each_other_nor_the_query(gabor_project, size):
    box = Box(701, 1203, *size)
    results = gabor_project.search(drawn(OPTICAL, box, scope=Scope(scenes=(OPTICAL,))))
    scores = [hit.score for hit in results.hits]
    assert len(scores) > 1 and scores == sorted(scores, reverse=True)
    assert np.abs(np.array(boxes(results))[:, 2:] - size).max() <= 16
    assert not any(a.intersection(b) for a, b in combinations([box, *boxes(results)], 2))


def test_whole_tiles_are_the_projects_own(gabor_project, query_for):
    results = gabor_project.search(query_for("suburb", side=64, method=Method(whole_tiles=True)))
    assert {(box.col % 64, box.row % 64, *box[2:]) for box in boxes(results)} == {(0, 0, 128, 128)}


def test_a_tile_that_is_mostly_no_data_is_never_a_hit(new_project, write_scene, pixels):
    rows, cols = np.mgrid[:640, :640]
    valid = rows + cols > 600
    project = new_project(
        write_scene("collar", pixels["optical"][:, :640, :640].clip(1) * valid, nodata=0)
    )
    results = project.search(drawn("collar", (250, 250, 128, 128), top=500))
    shares = [valid[box.within(Box(0, 0, 640, 640))].mean() for box in boxes(results)]
    assert len(shares) > 3 and min(shares) > 0.5
    with pytest.raises(RetrievalError, match="holds no data"):
        project.search(drawn("collar", (0, 0, 128, 128)))


def test_marks_improve_a_poor_search(gabor_project, simulated, query_for):
    def right(hit):
        return simulated.class_at(hit.tile.box) == "field"

    query = query_for("field", "sar", top=10)
    before = hits = gabor_project.search(query).hits
    for _ in range(3):
        for hit in hits:
            query = query.marked("relevant" if right(hit) else "wrong", hit.tile)
        results = gabor_project.search(replace(query, top=10 + len(query.relevant)))
        hits = results.hits[len(query.relevant) :]
    assert sum(map(right, hits)) > sum(map(right, before))
    assert {hit.tile for hit in results.hits[: len(query.relevant)]} == set(query.relevant)
    marked = [tile.box for tile in query.relevant + query.wrong]
    assert not any(hit.tile.box.intersection(box) for hit in hits for box in marked)


def test_ids_outlive_another_tile_size_and_other_features(gabor_project, copy_of, query_for, tint):
    project, query = copy_of(gabor_project), query_for("industry")
    project.remove_scene(SAR)
    good, bad = (Tile.from_id(hit.tile.id) for hit in project.search(query).hits[:2])
    project.configure(tint, Tiling(200, 50))
    run(project.index())
    first, *rest = project.search(query.marked("relevant", good).marked("wrong", bad)).hits
    assert (first.tile, first.mark) == (good, "relevant")
    assert rest and not any(hit.tile.box.intersection(bad.box) for hit in rest)


def test_a_polygon_sees_only_what_it_holds(default_project, simulated, precision):
    forest, industry = (simulated.examples(name, 128)[0] for name in ("forest", "industry"))
    col, row = forest.corners[0]
    # A square of forest with a hair-thin spike, so that the bounding box is mostly other things.
    outline = (*forest.corners, (col, row + 1), (industry.col, row + 1), (industry.col, row))
    query = Query(
        patches=(Patch(OPTICAL, outline),),
        scope=Scope(scenes=(OPTICAL,)),
        method=Method(whole_tiles=True),
        top=6,
    )
    assert precision(default_project.search(query), "forest") == 1


def test_several_patches_make_one_query(default_project, simulated, query_for, precision):
    own = simulated.examples("suburb", 128)[:3]
    patches = tuple(Patch.from_box(OPTICAL, box) for box in own)
    results = default_project.search(replace(query_for("suburb"), patches=patches))
    assert precision(results, "suburb") >= 7 / 8
    assert not any(hit.intersection(box) for hit in boxes(results) for box in own)


@pytest.mark.parametrize("turn", [0, 90, 180, 37])
def test_an_image_finds_its_like_however_it_is_turned(
    default_project, simulated, pixels, precision, tmp_path, turn
):
    box = simulated.examples("industry", 128)[0]
    picture = Image.fromarray(pixels["optical"].transpose(1, 2, 0))
    picture = picture.rotate(turn, Image.Resampling.BICUBIC, center=box.centre)
    picture.crop((box.col, box.row, box.right, box.bottom)).save(path := tmp_path / "example.png")
    results = default_project.search(Query(image=str(path), scope=Scope(scenes=(OPTICAL,)), top=8))
    assert precision(results, "industry") >= 7 / 8


def test_an_area_holds_the_hits_of_every_scene(gabor_project, query_for):
    area = Patch(OPTICAL, ((0, 0), (1500, 0), (0, 1500)))
    results = gabor_project.search(query_for("suburb", top=200, scope=Scope(area=area)))
    in_sar = gabor_project.search(replace(results.query, scope=Scope(scenes=(SAR,), area=area)))
    assert {hit.tile.scene for hit in results.hits + in_sar.hits} == {OPTICAL, SAR}
    assert max(sum(box.centre) for box in boxes(results) + boxes(in_sar)) <= 1500


def test_one_place_on_several_dates_is_one_hit_and_dates_filter(new_project, write_scene, pixels):
    ground = pixels["optical"][:, 400:1040, 200:840]
    days = "site_2020-03-01", "site_2021-03-01"
    project = new_project(write_scene(days[0], ground), write_scene(days[1], ground + 1))
    query = drawn(days[0], (128, 128, 128, 128), top=6)
    hits = project.search(query).hits
    assert all({hit.tile.scene, *(t.scene for t in hit.also)} == set(days) for hit in hits)
    places = [query.patches[0].box, *(hit.tile.box for hit in hits)]
    assert not any(a.intersection(b) for a, b in combinations(places, 2))

    def searched(**scope):
        return {hit.tile.scene for hit in project.search(replace(query, scope=Scope(**scope))).hits}

    assert searched(since="2021-03-01") == {days[1]}
    assert searched(until="2020-03-01") == {days[0]}
    assert searched(modalities=("sar",)) == searched(since="2022-01-01") == set()


def test_a_saved_search_runs_on_a_scene_added_later(new_project, write_scene, pixels, simulated):
    project = new_project(write_scene("north", pixels["optical"][:, :900, :900]))
    query = drawn("north", simulated.examples("industry", 128)[2], top=12)
    query = query.marked("wrong", Tile("north", simulated.examples("water", 128)[0]))
    project.work = project.work.with_search("Sheds", query)
    project.add(write_scene("south", pixels["optical"][:, 1100:, :900], at=(0, 1100)))
    run(project.index())
    saved = Project(project.path, read_only=True)
    hits = saved.search(saved.work.searches["Sheds"]).hits
    best = next(hit.tile.box for hit in hits if hit.tile.scene == "south")
    assert simulated.class_at(best._replace(row=best.row + 1100)) == "industry"


def test_a_folder_of_chips_is_searched_chip_by_chip(new_project, chip_folders):
    project = new_project(chip_folders / "optical")
    example = chip_folders / "optical/forest/03.png"
    hits = project.search(Query(image=str(example), top=100)).hits
    assert len({hit.file for hit in hits}) == len(hits) == 64
    assert str(example) in [hit.file for hit in hits[:16]]
    assert sum("forest" in hit.file[-14:] for hit in hits[:10]) >= 9
    again = project.search(Query(patches=(hits[0].tile.patch,), top=100))
    assert {hit.file for hit in again.hits} == {hit.file for hit in hits[1:]}


def test_a_search_during_indexing_covers_what_is_done(new_project, write_scene, pixels, tint):
    project = new_project(features=tint)
    project.add(write_scene("scene", pixels["optical"][:, :512, :512]))
    query, steps = drawn("scene", (400, 400, 96, 96)), project.index()
    assert not project.search(query).hits
    while project.current_index["scene"].shards.share_done < 0.5:
        next(steps)
    early = project.search(query)
    assert early.hits and "Not fully indexed" in early.notes[-1]
    assert all(box.centre[1] < 256 for box in boxes(early))
    run(steps)
    assert project.search(query).searched > early.searched
    assert not project.search(query).notes


MARKED = [Box(64, 64, 128, 128), Box(448, 128, 128, 128), Box(192, 448, 128, 128)]


def finds_the_marked_squares(project):
    hits = project.search(drawn("scene", MARKED[0], top=2)).hits
    return all(any(hit.tile.box.intersection(box) for hit in hits) for box in MARKED[1:])


def test_infrared_reaches_the_features_and_only_its_scene_is_indexed_again(
    new_project, write_scene, pixels
):
    bands = np.random.default_rng(0).normal(600, 30, (4, 640, 640))
    for box in MARKED:
        bands[3, box.row : box.bottom : 6, box.col : box.right] += 500
    other = write_scene("other", pixels["sar"][:, :200, :200], at=(9000, 0))
    project = new_project(write_scene("scene", bands.astype(np.uint16)), other)
    assert not finds_the_marked_squares(project)
    before = {path: path.stat().st_mtime_ns for path in project.path.rglob("*.h5")}
    project.change_scene("scene", rgb_bands=(4, 3, 2))
    assert (
        project.current_index["scene"].shards.missing
        and not project.current_index["other"].shards.missing
    )
    run(project.index())
    assert finds_the_marked_squares(project)
    kept = [path for path in before if path.exists() and path.stat().st_mtime_ns == before[path]]
    assert kept == list(project.current_index["other"].shards.paths.values())


def test_a_second_polarisation_reaches_the_features(new_project, write_scene):
    power = np.random.default_rng(0).gamma(4, 1 / 4, (2, 640, 640)) * [[[0.1]], [[0.02]]]
    for box in MARKED:
        power[1, box.row : box.bottom, box.col : box.right] *= 1 + 5 * (np.arange(128) % 12 < 6)
    project = new_project(write_scene("scene", power.astype(np.float32)))
    assert project.scene("scene").modality == "sar"
    assert finds_the_marked_squares(project)


@pytest.mark.parametrize("shape", [(50, 70), (5, 5), (3, 120)])
def test_a_scene_smaller_than_a_tile_is_one_tile(new_project, write_scene, pixels, shape):
    path = write_scene("small", pixels["optical"][:, : shape[0], : shape[1]])
    project = new_project(path)
    assert run(project.index()).tiles == 1
    results = project.search(Query(image=str(path), method=Method(whole_tiles=True)))
    assert boxes(results) == [Box(0, 0, *shape[::-1])]
    results = project.search(drawn("small", (0, 0, 128, 128)))
    assert not results.hits and "overlaps the example" in results.notes[-1]


def test_every_format_indexes_and_can_be_searched(
    shared_data, new_project, subtests, tint, monkeypatch
):
    monkeypatch.setattr("faults.tint.Tint.block", 32)
    for case in json.loads((shared_data / "formats/cases.json").read_text("utf-8")):
        with subtests.test(case["name"]):
            path = shared_data / "formats" / case["open"]
            project = new_project(path, name=case["name"], features=tint)
            (scene,) = project.scenes.values()
            results = project.search(Query(image=str(path), method=Method(whole_tiles=True)))
            if max(scene.width, scene.height) < 128 and case["valid_fraction"] < 0.5:
                assert "mostly empty" in results.notes[0]
                continue
            hit = results.hits[0]
            json.dumps(hit.to_json(), allow_nan=False)
            assert hit.tile.box.intersection(scene.box) == hit.tile.box
            assert (hit.lonlat is None) == (case["center_lonlat"] is None)
            others = project.search(Query(patches=(hit.tile.patch,))).hits
            assert all(np.isfinite(other.score) and other.tile != hit.tile for other in others)


def test_how_a_scene_is_cut_into_shards_changes_no_hit(
    new_project, write_scene, pixels, tint, monkeypatch
):
    path, query = write_scene("s", pixels["optical"][:, :500, :600]), drawn("s", (70, 90, 99, 77))
    expected = new_project(path, features=tint, name="rows").search(query)
    monkeypatch.setattr(tiler, "STRIP_BLOCKS", 5)
    found = new_project(path, features=tint, name="squares").search(query)
    assert set(boxes(found)[:5]) == set(boxes(expected)[:5])
    scores = [hit.score for hit in expected.hits[:5]]
    assert [hit.score for hit in found.hits[:5]] == pytest.approx(scores, abs=1e-3)


def test_the_default_index_is_small(default_project):
    size = sum(path.stat().st_size for path in default_project.path.rglob("*.h5"))
    assert size / (2 * 2048**2) <= 0.75


@pytest.mark.parametrize("target", ["optical", "sar"])
def test_heatmaps_light_up_the_class(default_project, simulated, query_for, target):
    results = default_project.search(query_for("industry", target=target, look=0))
    tile = Tile(f"simulated_{target}", Box(0, 1024, 1024, 1024))
    for surface in (*run(score_layers(results)), match_maps(results, [tile])[tile]):
        rows, cols = surface.values.shape
        cells = surface.box.split(surface.box.width // cols, surface.box.height // rows)
        right = np.array([simulated.class_at(cell) == "industry" for cell in cells])
        values = surface.values.ravel()
        assert np.nanmedian(values[right]) > np.nanpercentile(values[~right], 85)


def test_fwm_needs_a_network(default_project, gabor_project, query_for):
    tile = Tile(OPTICAL, Box(256, 1280, 128, 128))
    surface = fwm_map(default_project.search(query_for("industry")), tile)
    assert (surface.box, surface.values.min(), surface.values.max()) == (tile.box, 0, 1)
    with pytest.raises(RetrievalError, match="needs a network"):
        fwm_map(gabor_project.search(query_for("industry")), tile)
