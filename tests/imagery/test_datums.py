"""A coordinate system keeps its own datum shift."""

import numpy as np
import pytest
import rasterio
from pyproj import Geod, Transformer

from rsretrieval_gui.imagery import describe
from rsretrieval_gui.imagery.geotiff import write_cog, write_geotiff

GRID = rasterio.Affine(2, 0, 500_000, 0, -2, 2_800_000)


@pytest.mark.parametrize(
    "crs",
    [
        "+proj=utm +zone=39 +ellps=clrk80 +towgs84=-249,-156,381",
        "+proj=utm +zone=39 +ellps=intl +towgs84=-84,-107,-120,0.1,0.2,0.35,1.5",
        "+proj=utm +zone=39 +ellps=WGS84 +towgs84=30,40,50",
    ],
)
def test_a_scene_and_its_exports_lie_where_the_shift_puts_them(save, photo, tmp_path, crs):
    scene = describe(save("a.tif", photo, crs=crs, transform=GRID))
    write_geotiff(tmp_path / "b.tif", photo, np.ones(photo.shape[1:], bool), scene.georef, {})
    write_cog(tmp_path / "c.tif", photo[0].astype("f4"), scene.georef, {})
    right = Transformer.from_crs(crs, 4326, always_xy=True).transform(500_129, 2_799_903)
    for name in ("a.tif", "b.tif", "c.tif"):
        assert Geod(ellps="WGS84").inv(*describe(tmp_path / name).center_lonlat, *right)[2] < 0.02


def test_a_system_that_is_an_epsg_one_goes_by_its_code(save, photo):
    path = save("a.tif", photo, crs="+proj=utm +zone=39 +datum=WGS84", transform=GRID)
    assert describe(path).georef.crs == "EPSG:32639"
