"""The same land reads alike, and as the same kind, whatever surrounds it."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from rsretrieval_gui.imagery import Reader, describe

SIDE = 96
SURROUNDINGS = {
    # Red, green and blue reflectance, and the share by which it varies from place to place.
    "sea": ((0.012, 0.025, 0.04), 0.05),
    "cloud": ((0.6, 0.6, 0.62), 0.2),
    "snow": ((0.85, 0.86, 0.88), 0.04),
    "desert": ((0.38, 0.29, 0.19), 0.05),
    "nothing": ((0, 0, 0), 0),
}
OPTICAL = {
    "reflectance": lambda r: r.astype("f4"),
    "counts": lambda r: (r * 10_000).astype("u2"),
    "radiance": lambda r: np.where(r > 0, r * 400 + 20, 0).astype("f4"),
}
RADAR = {
    "counts": lambda power: (np.sqrt(power) * 600).astype("u2"),
    "power": lambda power: power.astype("f4"),
    "amplitude": lambda power: np.sqrt(power).astype("f4"),
    "uncalibrated": lambda power: (power * 1e6).astype("f4"),
    "decibels": lambda power: (10 * np.log10(power)).astype("f4"),
}


def field(side, blur, seed):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), blur)
    return noise / noise.std()


def land():
    shade = 0.3 * field(SIDE, 0.7, 0) + 0.25 * field(SIDE, 5, 1)
    return np.array([0.1 * np.exp(shade + 0.1 * field(SIDE, 2, 2 + band)) for band in range(3)])


def cover(name, side):
    colour, relief = SURROUNDINGS[name]
    noise = np.random.default_rng(5).normal(0, 0.002 if relief else 0, (3, side, side))
    return (np.reshape(colour, (3, 1, 1)) * (1 + relief * field(side, 6, 6)) + noise).clip(0)


def speckled(power):
    return power * np.random.default_rng(7).gamma(4.4, 1 / 4.4, power.shape)


def picture(path, kind):
    scene = describe(path)
    assert scene.kind == kind
    with Reader(scene) as reader:
        return reader.read(scene.box).rgb.astype(float)


def change_of(ground, around, save, kind):
    """By how many grey levels the ground changes, on average, once it lies in `around`."""
    around[:, 13 : 13 + SIDE, 5 : 5 + SIDE] = ground
    alone = picture(save("alone.tif", ground), kind)
    assert 70 < alone.mean() < 180 and alone.std() > 20
    amid = picture(save("amid.tif", around), kind)[:, 13 : 13 + SIDE, 5 : 5 + SIDE]
    return np.abs(amid - alone).mean()


@pytest.mark.parametrize("side", [128, 480])
@pytest.mark.parametrize("form", OPTICAL)
@pytest.mark.parametrize("name", SURROUNDINGS)
def test_optical_land(save, name, form, side):
    store = OPTICAL[form]
    assert change_of(store(land()), store(cover(name, side)), save, "optical") < 6


@pytest.mark.parametrize("side", [128, 480])
@pytest.mark.parametrize("form", RADAR)
@pytest.mark.parametrize("sea_db", [-26, -18])
def test_radar_land(save, sea_db, form, side):
    ground = speckled(14 * land()[:1] ** 2)
    sea = speckled(10 ** ((sea_db + 0.7 * field(side, 12, 8)[None]) / 10))
    assert change_of(RADAR[form](ground), RADAR[form](sea), save, "sar") < 6


@pytest.mark.parametrize("form", OPTICAL)
@pytest.mark.parametrize("names", [(), ("red", "green", "blue")])
def test_open_sea_is_optical_dark_and_flat(save, form, names):
    rgb = picture(save("a.tif", OPTICAL[form](cover("sea", 128)), names=names), "optical")
    assert rgb.mean() < 80 and rgb.std((1, 2)).max() < 12


def test_open_sea_is_dark_to_radar(save):
    sea = RADAR["counts"](speckled(np.full((1, 128, 128), 0.01)))
    assert picture(save("a.tif", sea), "sar").mean() < 80


@pytest.mark.parametrize("form", OPTICAL)
def test_desert_around_a_town_keeps_its_relief(save, form):
    scene = cover("desert", 256)
    scene[:, :SIDE, :SIDE] = land()
    assert picture(save("a.tif", OPTICAL[form](scene)), "optical")[:, SIDE:].std((1, 2)).min() > 2


def test_chips_of_land_among_chips_of_sea(save, tmp_path):
    for index, chip in enumerate([land(), land()[:, ::-1], *[cover("sea", SIDE)] * 14]):
        save(f"chips/{index:02}.tif", OPTICAL["counts"](chip))
    amid = picture(tmp_path / "chips", "optical")[:, :SIDE, :SIDE]
    assert np.abs(amid - picture(tmp_path / "chips/00.tif", "optical")).mean() < 6


def test_names_of_colours_settle_the_kind(save):
    grainy = speckled(land()).astype("f4")
    assert describe(save("a.tif", grainy, names=("Red", "Green", "Blue"))).kind == "optical"


@pytest.mark.parametrize(
    ("base", "relief", "dtype"), [(-5, 2, "f4"), (900, 200, "i2"), (-3000, 400, "f4")]
)
def test_a_terrain_model_is_known_by_its_numbers(save, base, relief, dtype):
    heights = base + relief * (field(256, 20, 0) + 0.15 * field(256, 4, 1))
    assert describe(save("a.tif", heights[None].astype(dtype))).kind == "other"


@pytest.mark.parametrize("name", ["city_dsm.tif", "S1A_IW_RTC30_dem.tif", "SRTMGL1.tif"])
def test_a_terrain_model_is_known_by_its_name(save, name):
    assert describe(save(name, (land()[:1] * 100).astype("f4"))).kind == "other"


def test_a_delivered_terrain_model_below_sea_level(shared_data, tmp_path):
    (tmp_path / "a.tif").symlink_to(shared_data / "deliveries/dem_below_sea_level/polder_dtm.tif")
    assert describe(tmp_path / "a.tif").kind == "other"
