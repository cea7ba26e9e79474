"""Finding out how a raster marks its missing pixels."""

import math

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.imagery.collars import RIM_SHARE, find_collar, rim
from rsretrieval_gui.imagery.gdal import reading
from rsretrieval_gui.imagery.missing import Missing, Values, valid_pixels
from rsretrieval_gui.imagery.raster import Raster

FLOAT_MAX = float(np.finfo(np.float32).max)
GAP_SHARE = 0.02
"""From this share of a scene on, zeros inside it are gaps and not shadows."""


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


def with_undeclared(raster: Raster, bands: list[int], view: Values, declared: Missing) -> Missing:
    """Add the fill that the file does not declare. `view` is a sketch of `bands` over all of it."""
    if declared.mask:
        return declared
    if declared.fill is None and (sentinel := _sentinel(view)) is not None:
        return Missing(sentinel)
    collar = None if is_paletted(raster) else find_collar(raster, bands, view)
    if collar and collar.value == declared.fill and not collar.tolerance:
        return declared
    missing = replace(declared, collar=collar)
    if declared.fill is None and _zero_is_fill(view, missing, raster):
        return Missing(0.0, collar=collar if collar and collar.tolerance else None)
    return missing


def _sentinel(view: Values) -> float | None:
    """A value that no sensor gives."""
    if view.dtype.kind in "if":
        finite = view[np.isfinite(view)]
        for extreme in (float(finite.min(initial=0)), float(finite.max(initial=0))):
            if extreme in (-9999, -32767, -32768, -99999) or abs(extreme) > FLOAT_MAX / 1e4:
                return extreme
    return None


def _zero_is_fill(view: Values, missing: Missing, raster: Raster) -> bool:
    """Whether zeros are missing wherever they lie, as in a masked export or a mosaic with gaps.
    Beyond 8 bits, few shadows are that dark, and among floats or classes none is."""
    zero = (view == 0).all(0)
    reserved = view.dtype.kind in "fc" or is_paletted(raster)
    if zero.all() or rim(zero).mean() < RIM_SHARE:
        return False
    # Calm water gives scattered zeros, where fill is solid.
    solid = np.count_nonzero(zero[1:] & zero[:-1]), np.count_nonzero(zero[:, 1:] & zero[:, :-1])
    inside = zero[valid_pixels(view, missing, raster.box, raster.box)]
    gaps = view.dtype != np.uint8 and inside.sum() > GAP_SHARE * inside.size
    return bool((reserved or gaps) and max(solid) >= 0.85 * zero.sum())
