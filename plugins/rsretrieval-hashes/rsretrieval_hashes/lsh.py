"""Locality-sensitive hashing by random hyperplanes (Charikar, 2002)."""

import numpy as np

from rsretrieval_gui.plugin import (
    Arrays,
    Device,
    Examples,
    Floats,
    Network,
    Progress,
    Steps,
    projection,
)


def hyperplanes(channels: int, bits: int) -> Floats:
    """(channels, bits) seeded, independent Gaussian normals."""
    return np.random.default_rng(0).standard_normal((channels, bits), np.float32)


class Lsh(Network, frozen=True, kw_only=True):
    """Two vectors differ in a bit with a chance of their angle over pi."""

    title = "LSH"
    supervised = False
    baseline = True

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        yield Progress("Drawing hyperplanes", 0, 1)
        return projection(hyperplanes(examples.all_vectors().shape[1], self.bits))
