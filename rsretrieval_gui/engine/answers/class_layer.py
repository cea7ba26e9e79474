"""IDLH's classification: each tile takes the class that holds the majority in its hash bucket."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from rsretrieval_gui.codes.buckets import NO_LABEL, majority_labels
from rsretrieval_gui.codes.hamming import Codes
from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine.answers.score_layer import sweep
from rsretrieval_gui.engine.index.feature_map import EmptyPatchError
from rsretrieval_gui.engine.index.index import Index, SensorMaps
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes

LARGEST_TILE = 128
"""In pixels. A larger tile blurs the borders between classes."""


def class_layers(snapshot: Snapshot, codes_name: str) -> Steps[list[Surface]]:
    """A layer for each scene of each modality that has training patches enough of its own.

    Values are places in `work.classes`, and NaN where no patch shares a tile's bucket.
    """
    index, work = snapshot.index, snapshot.work
    codes = TrainedCodes.find(snapshot.models, codes_name, index.extractor)
    if not codes.encoder.binary:
        raise RetrievalError(f"'{codes_name}' are not binary codes, so they have no buckets.")
    collections = _by_modality(index, work.patches)
    size = (min(index.tiling.tile, LARGEST_TILE) / index.extractor.cell,) * 2
    layers = []
    for sensor in (sensor for sensor in index.sensors() if sensor.modality in collections):
        collection = collections[sensor.modality]
        vectors, labels = yield from _seen_as(sensor, collection, index)
        places = np.array([work.classes.index(name) for name in collection.classes])
        classify = partial(_classify, codes, codes.bits(vectors), places[labels])
        for one in sensor.maps:
            layers.append((yield from sweep(one, one.windows(size)[2:], classify)))
    return layers


def _by_modality(index: Index, patches: Sequence[TrainingPatch]) -> dict[str, Collection]:
    """Raises only if no modality has patches enough."""
    drawn = defaultdict(list)
    for patch in patches:
        drawn[index[patch.patch.scene].scene.modality].append(patch)
    collections, lacks = {}, []
    for modality, own in drawn.items():
        try:
            collections[modality] = Collection.from_patches(index, own)
        except RetrievalError as error:
            lacks.append(str(error))
    if not collections:
        raise RetrievalError(lacks[0] if lacks else "Draw training patches first.")
    return collections


def _seen_as(
    sensor: SensorMaps, collection: Collection, index: Index
) -> Steps[tuple[Floats, Ints]]:
    """The vectors, at the sensor's scale, and the labels of the examples that hold data."""
    vectors, kept = [], []
    for number, example in enumerate(collection.examples):
        with suppress(EmptyPatchError):
            vectors.append(example.embed(index, sensor.scale))
            kept.append(number)
        yield Progress("Reading the patches", number, len(collection.examples))
    if not kept:
        raise RetrievalError(f"The patches on {sensor.modality} scenes hold no data.")
    return np.array(vectors), collection.labels[kept]


def _classify(codes: TrainedCodes, known: Codes, labels: Ints, vectors: Floats) -> Floats:
    found = majority_labels(codes.bits(vectors), known, labels)
    return np.where(found == NO_LABEL, np.nan, found)
