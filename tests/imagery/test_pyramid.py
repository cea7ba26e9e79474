from itertools import islice

import numpy as np
import pytest
import rasterio
from PIL import Image

from rsretrieval_gui.core.steps import run
from rsretrieval_gui.imagery import Pyramid, describe, pyramid, raster, sheet


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    """Lets a scene of a few hundred pixels stand for a huge one."""
    monkeypatch.setattr(pyramid, "TILE", 16)
    monkeypatch.setattr(pyramid, "SMALL_PIXELS", 64 * 64)
    monkeypatch.setattr(pyramid, "STEP_PIXELS", 4000)


@pytest.fixture
def data(ground):
    """Smooth ground under a fine pattern, which decimation turns into a bias."""
    return (ground(3, 192, 256) * 150 + np.arange(256) % 2 * 80 + 1).astype(np.uint8)


def top(tiles):
    return tiles.tile(tiles.levels - 1, 0, 0)


def error(tiles, data):
    return np.abs(top(tiles).rgb - data.reshape(3, 12, 16, 16, 16).mean((2, 4))).mean()


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_building_resumes_and_replaces_the_first_picture(save, data, tmp_path, layout):
    scene = describe(save("source/a.tif", data, **layout))
    tiles = Pyramid(scene, tmp_path / "map")
    assert (tiles.levels, error(tiles, data) > 30) == (5, True)
    whole = list(Pyramid(scene, tmp_path / "unbroken").build())
    assert [step.done for step in whole] == sorted(step.done for step in whole)
    assert whole[-1].done == whole[-1].total
    list(islice(tiles.build(), len(whole) // 2))
    assert 0 < len(list(tiles.build())) < len(whole)
    assert error(tiles, data) < 6
    assert (tiles.tile(0, 3, 2).rgb == data[:, 32:48, 48:64]).all()
    assert not list(tiles.build())
    assert [path.name for path in (tmp_path / "source").iterdir()] == ["a.tif"]


def test_edges_and_masks_are_kept(save, data, tmp_path):
    data[:, :, :64] = 0
    tiles = Pyramid(describe(save("a.tif", data[:, :150, :201], nodata=0)), tmp_path)
    run(tiles.build())
    assert tiles.tile(2, 3, 2).valid.shape == (6, 3)
    assert (top(tiles).valid == np.tile(np.arange(13) >= 4, (10, 1))).all()


def test_overviews_leave_nothing_to_build(save, data, tmp_path):
    with rasterio.open(path := save("a.tif", data), "r+") as file:
        file.build_overviews([2, 4, 8, 16], rasterio.enums.Resampling.average)
    tiles = Pyramid(describe(path), tmp_path / "map")
    assert not list(tiles.build())
    assert error(tiles, data) < 1


def test_a_damaged_tile_is_made_again(save, data, tmp_path):
    tiles = Pyramid(describe(save("a.tif", data)), tmp_path / "map")
    run(tiles.build())
    (stored,) = tmp_path.glob("map/*/4-*")
    stored.write_bytes(stored.read_bytes()[:-40])
    assert top(tiles).valid.all()
    run(tiles.build())
    assert error(tiles, data) < 6


def test_an_unwritable_folder_still_gives_tiles(save, data):
    path = save("a.tif", data)
    tiles = Pyramid(describe(path), path / "map")
    run(tiles.build())
    assert top(tiles).valid.all()


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_a_first_picture_from_few_blocks_is_in_the_right_place(save, tmp_path, monkeypatch, layout):
    monkeypatch.setattr(raster, "SKETCH_BYTES", 40_000)
    rows, cols = np.mgrid[:192, :256].astype(np.uint8)
    data = np.stack([rows, cols, rows])
    assert (
        error(Pyramid(describe(save("a.tif", data, compress="lzw", **layout)), tmp_path), data) < 15
    )


def test_a_sheets_first_picture_opens_few_chips(tmp_path, monkeypatch):
    (tmp_path / "c").mkdir()
    for index in range(256):
        Image.new("L", (8, 8), index).save(tmp_path / f"c/{index:03}.png")
    opened, read_chip = [], sheet.read_chip
    monkeypatch.setattr(sheet, "SKETCH_CHIPS", 16)
    monkeypatch.setattr(sheet, "read_chip", lambda *args: opened.append(1) or read_chip(*args))
    tiles = Pyramid(describe(tmp_path / "c"), tmp_path / "map")
    assert top(tiles).valid.all()
    assert len(opened) == 16
    run(tiles.build())
    assert np.abs(top(tiles).rgb[0] - np.arange(256).reshape(16, 16)).mean() < 2
