"""Randomness that depends on the seed and the place alone, so windows agree where they meet."""

import zlib

import numpy as np
from numpy.random import Generator

from rsretrieval_gui.core.arrays import Floats


def dice(seed: int, purpose: str, *place: int) -> Generator:
    """The random stream for one purpose at one place of a lattice."""
    words = (seed, zlib.crc32(purpose.encode()), *place)
    return np.random.default_rng([int(word) % 2**64 for word in words])


def wander(rng: Generator, along: Floats, *waves: tuple[float, float]) -> Floats:
    """A smooth curve over `along`: a sum of sines of about these (wavelength, amplitude)."""
    wavelength, amplitude = np.transpose(waves)
    frequency = 2 * np.pi / wavelength * rng.uniform(0.8, 1.25, len(waves))
    phase = rng.uniform(0, 2 * np.pi, len(waves))
    return (np.sin(along[..., None] * frequency + phase) * amplitude).sum(axis=-1)
