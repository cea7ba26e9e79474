import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import Georef, Reader, describe
from rsretrieval_gui.imagery.geotiff import write_geotiff

POINTS = np.array([[0, 0], [128, 96], [3.5, 90.25], [120, 7], [-5, 50]])
GRIDS = {
    "turned": ("EPSG:32633", Affine(8, 6, 500_000, 6, -8, 5_000_000)),
    "utm across 180": ("EPSG:32660", Affine(900, 0, 660_000, 0, -900, 5_700_000)),
    "degrees across 180": ("EPSG:4326", Affine(0.01, 0, 179.5, 0, -0.01, -16)),
    "mercator across 180": ("EPSG:3857", Affine(900, 0, 20_000_000, 0, -900, 0)),
    "pole": ("EPSG:3413", Affine(500, 0, -30_000, 0, -500, 20_000)),
}


def truth(crs, transform, points):
    plane = np.c_[points, np.ones(len(points))] @ np.reshape(transform[:6], (2, 3)).T
    lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(*plane.T)
    return np.c_[(lon + 180) % 360 - 180, lat]


def control_points(crs, transform):
    pixels = [(col, row) for col in range(0, 129, 32) for row in range(0, 97, 32)]
    pairs = zip(pixels, truth(crs, transform, pixels), strict=True)
    return [GroundControlPoint(row, col, lon, lat) for (col, row), (lon, lat) in pairs]


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("kind", ["transform", "gcps"])
def test_positions_agree_with_pyproj_and_survive_a_cut_out(save, photo, tmp_path, grid, kind):
    crs, transform = GRIDS[grid]
    place = {"crs": crs, "transform": transform}
    if kind == "gcps":
        place = {"crs": "EPSG:4326", "gcps": control_points(crs, transform)}
    georef = describe(save("a.tif", photo, place=place)).georef
    expected = truth(crs, transform, POINTS)
    assert georef.kind == kind
    assert georef.to_lonlat(POINTS) == pytest.approx(expected, abs=5e-4)
    assert georef.from_lonlat(expected) == pytest.approx(POINTS, abs=0.05)

    cut = georef.cropped(Box(10, 20, 60, 60), (2, 3))
    write_geotiff(tmp_path / "b.tif", photo[:, :20, :30], np.ones((20, 30), bool), cut, {})
    written = describe(tmp_path / "b.tif").georef
    assert written.to_lonlat((POINTS - (10, 20)) / (2, 3)) == pytest.approx(expected, abs=5e-4)
    assert written.pixel_size == pytest.approx(np.multiply(georef.pixel_size, (2, 3)), rel=0.01)


@given(st.floats(-75, 75))
def test_pixel_size_is_in_ground_metres(latitude):
    grid = Affine(1e-4, 0, 10, 0, -1e-4, latitude)
    across, down = Georef.from_transform("EPSG:4326", grid, 2, 2).pixel_size
    assert down == pytest.approx(11.1, rel=0.01)
    assert across == pytest.approx(down * np.cos(np.radians(latitude)), rel=0.01)


def test_rpcs_are_evaluated_at_their_own_height(save, photo):
    def terms(*first):
        return [*first, *[0] * (20 - len(first))]

    rpcs = RPC(
        height_off=800, height_scale=500, lat_off=45, lat_scale=0.01, long_off=9, long_scale=0.02,
        line_off=48, line_scale=48, samp_off=64, samp_scale=64,
        line_num_coeff=terms(0, 0, -1), line_den_coeff=terms(1),
        samp_num_coeff=terms(0, 1, 0, 0.2), samp_den_coeff=terms(1),
    )  # fmt: skip
    scene = describe(save("a.tif", photo, place={"rpcs": rpcs}))
    assert scene.georef.kind == "rpcs"
    assert scene.center_lonlat == pytest.approx((9, 45), abs=1e-6)
    assert scene.georef.cropped(Box(64, 48, 9, 9)).to_lonlat([0.5, 0.5])[0] == pytest.approx(
        (9, 45)
    )


def gcps(*points):
    return {"crs": "EPSG:4326", "gcps": [GroundControlPoint(*point) for point in points]}


WRONG = {
    "metres as degrees": {"crs": "EPSG:4326", "transform": Affine(2, 0, 5e5, 0, -2, 5e6)},
    "degrees as metres": {"crs": "EPSG:32633", "transform": Affine(1e-4, 0, 15, 0, -1e-4, 45)},
    "past the pole": {"crs": "EPSG:4326", "transform": Affine(0.1, 0, 0, 0, -0.1, 93)},
    "far outside": {"crs": "EPSG:32633", "transform": Affine(2, 0, 9e9, 0, -2, 9e9)},
    "round the globe": {"crs": "EPSG:32633", "transform": Affine(2, 0, 5e5, 0, -2, 5e7)},
    "flat": {"crs": "EPSG:32633", "transform": Affine(2, 2, 5e5, 2, 2, 5e6)},
    "no grid": {"crs": "EPSG:32633"},
    "one line": gcps((0, 0, 1, 1), (9, 9, 2, 2), (18, 18, 3, 3)),
    "one place": gcps((0, 0, 0, 0), (0, 99, 0, 0), (99, 0, 0, 0), (99, 99, 0, 0)),
    "twisted": gcps((0, 0, 0, 1), (0, 99, 1, 1), (99, 0, 1, 0), (99, 99, 0, 0)),
    "points off the globe": gcps((0, 0, 0, 95), (0, 99, 1, 95), (99, 0, 0, 94)),
}


@pytest.mark.parametrize("fault", WRONG)
def test_wrong_georeferencing_claims_no_position(save, photo, fault):
    scene = describe(save("a.tif", photo, place=WRONG[fault]))
    assert (scene.georef, scene.center_lonlat) == (Georef(), None)
    assert "in pixels only" in scene.notes[0]
    with pytest.raises(RetrievalError, match="no position"):
        scene.georef.to_lonlat(POINTS)


def test_a_written_file_keeps_its_pixels_mask_and_tags(photo, tmp_path):
    valid, path = photo[0] > 100, tmp_path / "a.tif"
    georef = Georef.from_transform(*GRIDS["turned"], 128, 96)
    write_geotiff(path, photo, valid, georef, {"BY": "é"})
    with rasterio.open(path) as file:
        assert (file.tags()["BY"], file.crs.to_epsg()) == ("é", 32633)
    with Reader(scene := describe(path)) as reader:
        assert (reader.read(scene.box).rgb == photo * valid).all()
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(RetrievalError, match="Could not write"):
        write_geotiff(tmp_path / "absent/a.tif", photo, valid, Georef(), {})
