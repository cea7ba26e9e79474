"""Trying out a model that came from a file, whose card and arrays can say anything."""

from collections.abc import Callable

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.choices import configured
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Extractor
from rsretrieval_gui.features.trainable import TRAINABLES
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.storage.models import SavedModel


def trained_extractor(model: SavedModel, tiling: Tiling) -> Extractor:
    trainable = configured(TRAINABLES, model.card.method, model.card.settings)
    return trainable.extractor(model.arrays(), tiling)


def check_model(model: SavedModel, extractor: Extractor, device: Callable[[], Device]) -> None:
    """Raise unless `model` runs on a blank input, and gives what its card promises.

    Codes and mappings are tried on `extractor`'s vectors, so they must be for those features.
    """
    try:
        with np.errstate(all="ignore"):
            answer, shape = _tried(model, extractor, device)
        if answer.shape != shape or answer.dtype.kind != "f" or not np.isfinite(answer).all():
            raise ValueError
    except RetrievalError as error:
        raise RetrievalError(f"The model {model.path} can't be used: {error}") from error
    except Exception as error:  # A plugin's method can raise anything on arrays that it never made.
        raise RetrievalError(
            f"The model {model.path} is damaged: its arrays do not fit its description."
        ) from error


def _tried(
    model: SavedModel, extractor: Extractor, device: Callable[[], Device]
) -> tuple[Floats, tuple[int, ...]]:
    """The model's answer, and the shape that it should have."""
    card = model.card
    if card.slot == "features":
        own = trained_extractor(model, Tiling())
        side = own.chip_side(64)
        blank = np.zeros((2, 3, side, side), np.uint8)
        return run(own.load(device())).pooled(blank), (2, own.channels)
    vectors = np.ones((2, extractor.channels), np.float32)
    if card.slot == "codes":
        codes = TrainedCodes.find([model], card.name, extractor)
        return codes.values(vectors), (2, codes.encoder.bits)
    if len(card.sensors) != 2:
        raise ValueError
    one_way = Alignment.from_arrays(model.arrays())
    scores = [way.first(vectors) @ way.targets(vectors).T for way in (one_way, one_way.reversed())]
    return np.array(scores), (2, 2, 2)
