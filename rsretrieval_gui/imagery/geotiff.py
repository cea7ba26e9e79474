"""Writing a raster with its georeferencing."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Pixels
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.gdal import Dataset, load_rasterio
from rsretrieval_gui.imagery.georef import WGS84, Georef
from rsretrieval_gui.imagery.raster import Shape, Values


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
    count, height, width = data.shape
    profile = {"count": count, "height": height, "width": width, "dtype": data.dtype}
    profile |= {"nodata": nodata}
    if cog:
        profile |= {"driver": "COG", "overview_resampling": "average"}
    else:
        colours = "RGB" if count == 3 else "MINISBLACK"  # Or a fourth band would become alpha.
        profile |= {"driver": "GTiff", "tiled": True, "photometric": colours}
    if valid is not None and nodata is not None:
        data = np.where(valid, data, data.dtype.type(nodata))
    with _created(path, georef, profile, tags or {}) as dataset:
        dataset.write(data)
        if valid is not None and nodata is None and not valid.all():
            _write_mask(dataset, valid)


@contextmanager
def sparse_geotiff(
    path: Path, shape: Shape, georef: Georef, tags: Mapping[str, str]
) -> Iterator[Callable[[Box, Pixels], None]]:
    """Yield a call that puts RGB pixels in a box. The rest is masked, and takes no space."""
    profile = {"driver": "GTiff", "tiled": True, "sparse_ok": True, "photometric": "RGB"}
    profile |= {"count": 3, "height": shape[0], "width": shape[1], "dtype": "uint8"}

    def put(box: Box, pixels: Pixels) -> None:
        window = (box.row, box.bottom), (box.col, box.right)
        dataset.write(pixels.rgb, window=window)
        _write_mask(dataset, pixels.valid, window)

    with _created(path, georef, profile, tags) as dataset:
        yield put


@contextmanager
def _created(
    path: Path, georef: Georef, profile: Mapping[str, object], tags: Mapping[str, str]
) -> Iterator[Dataset]:
    """Holds no rasterio `Env` while it is open, since the thread may do other work meanwhile."""
    rasterio = load_rasterio()
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    options = {"compress": "deflate", "bigtiff": "if_safer", **profile, **_placement(georef)}
    # GDAL can fail to report a full disk on closing a file, so Python does the writing.
    with closing(rasterio.MemoryFile()) as memory:
        with closing(memory.open(**options)) as dataset:
            dataset.update_tags(**tags)
            yield dataset
        with writing(Path(path)) as draft:
            draft.write_bytes(memory.getbuffer())


def _write_mask(dataset: Dataset, valid: Bools, window: object = None) -> None:
    with load_rasterio().Env(GDAL_TIFF_INTERNAL_MASK=True):
        dataset.write_mask(valid, window=window)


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
