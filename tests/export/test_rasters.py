import numpy as np
import pytest
import rasterio
from rasterio.warp import transform

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.answers.exports import export
from rsretrieval_gui.engine.answers.score_layer import score_layers
from rsretrieval_gui.export import rasters
from rsretrieval_gui.imagery import Reader, describe

SCENE = Box(0, 0, 384, 384)


def corners(file):
    """Where GDAL puts a raster's corners, in degrees."""
    points, crs = file.gcps
    cols, rows = np.array(Box(0, 0, file.width, file.height).corners).T
    x, y = rasterio.transform.xy(points or file.transform, rows, cols, offset="ul")
    lon, lat = transform(crs or file.crs, "EPSG:4326", x, y)
    return np.c_[(np.array(lon) + 180) % 360 - 180, lat]


def test_chips_hold_the_hits_pixels_in_place(search, located, picture, true_lonlat, tmp_path):
    results = search(located, top=6)
    paths = run(export(results, tmp_path / "chips"))
    assert paths == sorted((tmp_path / "chips").iterdir())
    for hit, path in zip(results.hits, paths, strict=True):
        with rasterio.open(path) as file:
            assert (file.read() == picture[:, *hit.tile.box.within(SCENE)]).all()
            assert corners(file) == pytest.approx(
                true_lonlat(located, hit.tile.box.corners), abs=2e-7
            )


def test_a_chip_keeps_every_band_as_stored(tmp_path):
    values = np.random.default_rng(0).integers(1, 2048, (4, 80, 80), np.uint16)
    values[:, :20] = 0
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 4e5, 0, -2, 5e6), "nodata": 0}
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 80, 80, 4, dtype="uint16", **place
    ) as file:
        file.write(values)
    with Reader(describe(tmp_path / "a.tif")) as reader:
        rasters.write_chip(tmp_path / "b.tif", reader, Box(50, 10, 40, 40), {})
    with rasterio.open(tmp_path / "b.tif") as file:
        assert (file.read() == values[:, 10:50, 50:]).all()
        assert ((file.read_masks(1) > 0) == (values[0, 10:50, 50:] > 0)).all()


def test_a_chip_of_a_sheet_keeps_its_own_position(search, tmp_path):
    results = search("chips", top=3)
    for hit, path in zip(results.hits, run(export(results, tmp_path / "out")), strict=True):
        with rasterio.open(path) as copy, rasterio.open(hit.file) as source:
            assert corners(copy) == pytest.approx(corners(source), abs=1e-9)


def test_the_score_layer_is_a_cog_in_place(search, located, true_lonlat, tmp_path):
    results = search(located)
    (layer,) = run(score_layers(results))
    with rasterio.open(*run(export(results, tmp_path / "scores.tif"))) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert np.isnan(file.nodata)
        np.testing.assert_array_equal(file.read(1), layer.values)
        assert corners(file) == pytest.approx(true_lonlat(located, layer.box.corners), abs=2e-7)


def test_the_geomosaic_shows_the_hits_alone(search, located, picture, true_lonlat, tmp_path):
    results = search(located, top=4)
    shown = np.zeros(picture.shape[1:], bool)
    for hit in results.hits:
        shown[hit.tile.box.within(SCENE)] = True
    rows, cols = np.nonzero(shown)
    span = Box(cols.min(), rows.min(), np.ptp(cols) + 1, np.ptp(rows) + 1)
    with rasterio.open(*run(export(results, tmp_path / "hits.tif", "geomosaic"))) as file:
        assert ((file.read_masks(1) > 0) == shown[span.within(SCENE)]).all()
        assert (file.read() == (picture * shown)[:, *span.within(SCENE)]).all()
        assert corners(file) == pytest.approx(true_lonlat(located, span.corners), abs=2e-7)


def test_hits_far_apart_keep_their_resolution_in_a_small_file(project, picture, tmp_path):
    boxes = [Box(-60_000, -60_000, 64, 64), Box(320, 320, 64, 64)]
    run(rasters.write_geomosaic(path := tmp_path / "hits.tif", project.scene("rotated"), boxes))
    assert path.stat().st_size < 2e6
    with rasterio.open(path) as file:
        assert file.shape == (60_384, 60_384)
        corner = ((60_384 - 1000, 60_384),) * 2
        assert np.count_nonzero(file.read_masks(1, window=corner)) == 64**2
        assert (file.read(window=corner)[:, -64:, -64:] == picture[:, 320:, 320:]).all()


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("what", ["scores", "geomosaic"])
def test_each_scene_gets_a_file_with_a_safe_name(search, unlocated, what, tmp_path):
    paths = run(export(search("utm", unlocated), tmp_path / "out.tif", what))
    assert {path.name for path in paths} == {"out_utm.tif", "out__Café_东京_Москва.tif"}
    with rasterio.open(tmp_path / "out__Café_东京_Москва.tif") as file:
        assert not file.crs and not file.gcps[0]
