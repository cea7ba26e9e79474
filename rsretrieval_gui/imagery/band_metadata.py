"""What a raster's metadata says of each band: its name, its wavelength and its date."""

import math
import re
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from rsretrieval_gui.imagery.dates import time_step
from rsretrieval_gui.imagery.gdal import Dataset, reading
from rsretrieval_gui.imagery.raster import Raster

WAVELENGTH_TAG = re.compile(r"wavelengths?(_value|_um)?$", re.IGNORECASE)
WAVELENGTH_TEXT = re.compile(r"(\d+\.?\d*) ?(nm|nanomet|micromet)", re.IGNORECASE)
BAND_AXIS = re.compile(r"(?:NETCDF_)?DIM_(bands?|variable|pol\w*?)(?:_VALUE)?$", re.IGNORECASE)


def band_labels(raster: Raster) -> list[str]:
    """What each band is called: by its file if it has one to itself, else by its metadata."""
    if len(set(raster.paths)) == len(raster.bands) > 1:
        return [Path(path).stem for path in raster.paths]
    labels = []
    with reading(raster.paths[0]):
        for layer, band in raster.bands:
            dataset = raster.datasets[layer]
            tags = dataset.tags(band)
            stated = tags.get("POLARIZATION") or tags.get("POLARIMETRIC_INTERP")
            labels.append(stated or dataset.descriptions[band - 1] or _array_label(dataset, tags))
    return labels


def bands_per_date(raster: Raster) -> int:
    """How many of the bands are of the first date. That is all, unless there is a time axis."""
    if raster.first.driver not in ("netCDF", "Zarr"):
        return len(raster.bands)
    with reading(raster.paths[0]):
        steps = (time_step(raster.datasets[layer].tags(band)) for layer, band in raster.bands)
        return len(list(next(groupby(steps))[1]))


def declared_wavelength(dataset: Dataset, band: int, label: str) -> float:
    """In nanometres, from a band's tags or else from its label. NaN if neither has one."""
    tags = dataset.tags(band) | dataset.tags(band, ns="IMAGERY")
    texts = [text for key, text in tags.items() if WAVELENGTH_TAG.search(key)]
    for text in (*texts, *(number for number, _ in WAVELENGTH_TEXT.findall(label))):
        with suppress(ValueError):
            return float(text) * (1000 if float(text) < 100 else 1)
    return math.nan


def _array_label(dataset: Dataset, tags: dict[str, str]) -> str:
    """What a netCDF or Zarr band is called: by its place on an axis of bands, else by its array."""
    for key, place in tags.items():
        if axis := BAND_AXIS.match(key):
            unit = tags.get(f"DIM_{axis[1]}_UNIT") or dataset.tags().get(f"{axis[1]}#units", "")
            return f"{place} {unit}"
    # The name of an array is the last part of its subdataset's.
    array = re.split("[:/]", dataset.name)[-1] if '":' in dataset.name else ""
    return tags.get("NETCDF_VARNAME", array)
