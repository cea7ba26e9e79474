"""Choosing the image among the arrays of a netCDF, HDF5 or Zarr container."""

import math
import re
from contextlib import closing, suppress
from typing import NamedTuple

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.band_metadata import declared_wavelength
from rsretrieval_gui.imagery.band_names import find_mask, image_bands
from rsretrieval_gui.imagery.gdal import open_dataset, reading, subdatasets
from rsretrieval_gui.imagery.raster import Part
from rsretrieval_gui.imagery.sources import grouped, name_pattern

NOT_IMAGERY = re.compile("lat(itude)?|lon(gitude)?|glt_[xy]|.*(mask|flags?|_bnds)", re.IGNORECASE)


class Array(NamedTuple):
    part: int
    group: str
    label: str
    shape: tuple[int, int]
    steps: int
    """How many planes it has: its bands, or its dates."""
    is_complex: bool
    wavelength: float
    """In nanometres, or NaN."""

    @property
    def rank(self) -> tuple[bool, bool, int, int]:
        usable = min(self.shape) > 1 and not NOT_IMAGERY.fullmatch(self.label)
        return usable, self.is_complex, self.shape[0] * self.shape[1] * self.steps, -self.part


def choose_part(path: str) -> tuple[Part, tuple[str, ...]]:
    """The arrays that are a container's image, if the file is a container, and a note on them."""
    with reading(path), closing(open_dataset(path)) as dataset:
        if dataset.count:
            return None, ()
        names, product = subdatasets(dataset), dataset.driver == "SENTINEL2"
    if product and names:
        return 0, ()
    arrays = [array for part, name in enumerate(names) if (array := _array(path, part, name))]
    if not arrays:
        raise RetrievalError(f"Could not open {path}: it holds no image.")
    main = max(arrays, key=lambda array: array.rank)
    if len(bands := _bands(main, arrays)) > 1:
        return tuple(band.part for band in bands), ()
    note = f"The file holds {len(arrays)} arrays. The main image, {main.label}, is the one used."
    return main.part, (note,)


def _array(path: str, part: int, name: str) -> Array | None:
    with suppress(RetrievalError), reading(path), closing(open_dataset(path, part)) as dataset:
        label = re.split("[:/]", name)[-1]
        is_complex = any("complex" in dtype for dtype in dataset.dtypes)
        group = name.removesuffix(label)
        if dataset.count:
            wavelength = declared_wavelength(dataset, 1, label)
            return Array(part, group, label, dataset.shape, dataset.count, is_complex, wavelength)
    return None


def _bands(main: Array, arrays: list[Array]) -> list[Array]:
    """The arrays of the main one's size that are the bands of one image, then their mask."""
    alike = [a for a in arrays if (a.group, a.shape) == (main.group, main.shape)]
    bands = image_bands({array: array.label for array in alike}) or _measured_bands(alike)
    # GDAL writes any bands as Band1, Band2 and so on, which says nothing of what they show.
    if len(bands) < 2 or bands[0].label == "Band1":
        return []
    return bands + [array for array in alike if find_mask(array.label)][:1]


def _measured_bands(arrays: list[Array]) -> list[Array]:
    """The largest set of like-named arrays that declare a wavelength, such as rhos_492."""
    measured = [array for array in arrays if math.isfinite(array.wavelength)]
    alike = grouped(measured, lambda array: name_pattern(array.label))
    largest = max(alike, key=len, default=[])
    return sorted(largest, key=lambda array: array.wavelength)
