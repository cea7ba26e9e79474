"""Extractors that must first be trained on the user's own pictures."""

import hashlib
from typing import ClassVar, Literal, NamedTuple, get_args, get_origin

from msgspec import Struct, structs

from rsretrieval_gui.core.arrays import Arrays, Bytes, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.registry import Slot
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Extractor
from rsretrieval_gui.features.guards import serialised_fit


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
    ranges: ClassVar[dict[str, tuple[int, int]]] = {}
    """The least and the greatest value of each setting that is a whole number."""

    def __init_subclass__(cls) -> None:
        """Every method's training takes turns with other work on a device that can't be shared."""
        if "fit" in vars(cls):
            cls.fit = serialised_fit(cls.fit)  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        for field in structs.fields(self):
            value = getattr(self, field.name)
            fault = f"{self.title} can't have {value!r} as its {field.name}"
            if get_origin(field.type) is Literal and value not in get_args(field.type):
                choices = ", ".join(map(str, get_args(field.type)))
                raise RetrievalError(f"{fault}: choose one of {choices}.")
            if field.name in self.ranges:
                least, most = self.ranges[field.name]
                if not (isinstance(value, int) and least <= value <= most):
                    raise RetrievalError(f"{fault}: give a whole number from {least} to {most}.")

    @property
    def side(self) -> int:
        """The side in pixels of the pictures that it learns from."""
        raise NotImplementedError

    def fit(self, pictures: Pictures, device: Device) -> Steps[Arrays]:
        raise NotImplementedError

    def extractor(self, learned: Arrays, tiling: Tiling) -> Extractor:
        """Its fingerprint must depend on `learned`."""
        raise NotImplementedError


def digest(learned: Arrays) -> str:
    """A short checksum of what was learned, for a fingerprint. Saving and loading keep it."""
    checksum = hashlib.sha256()
    for name in sorted(learned):
        checksum.update(name.encode())
        checksum.update(learned[name].tobytes())
    return checksum.hexdigest()[:12]


TRAINABLES = Slot[type[Trainable]]("trainables")
