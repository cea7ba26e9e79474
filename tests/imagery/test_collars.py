"""Undeclared collars are missing, and ground of the same colour is not."""

import msgspec
import numpy as np
import pytest
from scipy import ndimage

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import Reader, Scene, describe, raster

JPEG = {"compress": "jpeg", "photometric": "ycbcr", "tiled": True}


def town(side):
    noise = np.random.default_rng(0).normal(size=(4, side, side))
    return (130 + 80 * ndimage.uniform_filter(noise[0], 3) + 3 * noise[1:]).clip(60, 200)


def footprint(name, side):
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    angle = np.arctan2(y, x)
    return {
        "rotated": np.maximum(np.abs(0.87 * x + 0.5 * y), np.abs(0.87 * y - 0.5 * x)) < 0.72,
        "ragged": np.hypot(x, y) < 0.75 + 0.1 * np.sin(7 * angle) + 0.03 * np.sin(31 * angle),
        "corner": x + 0.7 * y < 1.1,
        "quadrant": (x < 0.2) | (y < 0.1),
        "frame": np.maximum(np.abs(x), np.abs(y)) < 0.95,
    }[name]


def validity(path):
    scene = msgspec.json.decode(msgspec.json.encode(describe(path)), type=Scene)
    with Reader(scene) as reader:
        valid = reader.read(scene.box).valid
        box = Box(37, 21, 150, 201)
        assert (reader.read(box).valid == valid[21:222, 37:187]).all()
        for small in (reader.read(scene.box, (50, 50)), reader.sketch(scene.box, (50, 50))):
            assert small.valid.mean() == pytest.approx(valid.mean(), abs=0.08)
    assert scene.valid_fraction == pytest.approx(valid.mean(), abs=0.02)
    return valid


@pytest.mark.parametrize("shape", ["rotated", "ragged", "corner", "quadrant", "frame"])
@pytest.mark.parametrize("fill", [0, 255])
@pytest.mark.parametrize("storage", ["8 bits", "16 bits", "jpeg"])
def test_a_collar_is_missing_and_a_roof_or_shadow_of_its_colour_is_not(save, shape, fill, storage):
    inside = footprint(shape, 300)
    picture = np.where(inside, town(300), fill).astype("u1")
    picture[:, 120:140, 110:140] = fill
    data = picture.astype("u2") * 257 if storage == "16 bits" else picture
    valid = validity(save("a.tif", data, **(JPEG if storage == "jpeg" else {})))
    assert valid[120:140, 110:140].all()
    assert (valid != inside).mean() <= (0.002 if storage == "jpeg" else 0)


def test_the_fringe_of_a_declared_collar_is_missing(save):
    inside = footprint("rotated", 300)
    valid = validity(save("a.tif", (town(300) * inside).astype("u1"), nodata=0, **JPEG))
    assert (valid != inside).mean() < 0.002


def test_a_roof_that_touches_the_collar_is_data(save):
    inside = footprint("rotated", 300)
    picture = np.where(inside, town(300), 255).astype("u1")
    picture[:, 60:95, 205:250] = picture[:, 200:240, 40:75] = 255
    assert (validity(save("a.tif", picture)) != inside).sum() < 60


@pytest.mark.parametrize("fill", [0, 255])
@pytest.mark.parametrize("options", [{}, JPEG])
@pytest.mark.parametrize("cover", ["roofs", "corner", "side", "around"])
def test_saturated_ground_at_the_edge_is_data(save, cover, options, fill):
    picture = town(300)
    if cover == "roofs":
        picture[:, :30, :40] = picture[:, 100:170, -40:] = picture[:, -25:, 90:150] = fill
    else:
        y, x = np.mgrid[-1:1:300j, -1:1:300j]
        billows = 4 * ndimage.gaussian_filter(np.random.default_rng(1).normal(size=x.shape), 8)
        depth = {"corner": x + y - 0.8, "side": x - 0.3, "around": np.hypot(x, y) - 0.6}[cover]
        picture += (fill - picture) * np.clip(8 * (depth + billows), 0, 1)
    assert validity(save("a.tif", picture.round().astype("u1"), **options)).all()


def test_gaps_in_a_16_bit_scene_are_missing(save):
    inside = footprint("rotated", 300)
    inside[100:160, 100:200] = False
    assert (validity(save("a.tif", (town(300) * 20 * inside).astype("u2"))) == inside).all()


@pytest.mark.parametrize("budget", [96 << 20, 200_000])
def test_the_collar_of_a_scene_that_is_only_sampled(save, monkeypatch, budget):
    monkeypatch.setattr(raster, "SKETCH_BYTES", budget)
    inside = footprint("rotated", 1600)
    picture = np.where(inside, np.tile(town(400)[:1], (4, 4)), 255).astype("u1")
    picture[:, ndimage.minimum_filter(inside, 41) & (np.indices(inside.shape) % 50 < 9).all(0)] = (
        255
    )
    tiles = {"compress": "packbits", "tiled": True, "blockxsize": 64, "blockysize": 64}
    scene = describe(save("a.tif", picture, **tiles))
    with Reader(scene) as reader:
        assert (reader.read(scene.box).valid == inside).all()


@pytest.mark.parametrize("case", ["white_collar", "black_collar_jpeg"])
def test_delivered_collars(shared_data, case):
    valid = validity(shared_data / "deliveries" / case / "ortho.tif")
    assert valid.mean() == pytest.approx(0.534, abs=0.001)
    assert ndimage.label(valid)[1] == 1
    assert (ndimage.binary_fill_holes(valid) != valid).sum() < 20
