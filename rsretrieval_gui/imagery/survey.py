"""Sampling a raster, or some chips, and deciding from the sample how to read them."""

import math
import re
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import radiometry
from rsretrieval_gui.imagery.bands import (
    colour_bands,
    likely_roles,
    radar_bands,
    stated_roles,
    words,
)
from rsretrieval_gui.imagery.gdal import open_dataset, reading
from rsretrieval_gui.imagery.kinds import guess_kind, is_iq
from rsretrieval_gui.imagery.land import in_patches
from rsretrieval_gui.imagery.masks import declared_missing, is_paletted, with_undeclared
from rsretrieval_gui.imagery.missing import valid_pixels
from rsretrieval_gui.imagery.raster import Missing, Raster, Values
from rsretrieval_gui.imagery.scaling import Scaling, magnitude
from rsretrieval_gui.imagery.scene import Bands, Kind

MAX_SIDE = 500_000
MAX_BANDS = 2048
WINDOW = 64
SENSOR_TAGS = re.compile(
    r"mission|satellite|sensor|platform|spacecraft|product_(type|uri)|imagedescription|isorce|icat"
    r"|polari[sz]|units?$|long_name",
    re.IGNORECASE,
)


class Survey(NamedTuple):
    """What a sample of a raster shows."""

    band_count: int
    dtype: str
    paletted: bool
    missing: Missing
    valid_fraction: float
    tags: dict[str, str]
    clues: str
    """The words of its name, and of the metadata on its sensor and units."""
    roles: list[str]
    """What names and metadata say of each band."""
    calibration: list[tuple[float, float]]
    """The declared gain and offset of each band."""
    bands: list[int]
    """The bands in `values`: the first few, and any that may be shown."""
    values: Values
    """(band, n) valid pixels from all over, in runs that are small patches of ground."""
    windows: list[Values]
    """Wholly valid cuts at full resolution."""


def choose_part(path: str) -> tuple[int | None, tuple[str, ...]]:
    """The index of a container's main image, if the file is a container, and a note on it."""
    with reading(path):
        with closing(open_dataset(path)) as dataset:
            if dataset.count:
                return None, ()
            listing, product = dataset.tags(ns="SUBDATASETS"), dataset.driver == "SENTINEL2"
        names = [name for key, name in listing.items() if key.endswith("_NAME")]
        if product and names:
            return 0, ()
        ranks = []
        for part, name in enumerate(names):
            with closing(open_dataset(path, part)) as dataset:
                label = re.split("[:/]", name)[-1]
                axis = re.fullmatch("lat(itude)?|lon(gitude)?|.*(mask|flags?|_bnds)", label, re.I)
                usable = dataset.count > 0 and min(dataset.shape) > 1 and not axis
                radar = any("complex" in dtype for dtype in dataset.dtypes)
                ranks.append((usable, radar, dataset.width * dataset.height, -part, label))
    if not ranks:
        raise RetrievalError(f"Could not open {path}: it holds no image.")
    *_, part, label = max(ranks)
    return -part, (
        f"The file holds {len(ranks)} arrays. The main image, {label}, is the one used.",
    )


def survey(raster: Raster, name: str, chosen: Bands | None, side: int, *, collar: bool) -> Survey:
    """Sample about `side` x `side` pixels. With `collar`, also look for undeclared fill."""
    path, dataset, count = raster.paths[0], raster.first, len(raster.bands)
    if max(dataset.shape) > MAX_SIDE or count > MAX_BANDS:
        raise RetrievalError(
            f"Could not open {path}: it has {dataset.width:,} x {dataset.height:,} pixels and "
            f"{count:,} bands. The limits are {MAX_SIDE:,} pixels a side and {MAX_BANDS:,} bands."
        )
    with reading(path):
        tags = dataset.tags(ns="IMAGERY") | dataset.tags(ns="IMD") | dataset.tags()
        about = [v for k, v in (tags | dataset.tags(1)).items() if SENSOR_TAGS.search(k)]
        labels = [text for text in (*dataset.descriptions[:4], dataset.units[0]) if text]
        gains = [
            (g or 1.0, o) for d in raster.datasets for g, o in zip(d.scales, d.offsets, strict=True)
        ]
    clues = words(name, *about, *labels)
    missing = declared_missing(raster)
    roles = stated_roles(raster, missing, clues)
    shown = [*colour_bands(roles), *(chosen or ())]
    wanted = {*range(1, min(len(roles), 8) + 1), *(band for band in shown if 0 < band <= count)}
    bands = sorted(wanted)

    step = max(1, math.isqrt(dataset.width * dataset.height) // side)
    shape = math.ceil(dataset.height / step), math.ceil(dataset.width / step)
    values, valid = raster.sketch(bands, missing, raster.box, shape)
    _check_whole(raster, missing)
    if collar:
        missing = with_undeclared(raster, bands[: len(roles)], values[: len(roles)], missing)
        valid &= valid_pixels(values, missing, raster.box, raster.box)

    windows = []
    if len(roles) <= 2 or values.dtype.kind == "f" or (values == values[0]).all():
        width, height = min(WINDOW, dataset.width // 2 + 1), min(WINDOW, dataset.height // 2 + 1)
        # In the order of rows, since a PNG can only be read downwards.
        for down, across in product((1, 3, 5), repeat=2):
            col, row = (dataset.width - width) * across // 6, (dataset.height - height) * down // 6
            window, whole = raster.read(bands[:2], missing, Box(col, row, width, height))
            if whole.all() and width > 1:
                windows.append(window)
    return Survey(
        count, raster.dtype, is_paletted(raster), missing, round(float(valid.mean()), 4),
        tags, clues, roles, gains, bands, in_patches(values, valid), windows,
    )  # fmt: skip


def decide(
    found: Survey, path: str, kind: Kind | None, chosen: Bands | None
) -> tuple[Kind, Bands, Scaling]:
    """The kind, the bands and the analysis scaling. What the user gave overrides the guess."""
    if kind not in (None, "optical", "sar", "other"):
        raise RetrievalError(f"'{kind}' is not a kind of scene: use optical, sar or other.")
    if chosen and (len(chosen) != 3 or not all(1 <= band <= found.band_count for band in chosen)):
        raise RetrievalError(
            f"Could not use bands {', '.join(map(str, chosen))} of {path}: give three band "
            f"numbers from 1 to {found.band_count}."
        )
    if found.paletted:
        return kind or "other", (1, 1, 1), Scaling("palette")
    own = found.values[: len(found.roles)]
    kind = kind or guess_kind(own, found.windows, found.roles, found.clues)
    iq = kind == "sar" and len(found.roles) in (2, 4, 8) and is_iq(own)
    roles = found.roles if kind == "sar" else likely_roles(found.roles, own)
    red, green, blue = chosen or (radar_bands(roles, iq) if kind == "sar" else colour_bands(roles))
    bands = red, green, blue
    if found.dtype == "uint8":
        return kind, bands, Scaling()

    channels = []
    for band in bands:
        values = magnitude(found.values, found.bands, band, iq).astype(float)
        role = [*roles, ""][band - 1]
        sample = values if values.size else np.ones(1)
        channels.append(radiometry.Channel(sample, role, *found.calibration[band - 1]))
    if kind == "sar":
        amplitude = iq or "complex" in found.dtype
        amplitude |= found.dtype == "uint16" and found.calibration[0] == (1, 0)
        return (
            kind,
            bands,
            radiometry.radar_scaling(channels, found.clues, amplitude=amplitude, iq=iq),
        )
    if kind == "optical":
        return kind, bands, radiometry.optical_scaling(channels, found.clues)
    return kind, bands, radiometry.thematic_scaling(channels)


def _check_whole(raster: Raster, missing: Missing) -> None:
    """Refuse a file that was cut short, by reading what is stored last."""
    dataset, path = raster.first, raster.paths[0]
    bands = range(1, len(raster.bands) + 1) if len(raster.paths) > 1 else [len(raster.bands)]
    raster.read(bands, missing, Box(dataset.width - 1, dataset.height - 1, 1, 1))
    # GDAL reads an absent band as zeros.
    if dataset.driver == "SENTINEL2" and sum(f.endswith(".jp2") for f in dataset.files) < 4:
        raise RetrievalError(f"Could not open {Path(path).parent}: a band's file is missing.")
