"""Training codes and features in a project, each scored on examples that were left out."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.encoder import ENCODERS
from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.choices import configured
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.engine.learning.evaluation.codes import fit_codes, score_codes, score_features
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.protocols import fit_features
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.query.examples import Example
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.features.trainable import TRAINABLES
from rsretrieval_gui.storage.models import ModelCard, Sensor

SHARE = 0.75
UNLABELLED_PICTURES = 1500


def labelled(project: Project, folder: str | Path | None) -> Collection:
    """A labelled folder, or else the project's training patches."""
    if folder:
        return Collection.from_folder(folder)
    return Collection.from_patches(project.catalogue, project.work.patches)


def train_codes(
    project: Project,
    method: str,
    settings: Mapping[str, Any] = {},
    folder: str | Path | None = None,
) -> Steps[ModelCard]:
    """Saved as ``METHOD-BITS``. After the test, the codes are trained again on all the examples."""
    project.folder.require_writable()
    encoder, catalogue = configured(ENCODERS, method, settings), project.catalogue
    started = time.perf_counter()
    if collection := _examples(project, folder, encoder.supervised):
        modality = collection.examples[0].scene.modality
        vectors = yield from collection.vectors(catalogue)
        # Typical tiles teach the codes what lies outside the classes. A folder is its own world.
        others = None if folder else catalogue.background(modality).vectors
        report = yield from score_codes(
            *(collection, catalogue, vectors, collection.split(SHARE), encoder, Method()),
            unlabelled=others,
            leave_classes_out=False,
        )
        scores, verdict = _judged(report)
        codes = yield from fit_codes(encoder, catalogue, vectors, collection.labels, others)
    else:
        modality = _main_modality(catalogue)
        known, left_out = np.array_split(catalogue.background(modality).vectors, 2)
        codes = yield from fit_codes(encoder, catalogue, known, np.zeros(len(known), int))
        scores = {"recall_at_10": (recall := _neighbours_kept(codes, left_out))}
        verdict = f"On tiles left out, the codes find {recall:.0%} of the 10 nearest neighbours."
    card = ModelCard(
        name=f"{method}-{encoder.bits}",
        slot="codes",
        method=method,
        settings=msgspec.to_builtins(encoder),
        features=catalogue.extractor.fingerprint,
        sensors=(Sensor(modality),),
        classes=collection.classes if collection else (),
        scores=scores | {"seconds": time.perf_counter() - started},
        verdict=verdict,
    )
    return project.save_model(card, codes.to_arrays()).card


def train_features(
    project: Project,
    method: str,
    settings: Mapping[str, Any] = {},
    folder: str | Path | None = None,
) -> Steps[ModelCard]:
    """Saved under the method's name, which `Project.configure` then takes as its features."""
    project.folder.require_writable()
    trainable, tiling = configured(TRAINABLES, method, settings), project.manifest.tiling
    started, scores = time.perf_counter(), dict[str, float]()
    verdict = "Trained with no labels, so there is no score. Draw two classes to get one."
    collection = _examples(project, folder, trainable.supervised)
    source = collection or _random_tiles(project.catalogue)
    training = collection.split(SHARE) if collection else np.ones(len(source.labels), bool)
    if collection and not (folder or trainable.supervised):
        source = _random_tiles(project.catalogue)  # Far more to learn from than a few patches.
    rows = training if source is collection else np.ones(len(source.labels), bool)
    learned = yield from fit_features(trainable, source, rows, project.device())
    if collection:
        extractor = trainable.extractor(learned, tiling)
        catalogue = Catalogue(extractor, tiling, project.folder.features, project.device)
        vectors = yield from collection.vectors(catalogue)
        report = yield from score_features(collection, catalogue, vectors, training, Method())
        scores, verdict = _judged(report)
    card = ModelCard(
        name=method,
        slot="features",
        method=method,
        settings=msgspec.to_builtins(trainable),
        classes=collection.classes if collection else (),
        scores=scores | {"seconds": time.perf_counter() - started},
        verdict=verdict,
    )
    return project.save_model(card, learned).card


def _examples(project: Project, folder: str | Path | None, needed: bool) -> Collection | None:
    try:
        return labelled(project, folder)
    except RetrievalError:
        if needed or folder:
            raise
        return None


def _judged(report: Report) -> tuple[dict[str, float], str]:
    verdict = (
        f"On {report['queries']} tiles left out of training, {report['precision_at_10']:.0%} of "
        f"the first 10 hits are of the right class (mAP {report['map']:.2f})."
    )
    return {key: report[key] for key in ("map", "precision_at_10", "queries")}, verdict


def _main_modality(catalogue: Catalogue) -> str:
    modalities = [index.scene.modality for index in catalogue.indexes.values()]
    counts = {modality: len(catalogue.background(modality).vectors) for modality in modalities}
    if max(counts.values(), default=0) < 24:
        raise RetrievalError("There are too few tiles to learn from. Index more imagery first.")
    return max(counts, key=counts.__getitem__)


def _neighbours_kept(codes: TrainedCodes, vectors: Floats) -> float:
    exact = codes.centring(vectors)
    far: Ints | Floats
    if codes.encoder.binary:
        far = hamming.distances(codes.bits(vectors), codes.bits(vectors))
    else:
        far = -(short := codes.compared(vectors, "cosine")) @ short.T
    true, found = (np.argsort(table, kind="stable")[:, 1:11] for table in (-exact @ exact.T, far))
    return float((true[:, :, None] == found[:, None]).any(2).mean())


def _random_tiles(catalogue: Catalogue) -> Collection:
    tiles = [(index, index.tiles) for index in catalogue.indexes.values()]
    if not (total := sum(lattice.size for _, lattice in tiles)):
        raise RetrievalError("There is nothing to learn from. Add a scene first.")
    random, examples = np.random.default_rng(0), []
    for index, lattice in tiles:
        count = min(index.tile_count, -(-UNLABELLED_PICTURES * lattice.size // total))
        for window in lattice.windows(
            random.choice(index.tile_count, count, replace=False)
        ).tolist():
            patch = Patch.from_box(index.scene.name, index.grid.box(Box(*window)))
            examples.append(Example(index.scene, patch))
    return Collection(examples, np.zeros(len(examples), int), ("",), np.arange(len(examples)))
