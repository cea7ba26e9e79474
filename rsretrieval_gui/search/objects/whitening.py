"""The space in which fine cells are compared."""

from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats


class Whitening(NamedTuple):
    """Principal components of typical cells, half whitened: whole whitening would raise noise."""

    mean: Floats
    projection: Floats
    """(channels, components), which gives typical cells a length of 1."""
    evenness: float
    """Cells are divided by their length to this power: 0 leaves them, and 1 makes them unit."""
    weight: float
    """They are then multiplied by this."""

    @classmethod
    def fit(cls, sample: Floats, components: int, evenness: float, weight: float) -> Self:
        """From (n, channels) typical cells."""
        mean, spread = sample.mean(0), sample.std(0)
        spread += 0.1 * spread.mean() + 1e-6
        standard = (sample - mean) / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / len(sample))
        gains = (variances[-components:] + 1e-3).clip(1e-3) ** -0.25
        projection = axes[:, -components:] * gains
        projection /= max(np.linalg.norm(standard @ projection, axis=1).mean(), 1e-3)
        return cls(mean, (projection / spread[:, None]).astype(np.float32), evenness, weight)

    def __call__(self, cells: Floats) -> Floats:
        """(..., channels) to (..., components)."""
        flat = cells.reshape(-1, cells.shape[-1]) @ self.projection - self.mean @ self.projection
        squares = np.einsum("ij,ij->i", flat, flat) + 1e-9
        flat *= (self.weight * squares ** (-self.evenness / 2))[:, None]
        return flat.reshape(*cells.shape[:-1], -1)
