"""Telling SAR, optical imagery and other rasters apart: by type, by name, then by their look."""

import numpy as np

from rsretrieval_gui.imagery.band_names import POLARISATIONS
from rsretrieval_gui.imagery.bands import COLOURS
from rsretrieval_gui.imagery.missing import Values
from rsretrieval_gui.imagery.scene import Kind
from rsretrieval_gui.imagery.sensors import TABLE, mentions, named_kind

CELL = 8


def stated_kind(values: Values, roles: list[str], clues: str) -> Kind | None:
    """The kind, where the type of the numbers, the bands or the name leave no doubt of it."""
    if values.dtype.kind == "c" or set(roles) & set(POLARISATIONS):
        return "sar"
    if set(COLOURS) <= set(roles):
        return "optical"
    if _may_be_surface(values, roles) and mentions(TABLE.any_sensor.terrain, clues):
        return "other"
    return named_kind(clues)


def guess_kind(values: Values, windows: list[Values], roles: list[str], clues: str) -> Kind:
    """`values` are valid pixels (band, n); `windows` are full-resolution cuts (band, row, col)."""
    if stated := stated_kind(values, roles, clues):
        return stated
    if len(roles) > 4 or not values.size:
        return "optical"
    if _may_be_surface(values, roles) and values.dtype.kind != "u" and _is_terrain(windows):
        return "other"
    if is_iq(values) or _in_decibels(values):
        return "sar"
    if len(roles) == 1 and _is_thematic(values, windows):
        return "other"
    grey = is_grey(values)
    if (grey or values.dtype.kind == "f") and values.min() >= 0 and _is_speckled(windows, grey):
        return "sar"
    return "optical"


def is_grey(values: Values) -> bool:
    """Whether these bands make no colour picture. A grey one may bear a few coloured marks."""
    return len(values) <= 2 or bool(values.size and (values == values[0]).all(0).mean() > 0.95)


def is_iq(values: Values) -> bool:
    """Whether the bands are pairs of real and imaginary parts: centred on 0 and alike in spread."""
    if len(values) % 2 or values.dtype.kind not in "if" or not values.size:
        return False
    negative, positive = (values < 0).mean(1), (values > 0).mean(1)
    spread = np.abs(values, dtype=float).mean(1)
    centred = (negative > 0.2) & (np.abs(negative - positive) < 0.1)
    return bool(centred.all() and np.allclose(spread[::2], spread[1::2], rtol=0.2, atol=0))


def _may_be_surface(values: Values, roles: list[str]) -> bool:
    return len(roles) == 1 and values.itemsize > 1


def _in_decibels(values: Values) -> bool:
    if values.dtype.kind != "f":
        return False
    low, middle = np.percentile(values[0], [2, 50])
    return bool(-70 < low < -3 and middle < 0)


def _is_thematic(values: Values, windows: list[Values]) -> bool:
    """A map of classes or flags has few values, in large flat areas."""
    flat = [(window[0, :, 1:] == window[0, :, :-1]).mean() for window in windows]
    return bool(flat) and len(np.unique(values)) <= 64 and float(np.mean(flat)) > 0.8


def _is_terrain(windows: list[Values]) -> bool:
    """Heights go on changing with distance, where a picture changes most from pixel to pixel."""
    planes = [window[0].astype(float) for window in windows if min(window.shape[1:]) > 2 * CELL]
    changes = [
        [np.abs(plane[lag:] - plane[:-lag]).mean() for lag in (1, 2 * CELL)] for plane in planes
    ]
    ratios = [near / far for near, far in changes if far]
    return bool(ratios) and float(np.median(ratios)) < 0.2


def _is_speckled(windows: list[Values], grey: bool) -> bool:
    """Speckle makes even the smoothest ground rough, and its outliers are dark, not bright."""
    shapes = {window.shape for window in windows if min(window.shape[1:]) > CELL}
    if not shapes:
        return False
    stacks = (np.stack([w for w in windows if w.shape == shape], 1) for shape in shapes)
    smoothest, typical, skew, agreement = np.median(np.hstack([*map(_grain, stacks)]), axis=1)
    # Fine detail is the same in all optical bands, where each polarisation has its own speckle.
    # So has the sensor's noise over dark water, but that has no tail of bright values.
    independent = grey or (agreement < 0.65 and np.median([_tail(w) for w in windows]) > 1.1)
    even = smoothest > max(0.06, 0.5 * typical) and skew < -0.13
    # Where calm water is rounded to the last few grey levels, it is rough only in places.
    return bool(independent and (even or (smoothest > 0.1 and skew < -0.5)))


def _tail(window: Values) -> float:
    """How many times further a window's values reach above their median than below it."""
    low, middle, high = np.percentile(window[0], [10, 50, 90])
    return float((high - middle) / (middle - low + 1e-30))


def _grain(windows: Values) -> tuple[Values, Values, Values, Values]:
    """Of the logarithm of each of (band, window, row, col): the roughness of its smoothest and its
    typical cell, the skew of its finest detail, and how often its first and last band step the
    same way."""
    count, rows, cols = windows.shape[1], windows.shape[2] // CELL, windows.shape[3] // CELL
    if (windows == windows[0]).all():  # A grey picture is often stored as three bands.
        windows = windows[:1]
    squares = windows[..., : rows * CELL, : cols * CELL].reshape(-1, rows, CELL, cols, CELL)
    cells = squares.swapaxes(2, 3).reshape(-1, count, rows * cols, CELL, CELL)
    cells = np.maximum(cells.astype(float), 0)
    # Each cell is measured by itself, so that a coast in the window does not drown the sea.
    cells = np.log(cells + 0.02 * cells.mean((3, 4), keepdims=True) + 1e-30)
    steps, first, whole = np.diff(cells), cells[0], (1, 2, 3)
    smoothest, typical = np.percentile(np.abs(steps[0]).mean((2, 3)), [10, 50], axis=1)
    peaks = -np.diff(first[..., 1:-1, :], 2, axis=3) - np.diff(first[..., 1:-1], 2, axis=2)
    skew = (peaks**2 * peaks).mean(whole) / (peaks.std(whole) ** 3 + 1e-30)
    return smoothest, typical, skew, (np.sign(steps[0]) == np.sign(steps[-1])).mean(whole)
