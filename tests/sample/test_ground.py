import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.sample import CLASSES, ground, land_cover, objects_in, render
from rsretrieval_gui.sample.sensors import LOOKS

SCENE = Box(0, 0, 1536, 1536)
seeds = st.integers(-(2**40), 2**40)


@pytest.fixture(scope="module")
def scene():
    return render(SCENE)


def interior(cover, name):
    return ndimage.minimum_filter(cover == CLASSES.index(name), 31)


def test_layers_have_their_shapes_and_types(scene):
    assert (scene.optical.shape, scene.optical.dtype) == ((3, 1536, 1536), np.uint8)
    assert (scene.sar.shape, scene.sar.dtype) == ((1536, 1536), np.float32)
    assert np.isfinite(scene.sar).all() and scene.sar.min() > 0
    np.testing.assert_array_equal(scene.cover, land_cover(SCENE), strict=True)


@settings(max_examples=6)
@given(st.builds(Box, *[st.integers(300, 1100)] * 2, *[st.integers(1, 300)] * 2))
def test_a_pixel_is_the_same_in_every_window(scene, box):
    for part, whole in zip(render(box), scene, strict=True):
        np.testing.assert_array_equal(part, whole[..., box.row : box.bottom, box.col : box.right])


def test_blocks_leave_no_seams(scene, monkeypatch):
    monkeypatch.setattr(ground, "BLOCK", 768)
    unbroken = render(Box(0, 0, 768, 768))
    # Pillow rounds a polygon's edge in float32, so a few edge pixels depend on the block's origin.
    differs = (unbroken.optical != scene.optical[:, :768, :768]).any(axis=0)
    for edge in (511, 512):
        assert differs[edge].mean() < 0.01
        assert differs[:, edge].mean() < 0.01
    assert (unbroken.cover != scene.cover[:768, :768]).mean() < 1e-4


def test_another_seed_is_another_ground(scene):
    assert (
        render(Box(0, 0, 512, 512), seed=1).optical != scene.optical[:, :512, :512]
    ).mean() > 0.9


@settings(max_examples=3)
@given(seeds, st.integers(-40_000, 40_000), st.integers(-40_000, 40_000))
def test_the_ground_goes_on_everywhere(seed, col, row):
    far = render(Box(col, row, 40, 30), seed)
    assert far.optical.shape == (3, 30, 40)
    assert far.optical.std() > 0 and np.isfinite(far.sar).all()


@settings(max_examples=15)
@given(seeds)
def test_a_scene_holds_every_class_and_built_ones_in_several_places(seed):
    cover = land_cover(SCENE, seed)[::4, ::4]
    for index, name in enumerate(CLASSES):
        _, places = ndimage.label(ndimage.minimum_filter(cover == index, 32, mode="constant"))
        assert places >= (2 if name in ("suburb", "industry") else 1), name


def test_the_camera_sees_each_class_in_its_colours(scene):
    mean = {name: scene.optical[:, interior(scene.cover, name)].mean(axis=1) for name in CLASSES}
    assert mean["water"].argmax() == 2
    assert mean["forest"].argmax() == 1
    assert mean["forest"].sum() < mean["suburb"].sum() < mean["industry"].sum()


def test_the_radar_sees_dark_water_and_bright_buildings(scene):
    power = {name: scene.sar[interior(scene.cover, name)] for name in CLASSES}
    assert np.median(power["water"]) < np.median(power["field"]) / 4
    for built in ("suburb", "industry"):
        assert np.quantile(power[built], 0.99) > 3 * np.quantile(power["forest"], 0.99)


def test_speckle_has_the_stated_number_of_looks(scene):
    # Two neighbours of equal mean power share their sum by the law Beta(looks, looks).
    water = interior(scene.cover, "water")
    for _, box in objects_in(SCENE):
        water[SCENE.intersection(box.padded(10)).within(SCENE)] = False
    share = (scene.sar / (scene.sar + np.roll(scene.sar, 1, 1)))[water]
    assert share.var() == pytest.approx(1 / (8 * LOOKS + 4), rel=0.05)
