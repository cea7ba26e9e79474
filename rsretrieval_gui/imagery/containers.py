"""Choosing the image among the arrays of a netCDF, HDF5 or Zarr container."""

import re
from contextlib import closing, suppress
from typing import NamedTuple

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.band_names import find_band, find_mask, spectral_order
from rsretrieval_gui.imagery.gdal import open_dataset, reading, subdatasets
from rsretrieval_gui.imagery.raster import Part

NOT_IMAGERY = re.compile("lat(itude)?|lon(gitude)?|glt_[xy]|.*(mask|flags?|_bnds)", re.IGNORECASE)


class Array(NamedTuple):
    part: int
    group: str
    label: str
    shape: tuple[int, int]
    steps: int
    """How many planes it has: its bands, or its dates."""
    is_complex: bool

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
        dates = f"The file holds {bands[0].steps} dates. The first is shown."
        return tuple(band.part for band in bands), (dates,) if bands[0].steps > 1 else ()
    note = f"The file holds {len(arrays)} arrays. The main image, {main.label}, is the one used."
    return main.part, (note,)


def _array(path: str, part: int, name: str) -> Array | None:
    with suppress(RetrievalError), reading(path), closing(open_dataset(path, part)) as dataset:
        label = re.split("[:/]", name)[-1]
        is_complex = any("complex" in dtype for dtype in dataset.dtypes)
        group = name.removesuffix(label)
        if dataset.count:
            return Array(part, group, label, dataset.shape, dataset.count, is_complex)
    return None


def _bands(main: Array, arrays: list[Array]) -> list[Array]:
    """The arrays of the main one's size that are named as bands of one image, then their mask."""
    alike = [a for a in arrays if (a.group, a.shape) == (main.group, main.shape)]
    names = {array: found for array in alike if (found := find_band(array.label))}
    # GDAL writes any bands as Band1, Band2 and so on, which says nothing of what they show.
    if not names or any(array.label == "Band1" for array in names):
        return []
    first = names[max(names, key=lambda array: array.rank)]
    bands = [
        a for a, name in names.items() if (name.before, name.after) == (first.before, first.after)
    ]
    bands.sort(key=lambda array: spectral_order(names[array].band))
    return bands + [array for array in alike if find_mask(array.label)][:1] if bands[1:] else []
