"""The space in which one modality's vectors are compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, unit


@dataclass(frozen=True, eq=False)
class Centring:
    """Takes out what all tiles share, so that a cosine measures what sets a tile apart."""

    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, sample: Floats, standardise: bool) -> Self:
        """From (n, channels) typical vectors. With `standardise`, channels get equal spread."""
        # One imaginary tile at the origin keeps a project of a single tile from centring to zero.
        padded = np.vstack([sample, np.zeros_like(sample, shape=(1, sample.shape[1]))])
        spread = padded.std(0) + 1e-6
        return cls(padded.mean(0), 1 / spread if standardise else np.ones_like(spread))

    def __call__(self, vectors: Floats) -> Floats:
        centred = vectors - self.mean
        centred *= self.scale
        return unit(centred)

    def inverse(self, directions: Floats, like: Floats) -> Floats:
        """Vectors that centre to these unit vectors, as far from the mean as most of `like`."""
        length = np.median(np.linalg.norm((like - self.mean) * self.scale, axis=1))
        return self.mean + length * directions / self.scale
