"""The table of real formats."""

import json

import msgspec
import pytest
from pyproj import CRS, Geod

from rsretrieval_gui.imagery import Pyramid, Reader, Scene, check_source, describe, discover


def test_every_case_agrees(shared_data, subtests, tmp_path):
    for case in json.loads((shared_data / "formats/cases.json").read_text("utf-8")):
        with subtests.test(case["name"]):
            scene = describe(shared_data / "formats" / case["open"])
            assert msgspec.json.decode(msgspec.json.encode(scene), type=Scene) == scene
            for field in ("kind", "width", "height", "bands", "dtype"):
                assert getattr(scene, field) == case[field]
            assert check_source(scene) == "ok"

            assert scene.georef.kind == case["georef"]
            assert (scene.georef.crs and CRS(scene.georef.crs)) == (
                case["crs"] and CRS(case["crs"])
            )
            if case["center_lonlat"]:
                metres = Geod(ellps="WGS84").inv(*scene.center_lonlat, *case["center_lonlat"])[2]
                # The table interpolates control points by another method.
                assert metres < (50 if case["georef"] == "gcps" else 0.3)
                assert abs(scene.center_lonlat[0]) <= 180
            else:
                assert scene.center_lonlat is None

            with Reader(scene) as reader:
                rgb, valid = reader.read(scene.box)
            assert valid.mean() == pytest.approx(case["valid_fraction"], abs=0.002)
            assert scene.valid_fraction == pytest.approx(case["valid_fraction"], abs=0.002)
            assert not rgb[:, ~valid].any()
            assert 30 < rgb[:, valid].mean() < 225
            assert rgb[:, valid].std() > 10
            pyramid = Pyramid(scene, tmp_path)
            assert pyramid.tile(pyramid.levels - 1, 0, 0).valid.any()
            pyramid.close()


@pytest.mark.parametrize(
    ("case", "bands"),
    [
        ("bgrn_11bit", (3, 2, 1)),
        ("eight_band_wrong_colour_tags", (5, 3, 2)),
        ("envi_hdr", (3, 2, 1)),
        ("nir_tagged_as_alpha", (1, 2, 3)),
        ("nitf", (3, 2, 1)),
        ("sar_db_vv_vh", (1, 2, 1)),
        ("sentinel1_safe_zip", (1, 2, 1)),
        ("sentinel2_12band", (4, 3, 2)),
        ("sentinel2_13band", (4, 3, 2)),
        ("sentinel2_safe_folder", (1, 2, 3)),
        ("vrt_band_stack", (1, 2, 3)),
    ],
)
def test_a_dropped_case_is_one_scene_in_its_natural_bands(shared_data, case, bands):
    (scene,), skipped = discover([shared_data / "formats" / case])
    assert (scene.rgb_bands, skipped) == (bands, [])
    assert describe(scene.path) == scene


@pytest.mark.parametrize("kind", ["optical", "sar"])
def test_real_8_bit_scenes_are_told_apart_under_any_name(shared_data, tmp_path, kind):
    for index, path in enumerate(
        [*(shared_data / "scenes").glob(f"*_{kind}.tif"), shared_data / "pairs/sen12" / kind]
    ):
        link = tmp_path / f"{index}{path.suffix}"
        link.symlink_to(path)
        assert describe(link).kind == kind
