"""Codes that were trained in a project, ready to apply."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.encoder import ENCODERS, Encoder
from rsretrieval_gui.core.arrays import Arrays, Floats, Ints, unit
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Metric
from rsretrieval_gui.engine.choices import configured
from rsretrieval_gui.features.extractor import Extractor
from rsretrieval_gui.search.centring import Centring
from rsretrieval_gui.search.transfer import Bridge, within
from rsretrieval_gui.storage.models import SavedModel


class TrainedCodes(NamedTuple):
    """Carries the centring that it was trained with, so that it works in any project."""

    encoder: Encoder
    learned: Arrays
    centring: Centring

    @staticmethod
    def named(models: Sequence[SavedModel], name: str) -> list[SavedModel]:
        """The codes called `name`, or else all that the method `name` has trained, oldest first."""
        codes = [model for model in models if model.card.slot == "codes"]
        called = [model for model in codes if model.card.name == name]
        return called or [model for model in codes if model.card.method == name]

    @classmethod
    def find(cls, models: Sequence[SavedModel], name: str, extractor: Extractor) -> Self:
        """The newest of the `named` codes that were trained on this extractor's features."""
        if not (named := cls.named(models, name)):
            known = ", ".join(model.card.name for model in models if model.card.slot == "codes")
            advice = f"The project has {known}." if known else "Train them first."
            raise RetrievalError(f"No codes called '{name}' have been trained. {advice}")
        fitting = [model for model in named if model.card.takes(extractor.fingerprint)]
        if not fitting:
            raise RetrievalError(
                f"The codes '{name}' were trained on other features ({named[0].card.features}). "
                "Train them again, or go back to those features."
            )
        card, arrays = fitting[-1].card, fitting[-1].arrays()
        centring = Centring(arrays.pop("centring.mean"), arrays.pop("centring.scale"))
        return cls(configured(ENCODERS, card.method, card.settings), arrays, centring)

    def to_arrays(self) -> Arrays:
        mean, scale = self.centring.mean, self.centring.scale
        return {**self.learned, "centring.mean": mean, "centring.scale": scale}

    def values(self, vectors: Floats) -> Floats:
        return self.encoder.encode(self.learned, self.centring(vectors))

    def bits(self, vectors: Floats) -> hamming.Codes:
        return hamming.pack(self.values(vectors))

    def compared(self, vectors: Floats, metric: Metric) -> Floats:
        """Real-valued codes, as `metric` takes them."""
        return unit(self.values(vectors)) if metric == "cosine" else self.values(vectors)

    def bridge(self, centring: Centring, metric: Metric) -> Bridge:
        """The space in which a search by these codes compares a sensor's vectors.

        Real-valued codes take the place of the features. Under the cosine, bits stand beside them.
        Under a distance, bits pick the candidates, as in the papers' two stages.
        """
        if not self.encoder.binary:
            projection = partial(self.compared, metric=metric)
        elif metric == "cosine":
            projection = partial(self._beside, centring)
        else:
            return within(centring, metric)._replace(first_stage=self._distances)
        return Bridge("", projection, projection)

    def _beside(self, centring: Centring, vectors: Floats) -> Floats:
        """Unit vectors whose cosine is the mean of the plain one and the agreement of the bits."""
        signs = np.where(self.values(vectors) > 0, np.float32(1), np.float32(-1))
        return unit(np.hstack([centring(vectors), unit(signs)]))

    def _distances(self, wanted: Floats, vectors: Floats) -> Ints:
        """(n,) Hamming distances from each of `vectors` to the nearest of `wanted`."""
        return np.min(hamming.distances(self.bits(vectors), self.bits(wanted)), axis=0)
