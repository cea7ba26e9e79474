"""Partial randomness hashing (Li and Ren, 2017)."""

import numpy as np

from rsretrieval_gui.plugin import (
    Arrays,
    Device,
    Examples,
    Network,
    Progress,
    Steps,
    projection,
    sample,
    signs,
)
from rsretrieval_hashes.lsh import hyperplanes

_MOST_TILES = 16_384


class Prh(Network, frozen=True, kw_only=True):
    """Random hyperplanes give first codes, and a linear model is fitted to reproduce them."""

    title = "PRH"
    supervised = False
    baseline = True

    ridge: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("ridge", 0.001, 1000)

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        vectors = sample(examples.all_vectors(), _MOST_TILES)
        yield Progress("Fitting the projection", 0, 1)
        channels = vectors.shape[1]
        codes = signs(vectors @ hyperplanes(channels, self.bits))
        scatter = vectors.T @ vectors + self.ridge * np.eye(channels, dtype=np.float32)
        return projection(np.linalg.solve(scatter, vectors.T @ codes))
