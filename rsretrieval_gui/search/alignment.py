"""Learning a space that two modalities share, from tiles of the same ground."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Arrays, Floats, Ints, unit

DIRECTIONS = 64
LANDMARKS = 256


@dataclass(frozen=True)
class CanonicalAxes:
    mean: Floats
    matrix: Floats

    def __call__(self, vectors: Floats) -> Floats:
        return unit((vectors - self.mean) @ self.matrix)


class Alignment(NamedTuple):
    """Takes each modality's vectors to unit vectors that agree for the same ground."""

    first: CanonicalAxes
    second: CanonicalAxes
    pairs: int
    """How many it was fitted on."""
    landmarks: Floats
    """(2, n, directions): a sample of those pairs, as each side projects them."""

    @classmethod
    def fit(cls, first: Floats, second: Floats, weights: Floats | None = None) -> Self:
        """Regularised canonical correlation analysis of (n, channels) pairs.

        Each direction is weighted by its correlation, so that those which are mostly chance fade.
        """
        weights = np.ones(len(first)) if weights is None else weights
        weights = (weights / weights.sum()).astype(np.float32)
        # Even many pairs need the floor: neighbouring tiles are far from independent.
        ridge = 0.45 + first.shape[1] / len(first)
        means, centred, whiteners = [], [], []
        for vectors in (first, second):
            means.append(weights @ vectors)
            centred.append((vectors - means[-1]) * np.sqrt(weights)[:, None])
            covariance = (centred[-1].T @ centred[-1]).astype(np.float64)
            spread = np.sqrt(covariance.diagonal()) + 1e-6
            values, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
            whiteners.append(axes / np.sqrt(values + ridge) / spread[:, None])
        cross = whiteners[0].T @ (centred[0].T @ centred[1]) @ whiteners[1]
        left, correlations, right = np.linalg.svd(cross)
        one, other = (
            CanonicalAxes(mean, (whitener @ axes * correlations)[:, :DIRECTIONS].astype(np.float32))
            for mean, whitener, axes in zip(means, whiteners, (left, right.T), strict=True)
        )
        rows = np.random.default_rng(0).permutation(len(first))[:LANDMARKS]
        return cls(one, other, len(first), np.stack([one(first[rows]), other(second[rows])]))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        first, second = (CanonicalAxes(arrays[f"mean{n}"], arrays[f"matrix{n}"]) for n in (1, 2))
        return cls(first, second, int(arrays["pairs"]), arrays["landmarks"])

    def to_arrays(self) -> Arrays:
        return {
            "mean1": self.first.mean,
            "matrix1": self.first.matrix,
            "mean2": self.second.mean,
            "matrix2": self.second.matrix,
            "pairs": np.array(self.pairs),
            "landmarks": self.landmarks,
        }

    @property
    def detailed(self) -> bool:
        """Whether it had pairs enough to learn what sets one place apart, and not only its kind."""
        return self.pairs >= 4 * len(self.first.mean)

    def reversed(self) -> "Alignment":
        return Alignment(self.second, self.first, self.pairs, self.landmarks[::-1])

    def targets(self, second: Floats) -> Floats:
        """The second side's vectors as they are searched: hubs shortened, and loners lengthened.

        A hub lies close to many of the first side's tiles, and would be a hit for every query.
        """

        def crowding(vectors: Floats) -> Floats:  # A soft maximum of the cosines to the landmarks.
            return np.log(np.exp(20 * (vectors @ self.landmarks[0].T)).mean(axis=1)) / 20

        vectors = self.second(second)
        return (
            vectors * (1 - 0.7 * (crowding(vectors) - crowding(self.landmarks[1]).mean()))[:, None]
        )

    def own_place_ranks(self, first: Floats, second: Floats) -> Ints:
        """For each of `first`, how many of `second` match it as well as the one in its own row."""
        scores = self.first(first) @ self.targets(second).T
        return (scores >= scores.diagonal()[:, None]).sum(1) - 1

    def cosines(self, first: Floats, second: Floats) -> Floats:
        """(n,) for pairs."""
        return np.einsum("ij,ij->i", self.first(first), self.second(second))
