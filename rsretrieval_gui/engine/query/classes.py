"""The analyst's training patches as vectors."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.query.examples import EmptyPatchError, drawn, vector_of
from rsretrieval_gui.search.transfer import ClassPatches
from rsretrieval_gui.storage.models import Sensor


def class_patches(
    catalogue: Catalogue,
    patches: Iterable[TrainingPatch],
    sensor: Sensor,
    chip_size: int | None = None,
) -> dict[str, ClassPatches]:
    """Those drawn on the sensor's modality, seen at its resolution.

    A patch with no weight, or over no data, has nothing to teach and is left out.
    """
    found = defaultdict(list)
    for patch in patches:
        example = drawn(catalogue, patch.patch)
        if example.scene.modality == sensor.modality and patch.weight > 0:
            with suppress(EmptyPatchError):
                vector = vector_of(catalogue, example, sensor.resolution, chip_size)
                found[patch.class_name].append((vector, patch.weight))
    return {
        name: ClassPatches(*(np.array(column) for column in zip(*rows, strict=True)))
        for name, rows in found.items()
    }
