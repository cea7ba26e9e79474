"""The encoder slot."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rsretrieval_gui.core.arrays import Arrays, Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.registry import Slot
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.guards import serialised_fit


class Examples(NamedTuple):
    """What an encoder learns from. Vectors are centred and of unit length."""

    vectors: Floats
    """(n, channels), the labelled ones."""
    labels: Ints
    """(n,) classes, numbered from 0."""
    unlabelled: Floats
    """(m, channels): other tiles, which may be of any class or of none. May be empty."""

    def all_vectors(self) -> Floats:
        """(n + m, channels) float32: what a method that needs no labels learns from."""
        parts = [part for part in (self.vectors, self.unlabelled) if len(part)]
        if (count := sum(map(len, parts))) < 2:
            raise RetrievalError(f"Learning a code needs at least 2 tiles, not {count}.")
        return np.concatenate(parts, dtype=np.float32)

    def classes(self) -> Ints:
        """(n,) the labels renumbered without gaps: what a supervised method learns from."""
        present, classes = np.unique(self.labels, return_inverse=True)
        if len(present) < 2:
            raise RetrievalError(
                f"This code needs examples of at least 2 classes, not {len(present)}."
            )
        return classes


def sample(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """`count` of the rows, or all if there are fewer, in a seeded random order."""
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]


class Encoder(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A way to turn vectors into short codes. Its fields are its settings."""

    title: ClassVar[str]
    supervised: ClassVar[bool]
    binary: ClassVar[bool] = True
    """Whether the code is the sign of what `encode` returns, or those numbers themselves."""
    baseline: ClassVar[bool] = False
    """Whether it exists for comparison only, and stays out of the analyst's way."""

    bits: int = 64
    """The code's length: bits, or numbers for a code that is not binary."""

    def __init_subclass__(cls) -> None:
        """Every method's training takes turns with other work on a device that can't be shared."""
        if "fit" in vars(cls):
            cls.fit = serialised_fit(cls.fit)  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        self.require("bits", 8, 4096)

    def require(self, setting: str, least: float, most: float) -> None:
        """Refuse a value of `setting` that is not from `least` to `most`."""
        if not least <= (value := getattr(self, setting)) <= most:
            raise RetrievalError(
                f"{self.title}: {setting} must be from {least:,} to {most:,}, not {value}."
            )

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        """Learn from `examples`. The same examples always give the same result."""
        raise NotImplementedError

    def encode(self, learned: Arrays, vectors: Floats) -> Floats:
        """(n, bits) codes, with numpy alone."""
        raise NotImplementedError


def in_batches(encode: Callable[[Floats], Floats], vectors: Floats) -> Floats:
    """`encode` of `vectors`, some rows at a time, so that what lies between stays small."""
    batches = np.array_split(vectors, len(vectors) // 2048 + 1)
    return np.concatenate([encode(batch.astype(np.float32, copy=False)) for batch in batches])


ENCODERS = Slot[type[Encoder]]("encoders")
