"""A stratified random check of a threshold: how much above it is right, and how much was missed."""

import math
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints

DRAWS = 14, 12, 10
"""From above the threshold, just below it and far below it."""
CONFIDENCE = 0.95


class Tally(NamedTuple):
    size: float
    """How many tiles' worth of ground the stratum holds."""
    answered: int
    right: int


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Estimate(NamedTuple):
    precision: Interval | None
    """The share of the ground above the threshold that is right. None until a tile there has an
    answer."""
    missed: Interval | None
    """How many tiles' worth below the threshold is right. None until both strata there have one."""

    def __str__(self) -> str:
        precision, missed = self
        sentences = []
        if precision:
            sentences.append(
                f"About {precision.value:.0%} of the ground above the threshold is right "
                f"({precision.low:.0%} to {precision.high:.0%})."
            )
        if missed and missed.value:
            sentences.append(
                f"About {max(1, missed.value):,.0f} tiles' worth lies below it and was missed "
                f"({math.floor(missed.low):,} to {math.ceil(missed.high):,})."
            )
        elif missed:
            sentences.append(
                "The check found nothing missed below the threshold, but can't rule out "
                f"{math.ceil(missed.high):,} tiles' worth."
                if missed.high
                else "Nothing lies below the threshold."
            )
        if not sentences:
            return "Answer more tiles for an estimate."
        return " ".join([*sentences, f"Ranges are at {CONFIDENCE:.0%} confidence."])


def draw(
    scores: Floats, sizes: Floats, threshold: float, random: np.random.Generator
) -> list[tuple[float, Ints]]:
    """For each stratum, its size and the places drawn from it, by their index in `scores`.

    A place's chance follows its size. One is drawn from each equal slice of a stratum's ranking, so
    that the draws cover its range of scores. Most misses lie just below the threshold, so that
    stratum is kept small: as large as the one above, but from a tenth to a half of all below.
    """
    order = np.argsort(-scores)
    above, below = np.split(order, [np.count_nonzero(scores >= threshold)])
    near = np.clip(sizes[above].sum(), sizes[below].sum() / 10, sizes[below].sum() / 2)
    strata = above, *np.split(below, [np.searchsorted(sizes[below].cumsum(), near)])
    drawn: list[tuple[float, Ints]] = []
    for places, count in zip(strata, DRAWS, strict=True):
        size = float(sizes[places].sum())
        if len(places) > count:
            spots = (np.arange(count) + random.random(count)) / count * size
            places = places[np.searchsorted(sizes[places].cumsum()[:-1], spots)]
        drawn.append((size, places))
    return drawn


def estimate(above: Tally, *below: Tally) -> Estimate:
    """The strata's intervals add in quadrature on each side: Zou and Donner's MOVER (2008)."""
    precision = _share(above) if above.answered else None
    below = tuple(tally for tally in below if tally.size)
    if not all(tally.answered for tally in below):
        return Estimate(precision, None)
    value, low, high = np.reshape([np.multiply(_share(t), t.size) for t in below], (-1, 3)).T
    total = float(value.sum())
    return Estimate(
        precision,
        Interval(total, total - math.hypot(*value - low), total + math.hypot(*high - value)),
    )


def _share(tally: Tally) -> Interval:
    """With Jeffreys' interval, which keeps its coverage on a dozen answers."""
    from scipy.special import betaincinv

    _, answered, right = tally
    tail = (1 - CONFIDENCE) / 2
    low, high = betaincinv(right + 0.5, answered - right + 0.5, [tail, 1 - tail]).tolist()
    return Interval(right / answered, low if right else 0.0, high if right < answered else 1.0)
