"""The analysis scaling: one fixed map from a scene's stored numbers to 8-bit RGB."""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from rsretrieval_gui.core.arrays import Bytes, Pixels
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.missing import Missing, Values
from rsretrieval_gui.imagery.raster import Raster, Shape

TOE = 0.06
"""With soft ends, levels below this one fade towards black and are not cut off."""
KNEE, SHOULDER = 0.65, 0.2
"""With soft ends, levels above the knee grow as a logarithm, at a rate set by the shoulder."""


class Scaling(Struct, frozen=True, omit_defaults=True):
    """`low` becomes 0 and `high` 255, for red, green and blue in turn. The default keeps 8 bits."""

    curve: Literal["none", "palette", "linear", "log"] = "none"
    """With "log", `low` and `high` are base-10 logarithms of the stored numbers."""
    low: tuple[float, ...] = (0.0, 0.0, 0.0)
    high: tuple[float, ...] = (255.0, 255.0, 255.0)
    gamma: float = 1.0
    iq: bool = False
    """The bands are pairs, each the real and imaginary part of one image."""
    soft: bool = False
    """The ends roll off as on film, so water below `low` and sand above `high` still show."""


def render(
    raster: Raster,
    rgb_bands: Sequence[int],
    scaling: Scaling,
    missing: Missing,
    box: Box,
    sketch: Shape | None = None,
) -> Pixels:
    """A box inside the raster as RGB: in full, or quickly decimated to the shape `sketch`."""
    bands = list(dict.fromkeys(_stored_bands(rgb_bands, scaling.iq)))
    if sketch:
        values, valid = raster.sketch(bands, missing, box, sketch)
    else:
        values, valid = raster.read(bands, missing, box)
    if scaling.curve == "palette":
        rgb = _palette(raster).take(values[0], axis=1, mode="clip")
    elif scaling.curve == "none" and len(bands) == 3 and values.dtype == np.uint8:
        rgb = values
    else:
        rgb = np.empty((3, *valid.shape), np.uint8)
        recipes = list(zip(rgb_bands, scaling.low, scaling.high, strict=True))
        for channel, (band, low, high) in enumerate(recipes):
            if (same := recipes.index((band, low, high))) < channel:
                rgb[channel] = rgb[same]
            else:
                plane = magnitude(values, bands, band, scaling.iq)
                rgb[channel] = _to_bytes(plane, scaling, low, high)
    if not valid.all():
        rgb *= valid
    return Pixels(rgb, valid)


def _stored_bands(bands: Sequence[int], iq: bool) -> list[int]:
    """The stored bands that `bands` are computed from."""
    if not iq:
        return list(bands)
    return [(band - 1) // 2 * 2 + part for band in bands for part in (1, 2)]


def magnitude(values: Values, bands: list[int], band: int, iq: bool) -> Values:
    """One band as real numbers, out of `values`, which hold `bands`."""
    planes = [values[bands.index(b)] for b in _stored_bands([band], iq)]
    if iq:
        return np.hypot(planes[0], planes[1], dtype=np.float32)
    return np.abs(planes[0]) if values.dtype.kind == "c" else planes[0]


def _palette(raster: Raster) -> Bytes:
    """(3, index)."""
    return np.array(list(raster.first.colormap(1).values()), np.uint8).T[:3]


def _to_bytes(plane: Values, scaling: Scaling, low: float, high: float) -> Bytes:
    if scaling.curve == "none" and plane.dtype == np.uint8:
        return plane
    if plane.dtype.kind in "iu" and plane.itemsize <= 2:
        return _lookup_table(plane.dtype.str, scaling, low, high).take(
            plane.view(f"u{plane.itemsize}")
        )
    return _apply_curve(plane, scaling, low, high)


@functools.lru_cache(maxsize=64)
def _lookup_table(dtype: str, scaling: Scaling, low: float, high: float) -> Bytes:
    size = np.dtype(dtype).itemsize
    return _apply_curve(np.arange(256**size, dtype=f"u{size}").view(dtype), scaling, low, high)


def _apply_curve(plane: Values, scaling: Scaling, low: float, high: float) -> Bytes:
    with np.errstate(all="ignore"):
        level = plane.astype(np.float32)
        if scaling.curve == "log":
            np.log10(level, out=level)
        level -= low
        level *= 1 / (high - low)
        if scaling.soft:
            dark = level < TOE
            level[dark] = TOE * np.exp(level[dark] / TOE - 1)
        np.fmax(level, 0, out=level)  # Also turns NaN into 0.
        if scaling.gamma != 1:
            level **= scaling.gamma
        if scaling.soft:
            bright = level > KNEE
            level[bright] = KNEE + SHOULDER * np.log1p((level[bright] - KNEE) / SHOULDER)
        np.minimum(level, 1, out=level)
        level *= 255
        level += 0.5
    return level.astype(np.uint8)
