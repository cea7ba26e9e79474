"""The typical ground against which an example is scored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from cachetools import LRUCache

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.search.centring import Centring

SAMPLE_SIZE = 2048
WIDE = 1024
"""Vectors with more channels than this are whitened through that many rows of the sample."""

Projection = Callable[[Floats], Floats]
"""Takes (n, channels) vectors, as the extractor gives them, to where they are compared."""


def sample_rows(count: int, size: int = SAMPLE_SIZE) -> Ints:
    """Up to `size` of `count` rows, in a random order that is the same on every call."""
    return np.random.default_rng(0).choice(count, min(count, size), replace=False)


@dataclass(frozen=True, eq=False)
class Background:
    """A sample of typical ground, in the space where vectors are compared."""

    vectors: Floats
    """(n, channels), in random order."""

    def discriminant(self, target: Floats) -> Floats:
        """The direction that best tells `target` from typical ground, scaled to give it 1.

        This is linear discriminant analysis of one exemplar (Hariharan, Malik and Ramanan 2012).
        """
        if len(target) <= WIDE:
            direction = self._inverse @ target
        else:  # By the Woodbury identity.
            rows = self.vectors[:WIDE]
            direction = target - self._inverse @ (rows @ target) @ rows / len(rows)
        return direction / max(float(direction @ target), 1e-12)

    @cached_property
    def _inverse(self) -> Floats:
        """Of the vectors' covariance, which is shrunk more the fewer they are."""
        count, channels = self.vectors.shape
        rows = self.vectors if channels <= WIDE else self.vectors[:WIDE]
        gram = (rows.T @ rows if channels <= WIDE else rows @ rows.T) / len(rows)
        ridge = 0.3 / channels + 2 / count
        return np.linalg.inv(gram + ridge * np.eye(len(gram), dtype=gram.dtype))


class ClassPatches(NamedTuple):
    """The training patches of one class in one modality."""

    vectors: Floats
    weights: Floats

    @property
    def composite(self) -> Floats:
        """CM-CBIR's composite: the weighted mean, which with equal weights is the plain one."""
        return np.average(self.vectors, axis=0, weights=self.weights).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Reference:
    """What is known of one sensor's ground. Vectors are as the extractor gives them."""

    modality: str
    vectors: Floats
    """(n, channels): typical windows, in random order. There are none until a scene is indexed."""
    centring: Centring
    patches: Callable[[], Mapping[str, ClassPatches]] = dict
    """The training patches by class. It is a call because they may have to be extracted."""
    _projected: LRUCache[Projection, Background] = field(default_factory=lambda: LRUCache(3))

    @classmethod
    def of(cls, modality: str, vectors: Floats, standardise: bool) -> Self:
        return cls(modality, vectors, Centring.fit(vectors, standardise))

    def with_patches(self, patches: Callable[[], Mapping[str, ClassPatches]]) -> Self:
        return replace(self, patches=patches)

    def background(self, projection: Projection) -> Background:
        if projection not in self._projected:
            self._projected[projection] = Background(projection(self.vectors))
        return self._projected[projection]
