"""Telling SAR from optical imagery: by type, then by name, then by the look of the numbers."""

import re

import numpy as np

from rsretrieval_gui.imagery.bands import POLARISATIONS
from rsretrieval_gui.imagery.raster import Values
from rsretrieval_gui.imagery.scene import Kind

CELL = 8
RADAR = re.compile(
    r"\b(sar|radar|backscatter|s1[a-d]|sentinel ?1[a-d]?|grd[hm]?|slc(?! off)|rtc|[hv][hv]"
    r"|(sigma|gamma|beta) ?(0|nought|naught)|iceye|capella|umbra|t[sd]x1?|terrasar|palsar|alos2"
    r"|radarsat|rs2|rcm\d?|csks\d|nisar|uavsar|sicd|sidd)\b"
)
OPTICAL = re.compile(
    r"\b(optical|rgb|pan|panchromatic|nir|landsat|l[cotem]0\d|s2[a-d]|sentinel ?2[a-d]?|naip"
    r"|qb02|wv0[1-4]|ge01|p[123][abd]s)\b"
)


def guess_kind(values: Values, windows: list[Values], roles: list[str], clues: str) -> Kind:
    """`values` are valid pixels (band, n); `windows` are full-resolution cuts (band, row, col)."""
    if values.dtype.kind == "c" or set(roles) & set(POLARISATIONS):
        return "sar"
    radar, optical = RADAR.search(clues), OPTICAL.search(clues)
    if bool(radar) != bool(optical):
        return "sar" if radar else "optical"
    if len(roles) > 4 or not values.size:
        return "optical"
    if is_iq(values) or _in_decibels(values):
        return "sar"
    if len(roles) == 1 and _is_thematic(values, windows):
        return "other"
    grey = len(roles) <= 2 or (values == values[0]).all()
    if (grey or values.dtype.kind == "f") and values.min() >= 0 and _is_speckled(windows, grey):
        return "sar"
    return "optical"


def is_iq(values: Values) -> bool:
    """Whether the bands are pairs of real and imaginary parts: centred on 0 and alike in spread."""
    if len(values) % 2 or values.dtype.kind not in "if" or not values.size:
        return False
    negative, positive = (values < 0).mean(1), (values > 0).mean(1)
    spread = np.abs(values, dtype=float).mean(1)
    centred = (negative > 0.2) & (np.abs(negative - positive) < 0.1)
    return bool(centred.all() and np.allclose(spread[::2], spread[1::2], rtol=0.2, atol=0))


def _in_decibels(values: Values) -> bool:
    low, middle = np.percentile(values[0], [2, 50])
    return bool(values.dtype.kind == "f" and -70 < low < -3 and middle < 0)


def _is_thematic(values: Values, windows: list[Values]) -> bool:
    """A map of classes or flags has few values, in large flat areas."""
    flat = [(window[0, :, 1:] == window[0, :, :-1]).mean() for window in windows]
    return bool(flat) and len(np.unique(values)) <= 64 and float(np.mean(flat)) > 0.8


def _is_speckled(windows: list[Values], grey: bool) -> bool:
    """Speckle makes even the smoothest ground rough, and its outliers are dark, not bright."""
    measures = [_grain(window) for window in windows if min(window.shape[1:]) > CELL]
    if not measures:
        return False
    smoothest, typical, skew, agreement = np.median(measures, axis=0)
    # Fine detail is the same in all optical bands, where each polarisation has its own speckle.
    independent = grey or agreement < 0.65
    return bool(independent and smoothest > max(0.06, 0.5 * typical) and skew < -0.18)


def _grain(window: Values) -> tuple[float, float, float, float]:
    """Of a window's logarithm: the roughness of its smoothest and its typical cell, the skew of
    its finest detail, and how often its first and last band step the same way."""
    level = np.maximum(window.astype(float), 0)
    level = np.log(level + 0.02 * level.mean() + 1e-30)
    steps = np.diff(level)
    rows, cols = steps.shape[1] // CELL, steps.shape[2] // CELL
    cells = np.abs(steps[0, : rows * CELL, : cols * CELL]).reshape(rows, CELL, cols, CELL)
    smoothest, typical = np.percentile(cells.mean((1, 3)), [10, 50])
    peaks = -np.diff(level[0, 1:-1], 2, axis=1) - np.diff(level[0, :, 1:-1], 2, axis=0)
    skew = (peaks**3).mean() / (peaks.std() ** 3 + 1e-30)
    return smoothest, typical, skew, (np.sign(steps[0]) == np.sign(steps[-1])).mean()
