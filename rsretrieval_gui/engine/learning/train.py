"""Training codes and features in a project, each scored on examples that were left out."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.encoder import ENCODERS
from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.choices import configured
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.references import reference_for
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.engine.learning.evaluation.codes import fit_codes, search_left_out
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.protocols import fit_features
from rsretrieval_gui.engine.learning.evaluation.queries import brief
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.query.examples import Example
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.features.trainable import TRAINABLES
from rsretrieval_gui.search.reference import sample_rows
from rsretrieval_gui.storage.models import ModelCard, Sensor

SHARE = 0.75
CLEAR_GAIN = 0.02
"""In mAP."""
UNLABELLED_PICTURES = 1500


def labelled(project: Project, folder: str | Path | None) -> Collection:
    """A labelled folder, or else the project's training patches."""
    if folder:
        return Collection.from_folder(folder)
    return Collection.from_patches(project.current_index, project.work.patches)


def train_codes(
    project: Project,
    method: str,
    settings: Mapping[str, Any] = {},
    folder: str | Path | None = None,
) -> Steps[ModelCard]:
    """Saved as ``METHOD-BITS``. After the test, the codes are trained again on all the examples."""
    project.folder.require_writable()
    encoder, index = configured(ENCODERS, method, settings), project.current_index
    started = time.perf_counter()
    if collection := _examples(project, folder, encoder.supervised):
        modality = collection.examples[0].scene.modality
        items, reference = yield from collection.labelled(index)
        # Typical tiles teach the codes what lies outside the classes. A folder is its own world.
        others = None if folder else reference_for(index, modality).vectors
        known = items.rows(training := collection.split(SHARE))
        codes = yield from fit_codes(encoder, index, known.vectors, known.labels, others)
        searches = partial(search_left_out, items, training, reference, Method())
        scores, verdict = _compared((yield from searches(codes)), (yield from searches()))
        codes = yield from fit_codes(encoder, index, items.vectors, items.labels, others)
    else:
        modality = _main_modality(index)
        seen, left_out = np.array_split(reference_for(index, modality).vectors, 2)
        codes = yield from fit_codes(encoder, index, seen, np.zeros(len(seen), int))
        scores = {"recall_at_10": (recall := _neighbours_kept(codes, left_out))}
        verdict = f"On tiles left out, the codes find {recall:.0%} of the 10 nearest neighbours."
    card = ModelCard(
        name=f"{method}-{encoder.bits}",
        slot="codes",
        method=method,
        settings=msgspec.to_builtins(encoder),
        features=index.extractor.fingerprint,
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
    source = collection or _random_tiles(project.current_index)
    training = collection.split(SHARE) if collection else np.ones(len(source.labels), bool)
    if collection and not (folder or trainable.supervised):
        source = _random_tiles(project.current_index)  # Far more to learn from than a few patches.
    rows = training if source is collection else np.ones(len(source.labels), bool)
    learned = yield from fit_features(trainable, source, rows, project.device())
    if collection:
        extractor = trainable.extractor(learned, tiling)
        index = Index(extractor, tiling, project.folder.features, project.device)
        items, reference = yield from collection.labelled(index)
        scores, verdict = _judged(
            (yield from search_left_out(items, training, reference, Method()))
        )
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
        f"In {report['queries']} searches of the tiles left out of training, "
        f"{report['precision_at_10']:.0%} of the first 10 hits are of the right class "
        f"(mAP {report['map']:.2f})."
    )
    return {key: report[key] for key in ("map", "precision_at_10", "queries")}, verdict


def _compared(coded: Report, plain: Report) -> tuple[dict[str, float], str]:
    """The same searches with the codes and without them."""
    (scores, verdict), gain = _judged(coded), coded["map"] - plain["map"]
    outcome = "help" if gain > CLEAR_GAIN else "do harm" if gain < -CLEAR_GAIN else "change little"
    verdict += (
        f" With no codes it is {plain['precision_at_10']:.0%} (mAP {plain['map']:.2f}), so here "
        f"they {outcome}."
    )
    return scores | {f"{key}_with_no_codes": value for key, value in brief(plain).items()}, verdict


def _main_modality(index: Index) -> str:
    modalities = [one.scene.modality for one in index.maps.values()]
    counts = {modality: len(reference_for(index, modality).vectors) for modality in modalities}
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


def _random_tiles(index: Index) -> Collection:
    if not (total := sum(one.tiles.size for one in index.maps.values())):
        raise RetrievalError("There is nothing to learn from. Add a scene first.")
    examples = []
    for one in index.maps.values():
        rows = sample_rows(one.tile_count, -(-UNLABELLED_PICTURES * one.tiles.size // total))
        for box in one.grid.boxes(one.tiles.windows(rows)).tolist():
            examples.append(Example(one.scene, Patch.from_box(one.scene.name, box)))
    return Collection(examples, np.zeros(len(examples), int), ("",), np.arange(len(examples)))
