"""Choosing the analysis scaling: fixed for calibrated data, else estimated once, robustly."""

import math
import re
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.imagery.bands import COLOURS
from rsretrieval_gui.imagery.scaling import Scaling

LIKE_POLARISED_DB = np.array([-25.0, 2.0])
CROSS_POLARISED_DB = np.array([-32.0, -5.0])
LEAST_SPAN_DB = 22
"""An estimated range is never narrower, or a scene of open sea would be stretched into noise."""

WHITE_VISIBLE, WHITE_INFRARED = 0.3, 0.6
"""The reflectance that becomes 255."""
HAZE = {"red": 0.025, "green": 0.045, "blue": 0.07}
"""What a clear atmosphere adds to the reflectance seen from orbit."""
REFLECTANCE_GAMMA = 0.6
MID_GREY = 0.42


class Channel(NamedTuple):
    """The evidence on one of red, green and blue."""

    values: Floats
    """A sample of valid stored numbers (magnitudes, where they are complex)."""
    role: str
    gain: float
    offset: float
    """As declared: the physical value is `gain * stored + offset`."""


def radar_scaling(channels: list[Channel], clues: str, *, amplitude: bool, iq: bool) -> Scaling:
    """Linear in decibels. `amplitude` says that the type leaves no doubt of it."""
    first = channels[0].values * channels[0].gain + channels[0].offset
    named_db = re.search(r"\b(db|decibels?)\b", clues) and np.percentile(first, 99) < 100
    if not amplitude and (named_db or np.mean(first < 0) > 0.3):
        decibels = [c.values * c.gain + c.offset for c in channels]
        ranges = _decibel_ranges(channels, decibels)
        stored = [(r - c.offset) / c.gain for r, c in zip(ranges, channels, strict=True)]
        return Scaling("linear", *_ends(stored))

    logs = [np.log10(_or_one(c.values[c.values > 0]) * abs(c.gain)) for c in channels]
    factor = 20 if amplitude or _is_amplitude(logs[0], clues) else 10
    ranges = _decibel_ranges(channels, [factor * log for log in logs])
    stored = [r / factor - math.log10(abs(c.gain)) for r, c in zip(ranges, channels, strict=True)]
    return Scaling("log", *_ends(stored), iq=iq)


def optical_scaling(channels: list[Channel], clues: str) -> Scaling:
    """Black at the haze, white near the brightest ground, and a camera's curve between them."""
    if calibration := _reflectance(channels, clues):
        gain, offset, hazy = calibration
        ranges = []
        for channel in channels:
            white = WHITE_VISIBLE if channel.role in COLOURS else WHITE_INFRARED
            black = HAZE.get(channel.role, 0) if hazy else 0
            ranges.append((np.array([black, black + white]) - offset) / gain)
        return Scaling("linear", *_ends(ranges), gamma=REFLECTANCE_GAMMA)

    low, middle, high = np.array([np.percentile(c.values, [0.5, 50, 99.5]) for c in channels]).T
    # Cloud and glint may be far brighter than the ground, which must keep its contrast.
    upper = np.array([np.percentile(c.values, 70) for c in channels])
    span = np.minimum(high - low, np.maximum(8 * (upper - low), np.abs(middle)))
    # Halfway to one span for all keeps the ground's own colour but evens out the bands' gains.
    span = np.sqrt(span * span.mean())
    # A scene of open sea stays dark and flat.
    wide = np.maximum(1.15 * span, 0.5 * np.abs(middle).mean() or 1)
    low -= 0.02 * wide + 0.1 * (wide - 1.15 * span)
    gamma = math.log(MID_GREY) / math.log(np.clip(np.mean((middle - low) / wide), 0.01, 0.99))
    return Scaling("linear", *_ends(list(np.c_[low, low + wide])), gamma=_round(gamma, 0.55, 1))


def thematic_scaling(channels: list[Channel]) -> Scaling:
    ranges = [np.percentile(channel.values, [0.1, 99.9]) for channel in channels]
    return Scaling("linear", *_ends([r if r[1] > r[0] else r + np.array([-1, 1]) for r in ranges]))


def _is_amplitude(log: Floats, clues: str) -> bool:
    if re.search(r"\b(amp|amplitude|magnitude)\b", clues):
        return True
    if re.search(r"\b(power|pow|intensity|(sigma|gamma|beta) ?0)\b", clues):
        return False
    # Taking amplitude for power halves its decibels, which makes it oddly bright and flat.
    low, middle, high = 10 * np.percentile(log, [2, 50, 98])
    return bool(middle > -9 and high - low < 14)


def _decibel_ranges(channels: list[Channel], decibels: list[Floats]) -> list[Floats]:
    middles = [np.median(values) for values in decibels]
    # Numbers are taken for calibrated where nearly all of them fit the calibrated range.
    if min(middles) > -40 and all(np.percentile(db, 90) < LIKE_POLARISED_DB[1] for db in decibels):
        return [
            CROSS_POLARISED_DB
            if c.role in ("hv", "vh") or (c.role not in ("hh", "vv") and middle < max(middles) - 3)
            else LIKE_POLARISED_DB
            for c, middle in zip(channels, middles, strict=True)
        ]
    ranges = []
    for values, middle in zip(decibels, middles, strict=True):
        low, high = np.percentile(values, [1, 99.5])
        low = max(low, middle - LEAST_SPAN_DB)
        margin = max(0, LEAST_SPAN_DB - (high - low)) / 2
        ranges.append(np.array([low - margin, high + margin]))
    return ranges


def _reflectance(channels: list[Channel], clues: str) -> tuple[float, float, bool] | None:
    """The gain and offset that give reflectance, and whether it includes the atmosphere."""
    first = channels[0]
    counts = bool((first.values == np.round(first.values)).all())
    if counts and re.search(r"\bl[cote]0[4-9] l2s[pr]\b", clues):
        gain, offset, hazy = 2.75e-5, -0.2, False
    elif counts and (match := re.search(r"\bmsil(1c|2a) \w+ n(\d{4})\b", clues)):
        gain, offset, hazy = 1e-4, -0.1 if int(match[2]) >= 400 else 0, match[1] == "1c"
    else:
        gain, offset, hazy = first.gain, first.offset, bool(re.search(r"\b(toa|l1c)\b", clues))
    low, middle, high = np.percentile(first.values, [2, 50, 98]) * gain + offset
    # Snow, desert and pictures that merely run from 0 to 1 are too bright for the fixed range.
    return (gain, offset, hazy) if low > -0.05 and 0.005 < middle < 0.22 and high < 1.6 else None


def _or_one(values: Floats) -> Floats:
    return values if values.size else np.ones(1)


def _round(value: float, least: float = -math.inf, most: float = math.inf) -> float:
    """Rounded, so that the last bits of a platform's arithmetic don't change a fingerprint."""
    return float(f"{min(max(value, least), most):.7g}")


def _ends(ranges: list[Floats]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    return tuple(_round(r[0]) for r in ranges), tuple(_round(r[1]) for r in ranges)
