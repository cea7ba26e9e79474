"""Folders of many images: adjacent tiles are one scene, frames are each one, chips are a sheet."""

import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image
from rasterio import Affine

from rsretrieval_gui.api import Box, Patch, TrainingPatch, run
from rsretrieval_gui.imagery import Reader, describe, discover


def picture(scene):
    with Reader(scene) as reader:
        return reader.read(scene.box)


@pytest.fixture
def cut(save):
    """Saves the squares of an image at these (row, column) places, each where it belongs."""

    def cut(image, places, form="in/t_{}_{}.tif", side=32, step=32, metres=2):
        return [
            save(
                form.format(row, col),
                image[:, row * step : row * step + side, col * step : col * step + side],
                transform=Affine(metres, 0, 500_000, 0, -metres, 5e6)
                * Affine.translation(col * step, row * step),
            )
            for row, col in places
        ]

    return cut


def speckled(ground, looks=2, seed=0):
    gain = np.random.default_rng(seed).gamma(looks, 1 / looks, ground.shape)
    return np.clip(150 * np.sqrt(ground * gain), 1, 255).astype("uint8")


@pytest.mark.parametrize(("rows", "cols", "side", "step"), [(1, 2, 32, 32), (5, 7, 32, 16)])
def test_adjacent_tiles_are_the_image_they_were_cut_from(cut, save, photo, rows, cols, side, step):
    files = cut(photo, np.ndindex(rows, cols), side=side, step=step)
    image = photo[:, : (rows - 1) * step + side, : (cols - 1) * step + side]
    whole = describe(save("whole.tif", image))
    for scene in (*discover(files)[0], *discover([files[0].parent])[0], describe(files[0].parent)):
        assert (scene.name, scene.box, scene.georef) == ("in", whole.box, whole.georef)
        assert (picture(scene).rgb == image).all()
    with Reader(scene) as tiles, Reader(whole) as one:
        assert (tiles.read(Box(20, 3, 30, 20)).rgb == one.read(Box(20, 3, 30, 20)).rgb).all()
        shape = scene.height // 4, scene.width // 4
        assert (tiles.sketch(scene.box, shape).rgb == one.sketch(scene.box, shape).rgb).all()


def test_a_gap_among_tiles_is_missing(cut, photo):
    (scene,), _ = discover(cut(photo, [(0, 1), (1, 0), (1, 1)]))
    assert (scene.valid_fraction, scene.georef.transform[2]) == (0.75, 500_000)
    assert not picture(scene).valid[:32, :32].any()


@pytest.mark.parametrize(
    ("form", "metres", "bands"),
    [
        ("in/2021-03-04_{}_{}.tif", 2, 3),
        ("in/u_{}_{}.tif", 2, 3),
        ("in/later/t_{}_{}.tif", 2, 3),
        ("in/t4_{}_{}.tif", 4, 3),
        ("in/sar_{}_{}.tif", 2, 1),
    ],
)
def test_two_coverages_of_one_ground_stay_apart(cut, photo, tmp_path, form, metres, bands):
    cut(photo, np.ndindex(3, 4))
    cut(255 - photo[:bands], np.ndindex(3, 4), form, metres=metres)
    sums = sorted(picture(scene).rgb[0].sum() for scene in discover([tmp_path / "in"])[0])
    assert sums == sorted([photo[0].sum(), (255 - photo[0]).sum()])


def test_unnamed_sar_tiles_do_not_join_grey_optical_ones(cut, ground, tmp_path):
    field = ground(1, 256, 256)
    cut((field * 255).astype("uint8"), [(0, 0), (0, 1)], side=128, step=128)
    cut(speckled(field), [(1, 0), (1, 1)], side=128, step=128)
    scenes = discover([tmp_path / "in"])[0]
    assert [(scene.kind, len(scene.tiles)) for scene in scenes] == [("optical", 2), ("sar", 2)]


def test_a_few_strays_do_not_make_chips_of_tiles(cut, photo, tmp_path):
    cut(photo, np.ndindex(3, 4))
    cut(photo[:1], [(0, 0), (0, 2), (1, 1), (2, 0), (2, 2)], "in/sar_{}_{}.tif")
    scenes = discover([tmp_path / "in"])[0]
    assert [(scene.kind, len(scene.tiles)) for scene in scenes] == [("sar", 0)] * 5 + [
        ("optical", 12)
    ]


def test_subfolders_of_the_same_ground_are_no_classes(cut, photo, tmp_path):
    for name in ("before", "after"):
        cut(photo, np.ndindex(3, 4), f"in/{name}/t_{{}}_{{}}.tif")
    assert [scene.name for scene in discover([tmp_path / "in"])[0]] == ["after", "before"]


def test_hundreds_of_tiles_in_any_order(cut, photo, tmp_path):
    files = cut(photo, np.ndindex(15, 20), side=6, step=6)
    for file, number in zip(files, np.random.default_rng(0).permutation(300), strict=True):
        file.rename(file.with_stem(f"{number:x}"))
    assert (picture(describe(tmp_path / "in")).rgb == photo[:, :90, :120]).all()


def test_scattered_or_labelled_chips_stay_chips(cut, ground, tmp_path):
    image = (ground(3, 160, 160) * 255).astype("uint8")
    apart = [(2 * row, 2 * col) for row, col in np.ndindex(4, 4)]
    cut(image, [*apart, (0, 1)], "scattered/{}_{}.tif", 16, 16)
    for row, name in enumerate(("forest", "town")):
        cut(image, [(row, col) for col in range(9)], f"classes/{name}/{{}}_{{}}.tif", 16, 16)
    for folder, count in (("scattered", 17), ("classes", 18)):
        (scene,), _ = discover([tmp_path / folder])
        assert scene.chips.count == describe(tmp_path / folder).chips.count == count


def test_neighbours_that_are_named_one_by_one_keep_their_names(cut, photo):
    files = cut(photo, [(0, 0)], "west.tif") + cut(photo, [(0, 1)], "east.tif")
    assert [scene.name for scene in discover(files)[0]] == ["west", "east"]


def test_a_later_tile_joins_its_mosaic_and_moves_no_mark(cut, photo, new_project, tint, tmp_path):
    cut(photo, [(0, 1), (0, 2)])
    project = new_project(tmp_path / "in", features=tint, tile=32)
    patches = (TrainingPatch(Patch.from_box("in", Box(8, 8, 16, 16)), "roof"),)
    project.work = replace(project.work, patches=patches)
    project.change_scene("in", modality="drone", date="2020-02-02")
    project.add(*cut(photo, [(1, 1)]))
    cut(photo, [(1, 2), (0, 0)])
    for _ in range(2):
        added = project.add(tmp_path / "in")[0]
        assert {scene.name for scene in added} == project.scenes.keys() == {"in", "t_0_0"}
    assert not run(project.index()).problems
    scene = project.scene("in")
    assert (picture(scene).rgb == photo[:, :64, 32:96]).all()
    assert (scene.modality, scene.date, project.work.patches) == ("drone", "2020-02-02", patches)


def test_a_deleted_tile_leaves_a_gap(cut, photo, new_project, tint):
    first, *_ = files = cut(photo, np.ndindex(2, 2))
    project = new_project(*files, features=tint, tile=32)
    before = project.scene("in")
    first.unlink()
    assert not run(project.index()).problems
    after = project.scene("in")
    assert (after.georef, after.valid_fraction) == (before.georef, 0.75)


def write_frames(folder, images, form="{:03}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image.transpose(1, 2, 0).squeeze()).save(folder / form.format(number))
    return folder


@pytest.fixture
def frames(ground):
    """A function that gives so many smooth grey frames, or speckled ones."""
    field = ground(1, 140, 260)
    smooth = (field * 255).astype("uint8")
    return lambda count, sar: [speckled(field, seed=n) if sar else smooth + n for n in range(count)]


@pytest.mark.parametrize(
    ("sar", "smooth", "form", "kinds"),
    [
        (7, 1, "9{:02}.png", 8),
        (4, 4, "9{:02}.png", 4),
        (7, 2, "photo{}.png", 7),
        (7, 2, "{:06}.png", 7),
    ],
)
def test_like_frames_get_one_kind_and_a_mixed_folder_stays_mixed(
    frames, tmp_path, sar, smooth, form, kinds
):
    write_frames(tmp_path, frames(sar, sar=True))
    write_frames(tmp_path, frames(smooth, sar=False), form)
    assert [scene.kind for scene in discover([tmp_path])[0]].count("sar") == kinds


def test_frames_are_scenes_and_a_new_one_is_added_alone(frames, new_project, tint, tmp_path):
    folder = write_frames(tmp_path / "in/a", frames(15, sar=False)).parent
    write_frames(folder / "b", frames(2, sar=False))
    project = new_project(folder, features=tint)
    before = project.scenes
    assert {"a_000", "b_000", "a_001", "b_001", "002", "014"} < before.keys()
    assert describe(folder).chips.count == len(before) == 17
    write_frames(folder / "b", frames(3, sar=False))
    project.add(folder)
    assert project.scenes == before | {"b_002": project.scene("b_002")}


def test_a_sheet_of_large_images_stays_a_sheet(frames, new_project, tint, tmp_path):
    project = new_project(features=tint)
    project.add_scenes([describe(write_frames(tmp_path / "in", frames(3, sar=False)))])
    write_frames(tmp_path / "in", frames(4, sar=False))
    project.add(tmp_path / "in")
    run(project.index())
    assert [scene.chips.count for scene in project.scenes.values()] == [4]


def test_sar_chips_among_optical_ones_are_a_sheet_of_their_own(
    ground, photo, new_project, tint, tmp_path
):
    folder = write_frames(tmp_path / "in", [photo] * 12)
    write_frames(folder, [speckled(ground(1), seed=n) for n in range(6)], "9{:02}.png")
    project = new_project(folder, features=tint)
    write_frames(folder, [photo] * 13)
    project.add(folder)
    run(project.index())
    sheets = {name: (scene.modality, scene.chips.count) for name, scene in project.scenes.items()}
    assert sheets == {"in optical": ("optical", 13), "in sar": ("sar", 6)}


FEW_HANDLES = """
import resource, sys
from contextlib import ExitStack
from rsretrieval_gui.api import RetrievalError
from rsretrieval_gui.imagery import Reader, describe

scene = describe(sys.argv[1])
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
readers = [Reader(scene) for _ in range(18)]
for reader in readers:
    with reader.raster(), reader.raster():  # As three threads would hold them.
        reader.read(scene.box)
try:
    with ExitStack() as stack:
        for _ in range(256):
            stack.enter_context(reader.raster())
except RetrievalError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's limits")
def test_many_landsat_scenes_fit_in_the_handles_of_macos(save, photo):
    for band in range(1, 8):
        path = save(f"LC08_L1TP_016037_20200813_20200919_02_T1_B{band}.TIF", photo[:1])
    done = subprocess.run([sys.executable, "-c", FEW_HANDLES, path], capture_output=True, text=True)
    assert "open no more files" in done.stdout, done.stderr


def test_tiles_whose_corners_were_rounded_are_one_image(save, photo, tmp_path):
    for number in range(4):
        west, east = (round(10 + 32 * edge * 8.98315e-5, 8) for edge in (number, number + 1))
        grid = Affine((east - west) / 32, 0, west, 0, -8.98315e-5, 50)
        tile = photo[..., 32 * number : 32 * number + 32]
        save(f"{number}.tif", tile, crs="EPSG:4326", transform=grid)
    (scene,), _ = discover([tmp_path])
    assert (scene.width, scene.height) == (128, 96)
