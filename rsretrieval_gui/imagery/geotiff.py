"""Writing a raster with its georeferencing."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rsretrieval_gui.core.arrays import Bools
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.imagery.gdal import load_rasterio
from rsretrieval_gui.imagery.georef import WGS84, Georef
from rsretrieval_gui.imagery.raster import Values


def write_geotiff(
    path: Path,
    data: Values,
    georef: Georef,
    *,
    valid: Bools | None = None,
    nodata: float | None = None,
    tags: Mapping[str, str] | None = None,
    cog: bool = False,
) -> None:
    """Write (band, row, col) as one file, whole or not at all.

    Pixels that are not `valid` become `nodata` if that is given, and are masked otherwise.
    """
    rasterio = load_rasterio()
    count, height, width = data.shape
    profile = {"count": count, "height": height, "width": width, "dtype": data.dtype}
    profile |= {"nodata": nodata, "compress": "deflate", "bigtiff": "if_safer"}
    if cog:
        profile |= {"driver": "COG", "overview_resampling": "average"}
    else:
        colours = "RGB" if count == 3 else "MINISBLACK"  # Or a fourth band would become alpha.
        profile |= {"driver": "GTiff", "tiled": True, "photometric": colours}
    if valid is not None and nodata is not None:
        data = np.where(valid, data, data.dtype.type(nodata))
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    # GDAL can fail to report a full disk on closing a file, so Python does the writing.
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.MemoryFile() as memory:
        with memory.open(**profile, **_placement(georef)) as dataset:
            dataset.write(data)
            dataset.update_tags(**tags or {})
            if valid is not None and nodata is None and not valid.all():
                dataset.write_mask(valid)
        with writing(Path(path)) as draft:
            draft.write_bytes(memory.getbuffer())


def _placement(georef: Georef) -> dict[str, Any]:
    from pyproj import CRS

    rasterio = load_rasterio()
    if georef.control_points:
        lon = georef.to_lonlat(georef.centre)[0, 0]
        # Other programs fit a polynomial, which needs longitudes with no jump at 180 degrees.
        gcps = [
            rasterio.control.GroundControlPoint(
                p.row, p.col, p.lon - 360 * round((p.lon - lon) / 360), p.lat, 0
            )
            for p in georef.control_points
        ]
        return {"crs": WGS84, "gcps": gcps}
    if not georef.transform:
        return {}
    # GDAL would take a CRS that is a URL as one to fetch; pyproj does not.
    crs = rasterio.CRS.from_wkt(CRS(georef.crs).to_wkt()) if georef.crs else None
    return {"crs": crs, "transform": rasterio.Affine(*georef.transform)}
