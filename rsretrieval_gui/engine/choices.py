"""The methods on offer, their settings, and the papers' presets."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from rsretrieval_gui.codes.encoder import ENCODERS, Encoder
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.registry import Slot
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR, EXTRACTORS
from rsretrieval_gui.features.trainable import TRAINABLES, Trainable
from rsretrieval_gui.search.feedback import FEEDBACK
from rsretrieval_gui.search.transfer import TRANSFERS
from rsretrieval_gui.storage.models import ModelCard

T = TypeVar("T")

SLOTS: tuple[Slot[Any], ...] = (EXTRACTORS, TRAINABLES, ENCODERS, TRANSFERS, FEEDBACK)


class Preset(NamedTuple):
    """Features that are trainable, and any codes, must be trained before it can search."""

    title: str
    method: Method
    features: str = DEFAULT_EXTRACTOR
    tiling: Tiling = Tiling()

    def method_with(self, cards: Iterable[ModelCard]) -> Method:
        """Its method, with the name of the newest of these models that are codes of its kind."""
        kind = "codes", self.method.codes
        names = [card.name for card in cards if (card.slot, card.method) == kind]
        return replace(self.method, codes=names[-1]) if names else self.method


PRESETS = {
    "default": Preset("Default", Method()),
    "cm-cbir": Preset(
        "CM-CBIR",
        Method(feedback="average", transfer="difference", metric="l2", whole_tiles=True),
        "gabor",
        Tiling(200, 200),
    ),
    "fchnn": Preset("FCHNN", Method(codes="fchnn")),
    "dcc": Preset("DCC", Method(codes="dcc", feedback="average", metric="l2")),
    "idlh": Preset("IDLH", Method(codes="idlh", feedback="average", metric="l2"), "autoencoder"),
}


class Learner(NamedTuple):
    """A method that is trained."""

    slot: Literal["codes", "features"]
    name: str
    kind: type[Encoder] | type[Trainable]

    @property
    def title(self) -> str:
        return f"{self.kind.title} ({self.slot})"


def learners(*, baselines: bool = False) -> tuple[list[Learner], list[str]]:
    """All that load, our own codes first, and a message for each plugin that is skipped."""
    (encoders, skipped), (trainables, more) = ENCODERS.survey(), TRAINABLES.survey()
    found = [Learner("codes", *item) for item in encoders.items()]
    found += [Learner("features", *item) for item in trainables.items()]
    offered = [learner for learner in found if baselines or not learner.kind.baseline]
    return sorted(
        offered, key=lambda one: (one.name != "centres", one.kind.baseline)
    ), skipped + more


def find_preset(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise RetrievalError(f"'{name}' is not one of the presets: {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]


def configured(slot: Slot[type[T]], name: str, settings: Mapping[str, Any]) -> T:
    """The method `name` with these settings, which may be given as text."""
    kind = slot[name]
    try:
        return msgspec.convert(dict(settings), kind, strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(field.name for field in msgspec.structs.fields(kind))  # type: ignore[arg-type]
        raise RetrievalError(f"{name}: {error}. Its settings are {known}.") from error
