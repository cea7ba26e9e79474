"""IDLH's classification: each tile takes the class that holds the majority in its hash bucket."""

import numpy as np

from rsretrieval_gui.codes.buckets import majority_labels
from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.answers.surfaces import sweep
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.engine.query.limits import Limits
from rsretrieval_gui.engine.query.matching import Snapshot
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes


def class_layers(snapshot: Snapshot, codes_name: str) -> Steps[list[Surface]]:
    """Values are places in `work.classes`, and NaN where no patch shares a tile's bucket."""
    catalogue, work = snapshot.catalogue, snapshot.work
    codes = TrainedCodes.find(snapshot.models, codes_name, catalogue.extractor)
    if not codes.encoder.binary:
        raise RetrievalError(f"'{codes_name}' are not binary codes, so they have no buckets.")
    collection = Collection.from_patches(catalogue, work.patches)
    known = codes.bits((yield from collection.vectors(catalogue)))
    labels = np.array([work.classes.index(name) for name in collection.classes])[collection.labels]

    def classify(vectors: Floats) -> Floats:
        found = majority_labels(codes.bits(vectors), known, labels)
        return np.where(found < 0, np.nan, found)

    size = (min(catalogue.tiling.tile, 128) / catalogue.extractor.cell,) * 2
    indexes, layers = catalogue.of_modality(collection.examples[0].scene.modality), []
    total = sum(index.grid.cells.width * index.grid.cells.height for index in indexes)
    for index in indexes:
        layers.append((yield from sweep(index, size, classify, Limits({}, {}), total)))
    return layers
