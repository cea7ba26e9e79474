import os
import shutil

import msgspec
import numpy as np
import pytest
from PIL import Image
from rasterio import Affine

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.imagery import Reader, Scene, check_source, describe, discover, stamps


@pytest.fixture
def chips(tmp_path):
    """Twenty flat grey chips in two classes, in every 8-bit form, with junk among them."""
    forms = [("RGB", "jpg"), ("L", "png"), ("RGBA", "png"), ("P", "png"), ("RGB", "TIF")]
    for index in range(20):
        mode, suffix = forms[index % 5]
        path = tmp_path / "chips" / "ab"[index // 10] / f"{index:02}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        size = (32, 32) if index % 3 else (50, 20)
        Image.new("L", size, 10 * index + 10).convert(mode).save(path)
    for junk in (".DS_Store", "a/._00.jpg", "b/Thumbs.db", "labels.csv"):
        (tmp_path / "chips" / junk).write_text("junk")
    return tmp_path / "chips"


def test_a_folder_of_chips_is_one_contact_sheet(chips):
    (scene,), skipped = discover([chips])
    assert (scene, skipped) == (describe(chips), [])
    assert msgspec.json.decode(msgspec.json.encode(scene), type=Scene) == scene
    assert (scene.chips.files[0], scene.chips.size, scene.width) == ("a/00.jpg", 32, 160)
    with Reader(scene) as reader:
        sheet = reader.read(scene.box.padded(8)).rgb[:, 8:-8, 8:-8]
        small = reader.read(scene.box, (4, 5)).rgb
        for index in range(20):
            box = scene.chips.box(index)
            assert scene.chips.at(*box.centre) == index
            assert (sheet[:, box.row : box.bottom, box.col : box.right] == 10 * index + 10).all()
            assert (reader.read_chip(index, 48).rgb == np.full((3, 48, 48), 10 * index + 10)).all()
    assert small[0].ravel().tolist() == list(range(10, 210, 10))
    assert [scene.chips.at(*point) for point in ((-1, 40), (160, 0), (0, 128))] == [None] * 3


def test_a_few_large_images_in_classes_are_chips(tmp_path):
    for index in range(6):
        (tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        Image.new("RGB", (600, 600)).save(tmp_path / "ab"[index % 2] / f"{index}.jpg")
    assert describe(tmp_path).chips.size == 600


def test_a_scene_among_chips_stays_a_scene(chips, save):
    save("chips/whole.tif", np.ones((1, 8, 3000), np.uint8))
    sheet, whole = discover([chips])[0]
    assert (len(sheet.chips.files), whole.name) == (20, "whole")
    assert describe(chips) == sheet


@pytest.mark.parametrize("name", ["a/00.jpg", "a/01.png", "a/04.TIF"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_an_unreadable_chip_is_named_or_blank(chips, photo, name, kept):
    Image.fromarray(photo[0]).save(chips / name)
    content = (chips / name).read_bytes()
    (chips / name).write_bytes(content[: int(len(content) * kept)])
    scene = describe(chips)
    index = scene.chips.files.index(name)
    with Reader(scene) as reader:
        assert reader.read(scene.box).valid.mean() == 19 / 20
        with pytest.raises(RetrievalError, match=name[2:]):
            reader.read_chip(index, 32)


@pytest.mark.parametrize(
    ("suffix", "bands", "dtype"), [("tif", 4, "u2"), ("tif", 1, "f4"), ("png", 3, "u2")]
)
def test_deep_chips_share_one_scaling(save, tmp_path, suffix, bands, dtype):
    driver = "PNG" if suffix == "png" else "GTiff"
    for index in range(6):
        data = np.full((bands, 16, 16), 300 + 30 * index, dtype)
        save(f"c/{index}.{suffix}", data, driver=driver)
    with Reader(describe(tmp_path / "c")) as reader:
        levels = [int(reader.read_chip(index, 8).rgb[0, 0, 0]) for index in range(6)]
    assert (np.diff(levels) > 15).all()


def test_a_point_on_the_sheet_has_its_chips_position(save, tmp_path):
    for index, side in enumerate((20, 20, 40)):
        grid = Affine(0.1 / side, 0, index, 0, -0.1 / side, 50)
        save(f"c/{index}.tif", np.ones((3, side, side), np.uint8), crs="EPSG:4326", transform=grid)
    scene = describe(tmp_path / "c")
    assert scene.lonlat(scene.chips.box(2).centre) == pytest.approx((2.05, 49.95))
    assert scene.chip_georef(1).transform[2] == 1
    assert scene.lonlat((30, 30)) is scene.center_lonlat is None


def test_a_folder_may_move_but_not_change(chips, tmp_path):
    scene = describe(chips)
    moved = msgspec.structs.replace(scene, path=str(shutil.move(chips, tmp_path / "moved")))
    assert (check_source(scene), check_source(moved)) == ("missing", "ok")
    shutil.copy(tmp_path / "moved/a/00.jpg", tmp_path / "moved/a/new.jpg")
    assert check_source(moved) == "changed"


@pytest.fixture
def bitmaps(tmp_path, monkeypatch):
    """Chips of one size, of which only the first and the last are hashed."""
    monkeypatch.setattr(stamps, "HASHED_FILES", 2)
    (tmp_path / "bitmaps").mkdir()
    for index in range(16):
        Image.new("L", (32, 32), index).save(tmp_path / "bitmaps" / f"{index:02}.bmp")
    return tmp_path / "bitmaps"


def test_an_edit_to_a_chip_that_is_not_hashed_is_a_change(bitmaps, new_project, tint):
    project = new_project(bitmaps, features=tint)
    fingerprints = {project.scene("bitmaps").fingerprint}
    for level in (100, 200):
        Image.new("L", (32, 32), level).save(bitmaps / "07.bmp")
        assert "indexed again" in run(project.index()).notes[0]
        fingerprints.add(project.scene("bitmaps").fingerprint)
    assert len(fingerprints) == 3
    os.utime(bitmaps / "00.bmp", (1e9, 1e9))
    assert not run(project.index()).notes


def test_a_copy_of_chips_keeps_its_index_and_is_then_watched(bitmaps, new_project, tint, tmp_path):
    project = new_project(bitmaps, features=tint)
    fingerprint = project.scene("bitmaps").fingerprint
    copy = shutil.copytree(bitmaps, tmp_path / "copy", copy_function=shutil.copyfile)
    project.relocate("bitmaps", copy)
    assert not run(project.index()).notes
    assert project.scene("bitmaps").fingerprint == fingerprint
    Image.new("L", (32, 32), 100).save(copy / "07.bmp")
    assert check_source(project.scene("bitmaps")) == "changed"
