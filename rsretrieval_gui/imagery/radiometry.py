"""Choosing the analysis scaling: fixed for calibrated data, else estimated from the land."""

import math
import re
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.imagery.bands import COLOURS
from rsretrieval_gui.imagery.land import optical_land, radar_land
from rsretrieval_gui.imagery.scaling import Scaling
from rsretrieval_gui.imagery.sensors import named_reflectance

LIKE_POLARISED_DB = np.array([-25.0, 2.0])
CROSS_POLARISED_DB = np.array([-32.0, -5.0])
LEAST_SPAN_DB = 24
"""An estimated range is never narrower, or a scene of open sea would be stretched into noise."""
CALIBRATED_DB = (-40, 10)
"""Calibrated backscatter has its median above the first, and nine tenths below the second."""

WHITE_VISIBLE, WHITE_INFRARED = 0.3, 0.6
"""The reflectance that becomes 255."""
HAZE = {"red": 0.025, "green": 0.045, "blue": 0.07}
"""What a clear atmosphere adds to the reflectance seen from orbit."""
REFLECTANCE_GAMMA = 0.6
MID_GREY = 0.42


class Channel(NamedTuple):
    """The evidence on one of red, green and blue."""

    values: Floats
    """A sample of valid stored numbers (magnitudes, where they are complex), patch by patch."""
    role: str
    gain: float
    offset: float
    """As declared: the physical value is `gain * stored + offset`."""


def radar_scaling(channels: list[Channel], clues: str, *, amplitude: bool, iq: bool) -> Scaling:
    """Linear in decibels. `amplitude` says that the type leaves no doubt of it."""
    first = channels[0].values * channels[0].gain + channels[0].offset
    named_db = re.search(r"\b(db|decibels?)\b", clues) and np.percentile(first, 99) < 100
    if not amplitude and (named_db or np.mean(first < 0) > 0.3):
        land = radar_land(first)
        decibels = [c.values[land] * c.gain + c.offset for c in channels]
        ranges = _decibel_ranges(channels, decibels, raw=False)
        stored = [(r - c.offset) / c.gain for r, c in zip(ranges, channels, strict=True)]
        return Scaling("linear", *_ends(stored))

    stated = True if amplitude else _named_amplitude(clues)
    log = np.log10(np.maximum(channels[0].values, 1e-30))
    land = radar_land(log * (10 if stated is False else 20))
    logs = [np.log10(_or_one(c.values[land & (c.values > 0)]) * abs(c.gain)) for c in channels]
    factor = 20 if (_looks_like_amplitude(logs[0]) if stated is None else stated) else 10
    ranges = _decibel_ranges(channels, [factor * log for log in logs], raw=amplitude)
    stored = [r / factor - math.log10(abs(c.gain)) for r, c in zip(ranges, channels, strict=True)]
    return Scaling("log", *_ends(stored), iq=iq)


def optical_scaling(channels: list[Channel], clues: str) -> Scaling:
    """Black at the haze, white near the brightest land, and a camera's curve between them."""
    land = optical_land(np.mean([c.values for c in channels], axis=0))
    channels = [c._replace(values=c.values[land]) for c in channels]
    if calibration := _reflectance(channels, clues):
        gain, offset, hazy = calibration
        ranges = []
        for channel in channels:
            white = WHITE_VISIBLE if channel.role in COLOURS else WHITE_INFRARED
            black = HAZE.get(channel.role, 0) if hazy else 0
            ranges.append((np.array([black, black + white]) - offset) / gain)
        return Scaling("linear", *_ends(ranges), gamma=REFLECTANCE_GAMMA, soft=True)

    low, middle, high = np.array([np.percentile(c.values, [2, 50, 98]) for c in channels]).T
    # Cloud and glint may be far brighter than the ground, which must keep its contrast.
    upper = np.array([np.percentile(c.values, 70) for c in channels])
    span = np.minimum(high - low, np.maximum(8 * (upper - low), np.abs(middle)))
    # Halfway to one span for all keeps the ground's own colour but evens out the bands' gains.
    span = np.sqrt(span * span.mean())
    # A scene of open sea stays dark and flat.
    least = max(0.5 * np.abs(middle).mean(), 10 * span.mean() if _is_noise(channels) else 0)
    span = np.maximum(1.3 * span, 1e-30)
    wide = np.maximum(span, least or 1)
    grey = np.clip(np.mean((middle - low) / span) + 0.05, 0.01, 0.99)
    gamma = math.log(MID_GREY) / math.log(grey)
    low -= 0.05 * wide + 0.05 * (wide - span)
    ends = _ends(list(np.c_[low, low + wide]))
    return Scaling("linear", *ends, gamma=_round(gamma, 0.55, 1), soft=True)


def thematic_scaling(channels: list[Channel]) -> Scaling:
    ranges = [np.percentile(channel.values, [0.1, 99.9]) for channel in channels]
    return Scaling("linear", *_ends([r if r[1] > r[0] else r + np.array([-1, 1]) for r in ranges]))


def _is_noise(channels: list[Channel]) -> bool:
    """Whether no two bands share their detail, as they do on any ground that has some."""
    steps = np.sign(np.diff([channel.values for channel in channels]))
    pairs = np.triu_indices(3, 1)
    agreement, chances = (steps @ steps.T)[pairs], (np.abs(steps) @ np.abs(steps).T)[pairs]
    return bool((np.abs(agreement) < 0.1 * chances).all())


def _named_amplitude(clues: str) -> bool | None:
    if re.search(r"\b(amp|amplitude|magnitude)\b", clues):
        return True
    return False if re.search(r"\b(power|pow|intensity|(sigma|gamma|beta) ?0)\b", clues) else None


def _looks_like_amplitude(log: Floats) -> bool:
    # Taking amplitude for power halves its decibels, which makes it oddly bright and flat.
    low, middle, high = 10 * np.percentile(log, [2, 50, 98])
    return bool(middle > -9 and high - low < 14)


def _decibel_ranges(channels: list[Channel], decibels: list[Floats], *, raw: bool) -> list[Floats]:
    """`raw` numbers are of a type that is seldom calibrated, so they have to fit more closely."""
    middles = [np.median(values) for values in decibels]
    ceiling = LIKE_POLARISED_DB[1] if raw else CALIBRATED_DB[1]
    if min(middles) > CALIBRATED_DB[0] and all(np.percentile(db, 90) < ceiling for db in decibels):
        return [
            CROSS_POLARISED_DB
            if c.role in ("hv", "vh") or (c.role not in ("hh", "vv") and middle < max(middles) - 3)
            else LIKE_POLARISED_DB
            for c, middle in zip(channels, middles, strict=True)
        ]
    ranges = []
    for values, middle in zip(decibels, middles, strict=True):
        tail = np.percentile(values, 98) - middle
        span = max(LEAST_SPAN_DB, 2.6 * tail)
        # Land has bright scatterers. Ground with none is open water, which stays dark.
        grey = np.interp(tail, [3.8, 4.6], [0.25, 0.55])
        ranges.append(middle + span * (np.array([0, 1]) - grey))
    return ranges


def _reflectance(channels: list[Channel], clues: str) -> tuple[float, float, bool] | None:
    """The gain and offset that give reflectance, and whether it includes the atmosphere."""
    first = channels[0]
    counts = bool((first.values == np.round(first.values)).all())
    if counts and (named := named_reflectance(clues)):
        gain, offset, hazy = named.gain, named.offset, named.hazy
    else:
        gain, offset, hazy = first.gain, first.offset, bool(re.search(r"\b(toa|l1c)\b", clues))
    low, middle, high = np.percentile(first.values, [2, 50, 98]) * gain + offset
    # Snow, desert and pictures that merely run from 0 to 1 are too bright for the fixed range.
    fits = low > -0.05 and middle < 0.22 and 0.005 < high < 1.6
    return (gain, offset, hazy) if fits else None


def _or_one(values: Floats) -> Floats:
    return values if values.size else np.ones(1)


def _round(value: float, least: float = -math.inf, most: float = math.inf) -> float:
    """Rounded, so that the last bits of a platform's arithmetic don't change a fingerprint."""
    return float(f"{min(max(value, least), most):.7g}")


def _ends(ranges: list[Floats]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    return tuple(_round(r[0]) for r in ranges), tuple(_round(r[1]) for r in ranges)
