"""The objects protocol, on small pictures of bright discs."""

import dataclasses
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageDraw

from rsretrieval_gui.api import Box, Hit, Project, Query, Tile, Trial, evaluate, run
from rsretrieval_gui.engine.learning.evaluation.object_labels import read_objects, scenes_in
from rsretrieval_gui.imagery.ground import Ground

HEADER = "image,class,col,row,width,height"
PICTURES = 16
"""Enough for their folder to be opened as a sheet of chips."""
DISC, SPECK = Box(32, 48, 32, 32), Box(100, 8, 10, 10)
ROWS = [f"{number:02}.png,disc,{box}" for number in range(PICTURES) for box in (DISC, SPECK)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("discs"), np.random.default_rng(0)
    (folder / "images").mkdir()
    for number in range(PICTURES):
        picture = Image.fromarray(
            rng.integers(0, 30, (128, 128, 3), np.uint8) + np.uint8([40, 70, 30])
        )
        for box in (DISC, SPECK):
            ImageDraw.Draw(picture).ellipse((box.col, box.row, box.right, box.bottom), "white")
        picture.save(folder / "images" / f"{number:02}.png")
    (folder / "objects.csv").write_text("\n".join([HEADER, *ROWS]))
    return folder


@pytest.fixture(scope="module")
def ground(folder):
    return Ground(scenes_in(folder))


def test_the_command_reports_each_figure_beside_its_control(cli, folder, tmp_path):
    few = shutil.copytree(
        folder / "images", tmp_path / "few", ignore=lambda _, names: sorted(names)[3:]
    )
    (table := tmp_path / "few.csv").write_text("\n".join([HEADER, *ROWS[:6]]))
    arguments = "evaluate", few, "--objects", table, "--features", "gabor"
    report = cli(*arguments, "--plot", tmp_path / "curves.png")
    assert (report["scenes"], report["queries"], report["per_class"]["disc"]["wanted"]) == (3, 3, 2)
    assert report["map"] > 0.8 and report["map_marked"] > 0.8 and report["iou"] > 0.3
    assert 0 < report["controls"]["chance"]["match_peak"] < 1 and report["fwm_peak"] is None
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    starts = {line.partition(" ")[0] for line in cli.text(*arguments).splitlines()}
    assert {"map", "map_marked", "f1", "iou", "control:", "disc"} <= starts


def test_the_figures_of_a_known_ranking(folder, monkeypatch, tint):
    """Each picture gives a hit on its speck, a wrong one, and then one on its disc."""
    asked, real, boxes = [], Project.search, (SPECK, Box(80, 80, 32, 32), DISC._replace(height=24))

    def search(project, query):
        asked.append(query)
        others = sorted(project.scenes.keys() - {query.patches[0].scene})
        tiles = [query.patches[0], *(Tile(name, box) for name in others for box in boxes)]
        tiles[0] = Tile(tiles[0].scene, tiles[0].box)
        hits = [Hit(t, 0.1, None, query.mark_of(t)) for t in tiles if t not in query.wrong]
        return dataclasses.replace(real(project, Query(patches=query.patches)), hits=tuple(hits))

    monkeypatch.setattr(Project, "search", search)
    (report,) = run(evaluate(folder, [Trial(features=tint, objects=folder / "objects.csv")]))
    expected = {"map": 0.5, "precision_at_10": 0.5, "map_marked": 1, "map_control": 1, "iou": 0.75}
    expected |= {"f1": 1, "count_error": 0, "scenes": PICTURES, "queries": 4}
    assert {key: report[key] for key in expected} == pytest.approx(expected)
    assert asked[0] == Query(patches=asked[0].patches, top=1000)
    assert [(len(q.relevant), len(q.wrong)) for q in asked] == [(n, n) for n in (0, 5, 10, 15)] * 4
    assert {tile.box for tile in (*asked[-1].relevant, *asked[-1].wrong)} == set(boxes[1:])


def test_each_image_is_a_scene_from_either_folder(folder, ground):
    assert len(ground) == PICTURES and not any(scene.chips for scene in ground.values())
    assert scenes_in(folder / "images") == list(ground.values())


def test_adjoining_images_stay_apart_and_one_place_is_one_object(write_scene, tmp_path):
    data = np.random.default_rng(0).integers(1, 255, (3, 300, 300), np.uint8)
    paths = [write_scene(f"tile_{n}", data, at=(300 * n, 0)) for n in range(2)]
    write_scene("again", data[:, :200], at=(100, 0))
    rows = "tile_0,a,150,10,20,20", "again,a,51,10,20,20", "tile_1,a,150,10,20,20"
    (table := tmp_path / "objects.csv").write_text("\n".join([HEADER, *rows]))
    things = read_objects(table, Ground(scenes_in(paths[0].parent)))["a"]
    assert [[view.scene for view in thing] for thing in things] == [["again", "tile_0"], ["tile_1"]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_as_a_spreadsheet_saves_it(ground, tmp_path, encoding):
    lines = (
        "Our labels",
        "Class;Image;Col;Row;Width;Height;Note",
        "",
        "disc;images\\01.PNG;-2;3,2;22;20;",
    )
    (table := tmp_path / "saved.csv").write_text("\r\n".join(lines), encoding)
    assert read_objects(table, ground) == {"disc": [(Tile("01", Box(0, 3, 20, 20)),)]}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([HEADER, "99.png,disc,1,1,20,20"], "row 2 names the image '99.png'"),
        (["image,class,col,row,width", "00.png,disc,1,1,20"], "no column named 'height'"),
        (["00.png,disc,1,1,20,20"], "needs the columns image, class"),
        (
            [HEADER, ROWS[0], "01.png,disc,1,1,wide,20"],
            "the width in row 3, 'wide', is not a number",
        ),
        ([HEADER, "01.png,disc,1,nan,20,20"], "the row in row 2, 'nan', is not a number"),
        ([HEADER, "01.png,disc,500,1,20,20"], "outside 01.png"),
        ([HEADER, "01.png,,1,1,20,20"], "row 2 has no class"),
        ([HEADER, *ROWS, "01.png,ship,1,1,20,20"], "only one 'ship'"),
        ([HEADER, "01.png,d\xe9p\xf4t,1,1,20,20"], "UTF-8"),
        ([HEADER], "no rows"),
    ],
)
def test_a_mistake_in_the_table_is_named(cli, folder, tmp_path, lines, cause):
    (table := tmp_path / "labels.csv").write_text("\n".join(lines), "latin-1")
    message = cli.fails("evaluate", folder, "--objects", table, "--features", "gabor")
    assert cause in message and "labels.csv" in message


def test_other_mistakes_are_named(cli, folder, tmp_path):
    fails = partial(cli.fails, "evaluate", "--features", "gabor", "--objects")
    table = folder / "objects.csv"
    assert "absent.csv" in fails(tmp_path / "absent.csv", folder)
    assert "holds no images" in fails(table, tmp_path)
    assert "not a folder" in fails(table, table)
    assert "leave out" in fails(table, folder, "--codes", "centres")
    (tmp_path / "broken.png").write_text("no picture")
    assert "broken.png" in fails(table, tmp_path)
