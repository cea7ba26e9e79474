"""Writing a raster with its georeferencing."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats, Pixels
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.gdal import Dataset, load_rasterio
from rsretrieval_gui.imagery.georef import WGS84, Georef, turned_near
from rsretrieval_gui.imagery.missing import Values
from rsretrieval_gui.imagery.raster import Shape


def write_geotiff(
    path: Path, values: Values, valid: Bools, georef: Georef, tags: Mapping[str, str]
) -> None:
    """Write (band, row, col) as one file, whole or not at all, masked where it is not `valid`."""
    with _created(path, georef, _tiled(values.shape, values.dtype.name), tags) as dataset:
        dataset.write(values)
        if not valid.all():
            _write_mask(dataset, valid)


def write_cog(path: Path, values: Floats, georef: Georef, tags: Mapping[str, str]) -> None:
    """Write (row, col) as a Cloud Optimized GeoTIFF of float32, in which NaN is no data."""
    profile = {"driver": "COG", "overview_resampling": "average", "nodata": np.nan}
    profile |= {"count": 1, "height": values.shape[0], "width": values.shape[1], "dtype": "float32"}
    with _created(path, georef, profile, tags) as dataset:
        dataset.write(values, 1)


@contextmanager
def sparse_geotiff(
    path: Path, shape: Shape, georef: Georef, tags: Mapping[str, str]
) -> Iterator[Callable[[Box, Pixels], None]]:
    """Yield a call that puts RGB pixels in a box. The rest is masked, and takes no space."""

    def put(box: Box, pixels: Pixels) -> None:
        window = (box.row, box.bottom), (box.col, box.right)
        dataset.write(pixels.rgb, window=window)
        _write_mask(dataset, pixels.valid, window)

    with _created(
        path, georef, _tiled((3, *shape), "uint8") | {"sparse_ok": True}, tags
    ) as dataset:
        yield put


def _tiled(shape: tuple[int, ...], dtype: str) -> dict[str, object]:
    count, height, width = shape
    colours = "RGB" if count == 3 else "MINISBLACK"  # Or a fourth band would become alpha.
    size = {"count": count, "height": height, "width": width}
    return {"driver": "GTiff", "tiled": True, "photometric": colours, "dtype": dtype, **size}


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
        with writing(path) as draft:
            draft.write_bytes(memory.getbuffer())


def _write_mask(dataset: Dataset, valid: Bools, window: object = None) -> None:
    with load_rasterio().Env(GDAL_TIFF_INTERNAL_MASK=True):
        dataset.write_mask(valid, window=window)


def _placement(georef: Georef) -> dict[str, Any]:
    from pyproj import CRS

    rasterio = load_rasterio()
    if georef.control_points:
        pixels, lonlat = np.hsplit(np.array(georef.control_points), 2)
        # Other programs fit a polynomial, which needs longitudes with no jump at 180 degrees.
        lonlat = turned_near(lonlat, georef.to_lonlat(georef.centre)[0, 0])
        rows = np.c_[pixels[:, ::-1], lonlat].tolist()
        gcps = [rasterio.control.GroundControlPoint(*row, z=0) for row in rows]
        return {"crs": WGS84, "gcps": gcps}
    if not georef.transform:
        return {}
    # GDAL would take a CRS that is a URL as one to fetch; pyproj does not.
    crs = rasterio.CRS.from_wkt(CRS(georef.crs).to_wkt()) if georef.crs else None
    return {"crs": crs, "transform": rasterio.Affine(*georef.transform)}
