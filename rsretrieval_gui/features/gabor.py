"""The texture features of CM-CBIR: the mean and standard deviation of 54 Gabor responses."""

import hashlib
import math

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Extractor, Model

FREQUENCIES = tuple(1 / 3 / 2**octave for octave in range(6))
"""Cycles per pixel: six octaves, the highest of which keeps its pass band under Nyquist."""
ANGLES = tuple(range(0, 180, 20))
"""Degrees. The paper's own, 0 to 80 in steps of 10, leave half of all directions unseen."""


class Gabor(Extractor):
    """A cell holds each response's mean magnitude, then its mean square, so both pool exactly."""

    standardise = True

    def __init__(self, tiling: Tiling, angles: tuple[float, ...] = ANGLES) -> None:
        # The cell divides the tile and the stride where it can, so that tiles are exact.
        common = math.gcd(tiling.tile, tiling.stride)
        sides = [side for side in range(16, 49) if common % side == 0]
        self.cell = min(sides, key=lambda side: abs(side - 32), default=32)
        self.halo = math.ceil(160 / self.cell)  # Three sigma of the widest kernel.
        self.block = 8 * round(160 / self.cell) - 2 * self.halo  # A side that suits the FFT.
        self.angles = angles
        self.channels = 2 * len(FREQUENCIES) * len(angles)
        recipe = hashlib.sha256(repr((FREQUENCIES, angles)).encode()).hexdigest()[:8]
        self.fingerprint = f"gabor-{self.cell}-{recipe}"

    def vectors(self, pooled: Floats) -> Floats:
        mean, square = np.split(pooled, 2, axis=-1)
        return np.concatenate([mean, np.sqrt(np.maximum(square - mean**2, 0))], axis=-1)

    def load(self, device: Device) -> Steps[Model]:
        yield Progress("Preparing the filters", 0, 0)
        from rsretrieval_gui.features.gabor_bank import GaborBank

        return GaborBank(FREQUENCIES, self.angles, self.cell, self.halo, device)
