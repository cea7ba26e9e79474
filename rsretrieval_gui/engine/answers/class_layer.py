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
from rsretrieval_gui.engine.answers.surfaces import cell_count, sweep
from rsretrieval_gui.engine.index.catalogue import Catalogue, Group
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.engine.query.examples import EmptyPatchError, vector_of
from rsretrieval_gui.engine.query.limits import Limits
from rsretrieval_gui.engine.query.matching import Snapshot
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes

LARGEST_TILE = 128
"""In pixels. A larger tile blurs the borders between classes."""


def class_layers(snapshot: Snapshot, codes_name: str) -> Steps[list[Surface]]:
    """A layer for each scene of each modality that has training patches enough of its own.

    Values are places in `work.classes`, and NaN where no patch shares a tile's bucket.
    """
    catalogue, work = snapshot.catalogue, snapshot.work
    codes = TrainedCodes.find(snapshot.models, codes_name, catalogue.extractor)
    if not codes.encoder.binary:
        raise RetrievalError(f"'{codes_name}' are not binary codes, so they have no buckets.")
    collections = _by_modality(catalogue, work.patches)
    groups = [group for group in catalogue.groups() if group.sensor.modality in collections]
    total = cell_count(index for group in groups for index in group.indexes)
    size = (min(catalogue.tiling.tile, LARGEST_TILE) / catalogue.extractor.cell,) * 2
    layers = []
    for group in groups:
        collection = collections[group.sensor.modality]
        vectors, labels = yield from _seen_as(group, collection, catalogue)
        places = np.array([work.classes.index(name) for name in collection.classes])
        classify = partial(_classify, codes, codes.bits(vectors), places[labels])
        for index in group.indexes:
            layers.append((yield from sweep(index, size, classify, Limits({}, {}), total)))
    return layers


def _by_modality(catalogue: Catalogue, patches: Sequence[TrainingPatch]) -> dict[str, Collection]:
    """Raises only if no modality has patches enough."""
    drawn = defaultdict(list)
    for patch in patches:
        drawn[catalogue[patch.patch.scene].scene.modality].append(patch)
    collections, lacks = {}, []
    for modality, own in drawn.items():
        try:
            collections[modality] = Collection.from_patches(catalogue, own)
        except RetrievalError as error:
            lacks.append(str(error))
    if not collections:
        raise RetrievalError(lacks[0] if lacks else "Draw training patches first.")
    return collections


def _seen_as(
    group: Group, collection: Collection, catalogue: Catalogue
) -> Steps[tuple[Floats, Ints]]:
    """The vectors, at the group's scale, and the labels of the examples that hold data."""
    vectors, kept = [], []
    for number, example in enumerate(collection.examples):
        with suppress(EmptyPatchError):
            vectors.append(vector_of(catalogue, example, group.sensor.resolution, group.chip_size))
            kept.append(number)
        yield Progress("Reading the patches", number, len(collection.examples))
    if not kept:
        raise RetrievalError(f"The patches on {group.sensor.modality} scenes hold no data.")
    return np.array(vectors), collection.labels[kept]


def _classify(codes: TrainedCodes, known: Codes, labels: Ints, vectors: Floats) -> Floats:
    found = majority_labels(codes.bits(vectors), known, labels)
    return np.where(found == NO_LABEL, np.nan, found)
