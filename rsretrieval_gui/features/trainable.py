"""Extractors that must first be trained on the user's own pictures."""

from typing import ClassVar, NamedTuple

from msgspec import Struct

from rsretrieval_gui.core.arrays import Arrays, Bytes, Ints
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.registry import Slot
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Extractor


class Pictures(NamedTuple):
    rgb: Bytes
    """(n, 3, side, side)."""
    labels: Ints
    """(n,) classes, numbered from 0. A method that is not supervised ignores them."""


class Trainable(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A way to learn an extractor. Its fields are its settings."""

    title: ClassVar[str]
    supervised: ClassVar[bool]
    baseline: ClassVar[bool] = False
    """Whether it exists for comparison only, and stays out of the analyst's way."""

    @property
    def side(self) -> int:
        """The side in pixels of the pictures that it learns from."""
        raise NotImplementedError

    def fit(self, pictures: Pictures, device: Device) -> Steps[Arrays]:
        raise NotImplementedError

    def extractor(self, learned: Arrays, tiling: Tiling) -> Extractor:
        """Its fingerprint must depend on `learned`."""
        raise NotImplementedError


TRAINABLES = Slot[type[Trainable]]("trainables")
