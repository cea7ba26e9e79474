"""Fine detail that is too plentiful to draw shape by shape: tree crowns and noise.

Each texture wraps round at its own period, so together they do not repeat.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import fft

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.sample.chance import dice

CROWN_PERIOD = 700
CROWN_SPACING = 5


class Textures(NamedTuple):
    """All are float32 (..., row, col). The noises have mean 0 and deviation 1."""

    grain: Floats
    patches: Floats
    hills: Floats
    waves: Floats
    crowns: Floats
    """Five planes: the offset in cols and in rows from the trunk of the tree overhead, the crown's
    radius (0 under open sky), and two uniform lots: whether the tree grows, and its hue."""


def textures_in(box: Box, seed: int) -> Textures:
    rows, cols = np.arange(box.row, box.bottom), np.arange(box.col, box.right)
    return Textures(
        *(
            whole.take(rows, -2, mode="wrap").take(cols, -1, mode="wrap")
            for whole in _textures(seed)
        )
    )


@lru_cache(maxsize=2)
def _textures(seed: int) -> Textures:
    return Textures(
        grain=_noise(seed, 486, largest=14, falloff=0.7),
        patches=_noise(seed, 1080, largest=220, falloff=1.45),
        hills=_noise(seed, 1250, largest=330, falloff=2.5),
        waves=_noise(seed, 640, largest=7, falloff=1.6, stretch=3),
        crowns=_crowns(seed),
    )


def _noise(seed: int, period: int, largest: float, falloff: float, stretch: float = 1) -> Floats:
    """Noise whose amplitude is frequency ** -falloff, at wavelengths below `largest`."""
    white = dice(seed, "noise", period).standard_normal((period, period), np.float32)
    across, down = fft.rfftfreq(period), fft.fftfreq(period)[:, None]
    power = (across + down / 2) ** 2 + (stretch * (down - across / 2)) ** 2 + largest**-2
    noise = fft.irfft2(fft.rfft2(white) * power.astype(np.float32) ** (-falloff / 2))
    return (noise - noise.mean()) / noise.std()


def _crowns(seed: int) -> Floats:
    rng = dice(seed, "crowns")
    spots = np.array(list(product(range(0, CROWN_PERIOD, CROWN_SPACING), repeat=2)))
    trunks = spots + rng.integers(0, CROWN_SPACING, spots.shape)
    radius = np.sort(2 + 3 * rng.random(len(trunks)) ** 2.2)
    trunks = rng.permutation(trunks)
    # Larger trees are drawn later, so they overtop the others.
    margin = 2 * CROWN_SPACING
    sheet = Image.new("I", (CROWN_PERIOD + 2 * margin,) * 2, -1)
    draw = ImageDraw.Draw(sheet)
    for tree, (trunk, reach) in enumerate(
        zip((trunks + margin).tolist(), radius.round().tolist(), strict=True)
    ):
        draw.circle(trunk, reach, tree)
    overhead = np.array(sheet)
    for _ in range(2):
        wrapped = np.maximum(overhead[: 2 * margin], overhead[CROWN_PERIOD:])
        overhead = np.concatenate([wrapped, overhead[2 * margin : CROWN_PERIOD]]).T
    position = np.indices(overhead.shape)[::-1] - margin
    offset = (position - trunks.T[:, overhead] + margin) % CROWN_PERIOD - margin
    traits = np.vstack([radius + 0.6, rng.random((2, len(trunks)))])[:, overhead]
    return np.concatenate([offset, traits], dtype=np.float32) * (overhead >= 0)
