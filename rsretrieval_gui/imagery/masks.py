"""Finding out how a raster marks its missing pixels."""

import math

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Bools
from rsretrieval_gui.imagery.gdal import reading
from rsretrieval_gui.imagery.raster import Missing, Raster, Values

FLOAT_MAX = float(np.finfo(np.float32).max)
COLLAR_SHARE = 0.04
"""The share of a scene's rim that one value must fill to be taken for a collar."""


def is_paletted(raster: Raster) -> bool:
    with reading(raster.paths[0]):
        return len(raster.bands) == 1 and raster.first.colorinterp[0].name == "palette"


def declared_missing(raster: Raster) -> Missing:
    """What the file says, unless the band that it calls alpha holds imagery."""
    dataset = raster.first
    with reading(raster.paths[0]):
        flags = {flag.name for flag in dataset.mask_flag_enums[0]}
        alpha = dataset.count > 1 and dataset.colorinterp[-1].name == "alpha"
    fill = dataset.nodata
    missing = Missing(float(fill) if fill is not None and math.isfinite(fill) else None)
    if flags == {"per_dataset"}:
        return replace(missing, mask="stored")
    if alpha:
        shape = min(dataset.height, 256), min(dataset.width, 256)
        band = raster.sketch([dataset.count], Missing(), raster.box, shape)[0]
        # Transparency is clear or opaque but for its edges, where infrared takes every value.
        between = band[(band > 0) & (band < band.max())]
        if dataset.driver == "PNG" or between.size <= 0.3 * np.count_nonzero(band):
            return replace(missing, mask="alpha")
    return missing


def undeclared_fill(values: Values) -> float | None:
    """The value of a collar or sentinel that the file does not declare, in a decimated view."""
    if values.dtype.kind in "if":
        finite = values[np.isfinite(values)]
        for extreme in (float(finite.min(initial=0)), float(finite.max(initial=0))):
            if extreme in (-9999, -32767, -32768, -99999) or abs(extreme) > FLOAT_MAX / 1e4:
                return extreme
    zero = (values == 0).all(0)
    # Clipped shadows and calm water are scattered zeros; a collar is solid.
    solid = np.count_nonzero(zero[1:] & zero[:-1]), np.count_nonzero(zero[:, 1:] & zero[:, :-1])
    if _rim(zero).mean() >= COLLAR_SHARE and max(solid) >= 0.85 * zero.sum() and not zero.all():
        return 0.0
    return None


def _rim(plane: Bools) -> Bools:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])
