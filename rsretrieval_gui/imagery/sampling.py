"""Sampling a raster: the evidence from which every guess about it is made."""

import math
import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Bools
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.bands import (
    colour_bands,
    likely_roles,
    role_of,
    stated_roles,
)
from rsretrieval_gui.imagery.gdal import metadata_of, reading
from rsretrieval_gui.imagery.kinds import is_grey, stated_kind
from rsretrieval_gui.imagery.land import in_patches
from rsretrieval_gui.imagery.masks import declared_missing, is_paletted, with_undeclared
from rsretrieval_gui.imagery.missing import Missing, Values, valid_pixels
from rsretrieval_gui.imagery.provider_masks import provider_flags
from rsretrieval_gui.imagery.raster import Raster, Shape
from rsretrieval_gui.imagery.scene import Bands
from rsretrieval_gui.imagery.sensors import words

MAX_SIDE = 500_000
MAX_BANDS = 2048
WINDOW = 64
SENSOR_TAGS = re.compile(
    r"mission|satellite|sensor|platform|spacecraft|product_(type|uri)|imagedescription|isorce|icat"
    r"|polari[sz]|units?$|long_name",
    re.IGNORECASE,
)


class RasterSample(NamedTuple):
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

    @property
    def own_values(self) -> Values:
        """`values` without an alpha band or later dates."""
        return self.values[: len(self.roles)]

    @property
    def is_grey(self) -> bool:
        """Whether it is no colour picture, and so may be SAR."""
        return is_grey(self.own_values)

    @property
    def is_named(self) -> bool:
        """Whether its type, names or metadata settle its kind, whatever it looks like."""
        return bool(stated_kind(self.own_values, self.roles, self.clues))


def sample_raster(
    raster: Raster, name: str, chosen: Bands | None, side: int, *, collar: bool
) -> RasterSample:
    """Sample about `side` x `side` pixels. With `collar`, also look for undeclared fill."""
    path, dataset, count = raster.paths[0], raster.first, len(raster.bands)
    box = raster.box
    if max(box) > MAX_SIDE or count > MAX_BANDS:
        raise RetrievalError(
            f"Could not open {path}: it has {box.width:,} x {box.height:,} pixels and "
            f"{count:,} bands. The limits are {MAX_SIDE:,} pixels a side and {MAX_BANDS:,} bands."
        )
    with reading(path):
        tags = dataset.tags(1) | metadata_of(dataset)
        about = [v for k, v in tags.items() if SENSOR_TAGS.search(k)]
        labels = [text for text in (*dataset.descriptions[:4], dataset.units[0]) if text]
        gains = [
            (g or 1.0, o) for d in raster.datasets for g, o in zip(d.scales, d.offsets, strict=True)
        ]
    clues = words(name, *about, *labels)
    missing = declared_missing(raster)
    roles = stated_roles(raster, missing, clues)
    shown = [*colour_bands(likely_roles(roles, np.empty(0))), *(chosen or ())]
    wanted = {*range(1, min(len(roles), 8) + 1), *(band for band in shown if 0 < band <= count)}
    bands = sorted(wanted)

    step = max(1, math.isqrt(box.width * box.height) // side)
    shape = math.ceil(box.height / step), math.ceil(box.width / step)
    named = [band for band in bands if band in (chosen or ()) or role_of(band, roles)]
    values, valid = _sketch(raster, bands, named if any(roles) else bands, missing, shape)
    _check_whole(raster, missing)
    if collar:
        missing = with_undeclared(raster, bands[: len(roles)], values[: len(roles)], missing)
        valid &= valid_pixels(values, missing, box, box)
    if flags := provider_flags(raster):
        missing = replace(missing, flags=flags)
        valid &= raster.sketch(bands[:1], Missing(flags=flags), box, shape)[1]

    windows = []
    if values.dtype.kind == "f" or is_grey(values[: len(roles)]):
        width, height = min(WINDOW, box.width // 2 + 1), min(WINDOW, box.height // 2 + 1)
        # A small frame is read at once, since a read costs more than a window's pixels.
        frame = raster.read(bands[:2], missing, box) if step == 1 else None
        # In the order of rows, since a PNG can only be read downwards.
        for down, across in product((1, 3, 5), repeat=2):
            col, row = (box.width - width) * across // 6, (box.height - height) * down // 6
            rows, cols = (cut := Box(col, row, width, height)).within(box)
            if frame:
                window, whole = frame[0][:, rows, cols], frame[1][rows, cols]
            else:
                window, whole = raster.read(bands[:2], missing, cut)
            if whole.all() and width > 1:
                windows.append(window)
    return RasterSample(
        count, raster.dtype, is_paletted(raster), missing, round(float(valid.mean()), 4),
        tags, clues, roles, gains, bands, in_patches(values, valid), windows,
    )  # fmt: skip


def _sketch(
    raster: Raster, bands: list[int], needed: list[int], missing: Missing, shape: Shape
) -> tuple[Values, Bools]:
    """A sketch of `bands` that is valid wherever the `needed` ones have data.

    A thermal or quality band may be empty where the picture is not. Its gaps get stand-in values.
    """
    box = raster.box
    values, valid = raster.sketch(bands, missing, box, shape)
    if needed == bands or valid.all():
        return values, valid
    planes = np.isin(bands, needed)
    gaps = valid_pixels(values[planes], missing, box, box) > valid_pixels(values, missing, box, box)
    if gaps.any():
        values[~planes] = np.where(gaps, values[planes][0], values[~planes])
        valid = raster.sketch(needed, missing, box, shape)[1]
    return values, valid


def _check_whole(raster: Raster, missing: Missing) -> None:
    """Refuse a file that was cut short, by reading what is stored last."""
    dataset, path = raster.first, raster.paths[0]
    bands = range(1, len(raster.bands) + 1) if len(raster.datasets) > 1 else [len(raster.bands)]
    raster.read(bands, missing, Box(raster.box.width - 1, raster.box.height - 1, 1, 1))
    # GDAL reads an absent band as zeros.
    if dataset.driver == "SENTINEL2" and sum(f.endswith(".jp2") for f in dataset.files) < 4:
        raise RetrievalError(f"Could not open {Path(path).parent}: a band's file is missing.")
