"""Picking the land out of a sample of a scene, so that what surrounds it can't sway its scaling.

A sample is in the order that `in_patches` gives, so each run of it is a small patch of ground.
The patches that are most like land are the seeds, and the choice grows from them to all patches
like them. How many others there are plays no part.
"""

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.imagery.missing import Values

QUARTER = 4
"""The side of a quarter of a patch, in pixels of the sample."""
PATCH = 4 * QUARTER**2
SEEDS = 12
"""Land needs about this many patches to count. Fewer may be ships or flaws."""
SMOOTHER = 2.5
"""Sea, snow and sand have at least this many times less detail than the land."""
BRIGHTER = 2
"""Cloud and snow are at least this many times brighter than the land."""
DARKER_DB = 4.5
"""To radar, water and sand are at least this much darker than the land."""


def in_patches(values: Values, valid: Bools) -> Values:
    """The valid pixels of (band, row, col) as (band, n), patch by patch and quarter by quarter."""
    side = 2 * QUARTER
    index = np.where(valid, np.arange(valid.size, dtype=np.int32).reshape(valid.shape), -1)
    index = np.pad(index, [(0, -length % side) for length in valid.shape], constant_values=-1)
    nested = index.reshape(len(index) // side, 2, QUARTER, -1, 2, QUARTER)
    order = nested.transpose(0, 3, 1, 4, 2, 5).reshape(-1, PATCH)
    # Whole patches go first, so that a gap does not shift the pixels after it into other patches.
    order = order[np.argsort((order < 0).any(1), kind="stable")]
    return values.reshape(len(values), -1).take(order[order >= 0], axis=1)


def optical_land(brightness: Floats) -> Bools:
    """Which pixels of a sample are land: the ground with the most detail for its brightness."""
    if brightness.size < 4 * SEEDS * PATCH:
        return np.ones(brightness.size, bool)
    brightness = brightness - min(0.0, float(np.percentile(brightness, 1)))
    quarters = _quarters(brightness)
    level = np.maximum(quarters.mean(2).max(1), 1e-30)
    # A median passes over a coast or a cloud's edge, and a patch is land only if all of it is.
    steps = np.median(np.abs(np.diff(quarters)), axis=2).min(1)
    # Dark water's noise is large for its brightness, and a cloud's relief is large in itself.
    # With this power of the brightness, both rank below land.
    detail = steps / level**0.75
    land = _seeds(detail)
    # The bounds never widen, or a great mass of cloud would draw it away bit by bit.
    like = detail >= np.median(detail[land]) / (2 * SMOOTHER)
    for _ in range(3):
        like &= level <= BRIGHTER * np.median(level[land])
        land = like & (detail >= np.median(detail[land]) / SMOOTHER)
    land = _pixels(land, brightness.size)
    # Patches at the edge of a cloud hold slivers of it.
    return land & (brightness <= 1.2 * BRIGHTER * np.median(brightness[land]))


def radar_land(decibels: Floats) -> Bools:
    """Which pixels of a sample are land: the brightest ground, since speckle roughens any."""
    if decibels.size < 4 * SEEDS * PATCH:
        return np.ones(decibels.size, bool)
    # Land has bright scatterers, so it differs more from water at its top than at its middle.
    level = np.sort(_quarters(decibels))[..., -2].min(1)
    land = _seeds(level)
    for _ in range(8):
        land = level >= np.median(level[land]) - DARKER_DB
    return _pixels(land, decibels.size)


def _quarters(sample: Floats) -> Floats:
    """(patch, quarter, pixel)."""
    return sample[: sample.size // PATCH * PATCH].reshape(-1, 4, QUARTER**2)


def _seeds(score: Floats) -> Bools:
    return score >= np.sort(score)[-SEEDS]


def _pixels(patches: Bools, size: int) -> Bools:
    return np.pad(patches.repeat(PATCH), (0, size % PATCH))
