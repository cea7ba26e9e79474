"""Trained models: safetensors files that carry their own description."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.work import Offset
from rsretrieval_gui.storage.documents import to_json

CARD_KEY = "rsretrieval"


class Sensor(Struct, frozen=True):
    modality: str
    resolution: Annotated[float, Meta(gt=0)] | None = None
    """Ground metres per pixel, where known."""

    def __str__(self) -> str:
        return self.modality + (f" {self.resolution:.2g} m" if self.resolution else "")


class ModelCard(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a model is, and how well it did."""

    name: str
    slot: Literal["features", "codes", "transfer"]
    method: str
    settings: dict[str, Any] = {}
    features: str = ""
    """The fingerprint of the extractor whose vectors it takes."""
    sensors: tuple[Sensor, ...] = ()
    """What it was trained on. A transfer has its first and its second."""
    classes: tuple[str, ...] = ()
    scores: dict[str, float] = {}
    """Measured on what was left out of training."""
    verdict: str = ""
    """The scores in plain words."""
    works: bool = True
    offsets: tuple[Offset, ...] = ()
    inputs: str = ""
    """A hash of all that a transfer was fitted on, which tells when to fit it again."""

    def takes(self, fingerprint: str) -> bool:
        """Whether these are codes or a mapping for the vectors of that extractor."""
        return self.slot != "features" and self.features == fingerprint


class SavedModel(NamedTuple):
    card: ModelCard
    path: Path

    @classmethod
    def open(cls, path: Path) -> "SavedModel":
        """Reads the card alone."""
        try:
            with safe_open(path, "numpy") as file:
                return cls(
                    msgspec.json.decode((file.metadata() or {})[CARD_KEY], type=ModelCard), path
                )
        except FileNotFoundError as error:
            raise RetrievalError(f"{path} does not exist.") from error
        except (OSError, SafetensorError, KeyError, msgspec.DecodeError) as error:
            raise RetrievalError(f"{path} is not an rsretrieval model, or is damaged.") from error

    def arrays(self) -> Arrays:
        try:
            with safe_open(self.path, "numpy") as file:
                return file.get_tensors()
        except (OSError, SafetensorError, TypeError, AttributeError) as error:
            raise RetrievalError(f"{self.path} is missing or damaged.") from error


def write_model(path: Path, card: ModelCard, arrays: Arrays) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    content = save(contiguous, {CARD_KEY: to_json(card).decode()})
    with writing(path, parents=True) as draft:
        draft.write_bytes(content)
