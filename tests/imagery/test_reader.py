import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import Reader, check_source, describe, reader

boxes = st.builds(Box, *[st.integers(-40, 140)] * 2, *[st.integers(1, 100)] * 2)


def read(path, box=None, shape=None):
    scene = describe(path)
    with Reader(scene) as opened:
        return opened.read(box or scene.box, shape)


def test_any_box_equals_a_slice_of_the_padded_picture(save, photo, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_PIXELS", 700)
    padded = np.pad(photo, ((0, 0), (40, 200), (40, 200)))

    @given(boxes)
    def check(box):
        rgb, valid = opened.read(box)
        expected = padded[:, box.row + 40 : box.bottom + 40, box.col + 40 : box.right + 40]
        assert (rgb == expected).all()
        assert (valid == expected.any(0)).all()

    with Reader(describe(save("a.tif", photo))) as opened:
        check()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(box=boxes, shape=st.tuples(st.integers(1, 150), st.integers(1, 150)))
def test_resampling_in_chunks_leaves_no_seams(save, photo, monkeypatch, box, shape):
    path = save("a.tif", photo)
    whole = read(path, box, shape)
    with monkeypatch.context() as patch:
        patch.setattr(reader, "CHUNK_PIXELS", 300)
        chunked = read(path, box, shape)
    both = whole.valid & chunked.valid
    assert whole.valid.shape == shape
    assert (whole.valid == chunked.valid).mean() > 0.98
    assert np.abs(whole.rgb.astype(int) - chunked.rgb)[:, both].max(initial=0) <= 3


def test_reducing_averages_the_valid_pixels(save):
    data = np.random.default_rng(0).integers(1, 256, (3, 64, 64), np.uint8)
    data[:, :, :5] = 0
    rgb, valid = read(save("a.tif", data, nodata=0), shape=(16, 16))
    expected = np.ma.masked_equal(data, 0).reshape(3, 16, 4, 16, 4).mean((2, 4))
    assert (valid == ~expected.mask[0]).all()
    assert np.abs(rgb - expected).max() < 2.5


def test_a_palette_gives_only_its_own_colours(save):
    path = save("a.tif", np.random.default_rng(0).integers(1, 3, (1, 30, 30), np.uint8))
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {1: (255, 0, 0), 2: (0, 0, 255)})
    for side in (7, 77):
        colours = np.unique(read(path, shape=(side, side)).rgb.reshape(3, -1), axis=1)
        assert colours.T.tolist() == [[0, 0, 255], [255, 0, 0]]


@pytest.mark.parametrize("dtype", ["int16", "uint16"])
def test_the_lookup_table_equals_the_arithmetic(save, ground, dtype):
    data = (ground() * 3000 - (500 if dtype == "int16" else 0)).astype(dtype)
    assert (read(save("a.tif", data)).rgb == read(save("b.tif", data.astype("f4"))).rgb).all()


@pytest.mark.parametrize(("dtype", "fill"), [("u2", 0), ("i2", -32768), ("f4", -3.4e38)])
def test_an_undeclared_fill_is_missing(save, ground, dtype, fill):
    data = (ground() * 3000).astype(dtype)
    data[..., :30] = fill
    rgb, valid = read(save("a.tif", data))
    assert (valid == (data[0] != data[0, 0, 0])).all()
    assert rgb[:, valid].std() > 25


def test_scattered_zeros_are_data(save):
    speckle = np.random.default_rng(0).integers(0, 4, (1, 64, 64), np.uint8)
    assert read(save("a.tif", speckle)).valid.all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 40), (2, 40, 1), (5, 3, 3)])
@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_tiny_flat_and_empty_scenes_open(save, shape, value):
    path = save("a.tif", np.full(shape, value, "f4"))
    for kind in (None, "sar", "other"):
        scene = describe(path, kind=kind)
        with Reader(scene) as opened:
            assert opened.read(scene.box).valid.all() == (value == value)


def test_threads_share_a_reader_and_close_frees_its_files(save, photo):
    scene = describe(save("a.tif", photo, compress="deflate"))
    before = len(os.listdir("/dev/fd")) if os.name == "posix" else None  # noqa: PTH208
    with Reader(scene) as opened, ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda row: opened.read(Box(0, row, 128, 1)).rgb, range(96)))
    assert (np.concatenate(rows, axis=1) == photo).all()
    assert before is None or len(os.listdir("/dev/fd")) <= before  # noqa: PTH208


LAYOUTS = {
    "strips.tif": {},
    "planes.tif": {"interleave": "band"},
    "tiles.tif": {"tiled": True, "blockxsize": 32, "blockysize": 32},
    "deflate.tif": {"compress": "deflate"},
    "cog.tif": {"driver": "COG", "compress": "jpeg"},
    "a.jpg": {"driver": "JPEG"},
    "a.png": {"driver": "PNG"},
    "a.jp2": {"driver": "JP2OpenJPEG"},
    "a.dat": {"driver": "ENVI"},
    "a.ntf": {"driver": "NITF", "place": {}},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_file_cut_short_is_refused(save, photo, name):
    path = save(name, photo, **LAYOUTS[name])
    scene = describe(path)
    os.truncate(path, path.stat().st_size * 3 // 4)
    with pytest.raises(RetrievalError, match=f"{name}.*cut short"):
        describe(path)
    assert check_source(scene) == "changed"
    with Reader(scene) as opened:
        for _ in range(2):
            with pytest.raises(RetrievalError, match=name):
                opened.read(scene.box)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.zip", "a.tar", "a.vrt", "a.hdr", "a"])
@pytest.mark.parametrize("content", [None, b"", b"words, not pixels"])
def test_what_is_no_image_gets_a_message_with_its_name(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(RetrievalError, match=f"Could not open .*{name}: "):
        describe(tmp_path / name)


def test_a_scene_past_the_limits_is_refused(tmp_path):
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="2000000000" rasterYSize="9"><VRTRasterBand/></VRTDataset>'
    )
    with pytest.raises(RetrievalError, match="limits"):
        describe(tmp_path / "a.vrt")


def test_a_source_may_move_but_not_change(save, photo, tmp_path):
    scene = describe(path := save("a.tif", photo))
    moved = replace(scene, path=str(shutil.copyfile(path, tmp_path / "b.tif")), modality="drone")
    path.unlink()
    assert (check_source(scene), check_source(moved)) == ("missing", "ok")
    assert moved.fingerprint == scene.fingerprint == describe(moved.path).fingerprint
    with Reader(moved) as opened:
        assert (opened.read(moved.box).rgb == photo).all()
    photo[1, 50, 50] += 1
    save("b.tif", photo)
    assert check_source(moved) == "changed"
    assert describe(moved.path).fingerprint != scene.fingerprint


def test_importing_loads_no_heavy_library():
    code = "import sys, rsretrieval_gui.imagery; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"rasterio", "pyproj", "scipy", "torch"} & set(loaded)


@pytest.mark.parametrize("overviews", [[], [2, 4, 8]])
def test_a_thumbnail_of_a_large_box_is_close_to_its_average(save, overviews):
    rows, cols = np.mgrid[:1200, :1600]
    speckle = np.random.default_rng(0).normal(0, 20, rows.shape)
    picture = (128 + 50 * np.sin(cols / 60) * np.cos(rows / 45) + speckle).clip(0, 255)
    path = save("a.tif", picture[None].astype(np.uint8))
    with rasterio.open(path, "r+") as file:
        file.build_overviews(overviews, rasterio.enums.Resampling.average)
    with Reader(describe(path)) as reader:
        thumbnail = reader.thumbnail(Box(200, 100, 1300, 650), 100)
    average = picture[100:750, 200:1500].reshape(50, 13, 100, 13).mean((1, 3))
    assert thumbnail.valid.all() and np.abs(thumbnail.rgb[0] - average).mean() < 6
