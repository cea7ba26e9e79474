"""Choosing and running the protocol that a trial asks for."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rsretrieval_gui.codes.encoder import ENCODERS
from rsretrieval_gui.core.arrays import Arrays, Bools, Floats, unit
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.choices import configured
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.learning.collection import Collection, pictures_of
from rsretrieval_gui.engine.learning.evaluation.by_class import by_class
from rsretrieval_gui.engine.learning.evaluation.by_place import by_place
from rsretrieval_gui.engine.learning.evaluation.codes import score_codes, score_features
from rsretrieval_gui.engine.learning.evaluation.gallery import (
    Gallery,
    brief,
    own_queries,
    run_queries,
)
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.features.device import Device, choose_device
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR, EXTRACTORS
from rsretrieval_gui.features.trainable import TRAINABLES, Pictures, Trainable
from rsretrieval_gui.imagery import describe
from rsretrieval_gui.search.feedback import FEEDBACK
from rsretrieval_gui.search.transfer import TRANSFERS, within


class Trial(Struct, frozen=True, kw_only=True):
    """One configuration to measure. `method.codes` names an encoder, which is trained here."""

    features: str = DEFAULT_EXTRACTOR
    """An extractor, or a trainable one, which is trained here."""
    feature_settings: dict[str, Any] = {}
    method: Method = Method()
    code_settings: dict[str, Any] = {}
    train_share: float = 0.8
    rerank: int = 0
    rounds: int = 0
    target: str | None = None
    tile: int = 128
    """For the protocol by place, in pixels of the coarser scene."""
    fit_on: tuple[str, str] | None = None
    """For the protocol by place, another source and target to fit on."""


def evaluate(
    source: str | Path | Collection,
    trials: Sequence[Trial] = (Trial(),),
    *,
    device: Callable[[], Device] = choose_device,
    catalogue: Catalogue | None = None,
) -> Steps[list[Report]]:
    """A report for each trial. Those that share their features extract them once.

    With `catalogue`, its features stand in for each trial's.
    """
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        bench, reports = _Bench(source, Path(scratch), cache(device), catalogue), []
        for trial in trials:  # A wrong name should not wait for the indexing to end.
            _ = FEEDBACK[trial.method.feedback], TRANSFERS[trial.method.transfer or "none"]
            if trial.method.codes:
                configured(ENCODERS, trial.method.codes, trial.code_settings)
        for trial in trials:
            reports.append({"features": trial.features} | (yield from bench.run(trial)))
        return reports


def fit_features(
    trainable: Trainable, collection: Collection, rows: Bools, device: Device
) -> Steps[Arrays]:
    """One that is not supervised is never shown the labels."""
    examples = [example for example, kept in zip(collection.examples, rows, strict=True) if kept]
    labels = collection.labels[rows] * trainable.supervised
    pictures = Pictures((yield from pictures_of(examples, trainable.side)), labels)
    return (yield from trainable.fit(pictures, device))


class _Bench:
    def __init__(
        self,
        source: str | Path | Collection,
        scratch: Path,
        device: Callable[[], Device],
        given: Catalogue | None,
    ) -> None:
        self.source, self.scratch, self.device, self.given = source, scratch, device, given
        self._extracted: dict[str, tuple[Catalogue, Floats, float]] = {}

    @property
    def collection(self) -> Collection:
        if not isinstance(self.source, Collection):
            self.source = Collection.from_folder(self.source)
        return self.source

    def run(self, trial: Trial) -> Steps[Report]:
        if trial.target:
            return (yield from self._across(trial, trial.target))
        method, collection = trial.method, self.collection
        catalogue, vectors, seconds = yield from self._features(trial)
        if not (method.codes or seconds):
            return (yield from self._search(trial, catalogue, vectors))
        training = collection.split(trial.train_share)
        report: Report = {"train_share": trial.train_share}
        if method.codes:
            encoder = configured(ENCODERS, method.codes, trial.code_settings)
            report |= {"codes": method.codes, "bits": encoder.bits, "rerank": trial.rerank}
            report |= yield from score_codes(
                collection, catalogue, vectors, training, encoder, method, rerank=trial.rerank
            )
        else:
            report |= yield from score_features(collection, catalogue, vectors, training, method)
            report["bytes_per_tile"] = 2 * catalogue.extractor.channels
        return report | {"training_seconds": report.get("training_seconds", 0) + seconds}

    def _catalogue(self, name: str, tiling: Tiling) -> Catalogue:
        return self.given or Catalogue(EXTRACTORS[name](tiling), tiling, self.scratch, self.device)

    def _features(self, trial: Trial) -> Steps[tuple[Catalogue, Floats, float]]:
        """The collection's vectors, and the seconds spent on training their extractor, if any."""
        trained = not self.given and trial.features in TRAINABLES
        key = repr((trial.features, trained and (trial.feature_settings, trial.train_share)))
        if key not in self._extracted:
            seconds, tiling = 0.0, Tiling()
            if trained:
                trainable = configured(TRAINABLES, trial.features, trial.feature_settings)
                started, rows = time.perf_counter(), self.collection.split(trial.train_share)
                learned = yield from fit_features(trainable, self.collection, rows, self.device())
                seconds, extractor = (
                    time.perf_counter() - started,
                    trainable.extractor(learned, tiling),
                )
                catalogue = Catalogue(extractor, tiling, self.scratch, self.device)
            else:
                catalogue = self._catalogue(trial.features, tiling)
            vectors = yield from self.collection.vectors(catalogue)
            self._extracted[key] = catalogue, vectors, seconds
        return self._extracted[key]

    def _search(self, trial: Trial, catalogue: Catalogue, vectors: Floats) -> Steps[Report]:
        method, collection = trial.method, self.collection
        centring = catalogue.centring(vectors, collection.examples[0].scene)
        compared = within(centring, method.metric).target(vectors)
        gallery = Gallery(compared, collection.labels, collection.classes)
        asks = own_queries(gallery)
        report, controls = (yield from run_queries(gallery, asks, method, trial.rounds)), {}
        for name in ("none", "rocchio") if trial.rounds else ():
            control = replace(method, feedback=name)
            controls[name] = brief((yield from run_queries(gallery, asks, control, trial.rounds)))
        if not trial.rounds:
            plain = gallery._replace(vectors=unit(vectors))
            cosine = yield from run_queries(plain, own_queries(plain), Method(feedback="average"))
            controls["plain cosine"] = brief(cosine)
        return report | {"controls": controls}

    def _across(self, trial: Trial, target: str) -> Steps[Report]:
        if trial.method.codes:
            raise RetrievalError("Codes are evaluated within one collection: leave out the target.")
        catalogue = self._catalogue(trial.features, Tiling())
        if isinstance(self.source, Collection) or (scene := describe(self.source)).chips:
            other = Collection.from_folder(target)
            return (
                yield from by_class(self.collection, other, catalogue, trial.method, trial.rounds)
            )
        scenes = [scene, *map(describe, (target, *(trial.fit_on or ())))]
        return (yield from by_place(scenes, catalogue, trial.method, trial.tile))
