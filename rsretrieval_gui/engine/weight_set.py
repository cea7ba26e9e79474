"""All the weights that a choice of features uses: its own, and those of the closer look."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rsretrieval_gui.core.errors import RetrievalError, WeightsUnavailableError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.closer import DINOV2
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR, EXTRACTORS
from rsretrieval_gui.features.pretrained import MOBILENET, Pretrained
from rsretrieval_gui.features.weights import FILE_NAME, Weights

CLOSER_LOOK = MOBILENET, DINOV2


class WeightSet:
    def __init__(self, features: str = DEFAULT_EXTRACTOR) -> None:
        extractor = EXTRACTORS[features](Tiling())
        if not isinstance(own := getattr(extractor, "weights", None), Weights):
            raise RetrievalError(f"The features '{features}' need no weights.")
        self.own = own
        closer = CLOSER_LOOK if isinstance(extractor, Pretrained) else ()
        self.others = tuple(weights for weights in closer if weights != own)
        """A search can do without these."""
        self.every = (own, *self.others)

    def found(self) -> dict[Weights, Path]:
        """Those that are on this machine."""
        return {weights: path for weights in self.every if (path := weights.find())}

    def missing(self) -> list[str]:
        """A message for each that is not on this machine."""
        return [self._lack(weights) for weights in self.every if not weights.find()]

    def fetch(self) -> Steps[None]:
        """Download any that are missing. Raises only for lack of the features' own."""
        yield from self.own.fetch()
        for weights in self.others:
            with suppress(WeightsUnavailableError):
                yield from weights.fetch()

    def take_from(self, folder: Path) -> list[str]:
        """Copy in those that `folder` holds, and return `missing`. Raises if it holds none."""
        if not [weights for weights in self.every if weights.take_from(folder)]:
            names = " or ".join(weights.name for weights in self.every)
            refusal = f"{folder} does not hold the weights of {names}."
            raise RetrievalError("\n".join([refusal, *self.missing()]))
        return self.missing()

    def copy_to(self, folder: Path) -> None:
        """Those that are on this machine, as `take_from` finds them on another."""
        for weights, path in self.found().items():
            shutil.copyfile(path, folder / f"{weights.name}.safetensors")

    def _lack(self, weights: Weights) -> str:
        effect = (
            "Indexing needs them" if weights == self.own else "Counts are less sure without them"
        )
        return (
            f"The weights of {weights.name} are still missing. {effect}: they are {FILE_NAME} at "
            f"{weights.page}"
        )


def ask_for_weights(notes: Iterable[str]) -> bool:
    """Whether any of a search's notes says where to get weights that the closer look lacks."""
    return any(weights.page in note for note in notes for weights in CLOSER_LOOK)
