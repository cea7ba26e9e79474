"""Choosing and running the protocol that a trial asks for."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rsretrieval_gui.codes.encoder import ENCODERS
from rsretrieval_gui.core.arrays import Arrays, Bools, unit
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.choices import configured
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.learning.collection import Collection, Labelled, pictures_of
from rsretrieval_gui.engine.learning.evaluation.by_class import by_class
from rsretrieval_gui.engine.learning.evaluation.by_place import by_place
from rsretrieval_gui.engine.learning.evaluation.codes import by_codes_alone, by_features_alone
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.objects import ROUNDS, by_objects
from rsretrieval_gui.engine.learning.evaluation.queries import brief, run_queries, within_sensor
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.features.device import Device, choose_device
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR, EXTRACTORS
from rsretrieval_gui.features.trainable import TRAINABLES, Pictures, Trainable
from rsretrieval_gui.imagery import describe
from rsretrieval_gui.search.feedback import FEEDBACK
from rsretrieval_gui.search.reference import Reference
from rsretrieval_gui.search.transfer import TRANSFERS, Bridge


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
    objects: str | Path | None = None
    """For the objects protocol, a CSV file with the columns image,class,col,row,width,height."""


def evaluate(
    source: str | Path | Collection,
    trials: Sequence[Trial] = (Trial(),),
    *,
    device: Callable[[], Device] = choose_device,
    index: Index | None = None,
) -> Steps[list[Report]]:
    """A report for each trial. Those that share their features extract them once.

    With `index`, its features stand in for each trial's.
    """
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        bench, reports = _Bench(source, Path(scratch), cache(device), index), []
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
        given: Index | None,
    ) -> None:
        self.source, self.scratch, self.device, self.given = source, scratch, device, given
        self._extracted: dict[str, tuple[Index, Labelled, Reference, float]] = {}

    @property
    def collection(self) -> Collection:
        if not isinstance(self.source, Collection):
            self.source = Collection.from_folder(self.source)
        return self.source

    def run(self, trial: Trial) -> Steps[Report]:
        if trial.objects:
            return (yield from self._objects(trial, Path(trial.objects).expanduser()))
        if trial.target:
            return (yield from self._across(trial, trial.target))
        method, collection = trial.method, self.collection
        index, items, reference, seconds = yield from self._features(trial)
        if not (method.codes or seconds):
            return (yield from self._search(trial, items, reference))
        training = collection.split(trial.train_share)
        report: Report = {"train_share": trial.train_share}
        if method.codes:
            encoder = configured(ENCODERS, method.codes, trial.code_settings)
            report |= {"codes": method.codes, "bits": encoder.bits, "rerank": trial.rerank}
            report |= yield from by_codes_alone(
                items, training, reference, index, encoder, method, trial.rerank
            )
        else:
            report |= yield from by_features_alone(items, training, reference, method)
            report["bytes_per_tile"] = 2 * index.extractor.channels
        return report | {"training_seconds": report.get("training_seconds", 0) + seconds}

    def _index(self, name: str, tiling: Tiling) -> Index:
        return self.given or Index(EXTRACTORS[name](tiling), tiling, self.scratch, self.device)

    def _features(self, trial: Trial) -> Steps[tuple[Index, Labelled, Reference, float]]:
        """The collection as the trial's features see it, and any seconds spent on training them."""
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
                index = Index(extractor, tiling, self.scratch, self.device)
            else:
                index = self._index(trial.features, tiling)
            items, reference = yield from self.collection.labelled(index)
            self._extracted[key] = index, items, reference, seconds
        return self._extracted[key]

    def _search(self, trial: Trial, items: Labelled, reference: Reference) -> Steps[Report]:
        def searched(method: Method, bridge: Bridge | None = None) -> Steps[Report]:
            return run_queries(items, items, within_sensor(reference, method, bridge), trial.rounds)

        report, controls = (yield from searched(trial.method)), {}
        for name in ("none", "rocchio") if trial.rounds else ():
            controls[name] = brief((yield from searched(replace(trial.method, feedback=name))))
        if not trial.rounds:
            plain = yield from searched(Method(feedback="average"), Bridge("", unit, unit))
            controls["plain cosine"] = brief(plain)
        return report | {"controls": controls}

    def _objects(self, trial: Trial, table: Path) -> Steps[Report]:
        if isinstance(self.source, Collection):
            raise RetrievalError("Objects are sought in a folder of images, not in a collection.")
        if trial.target or trial.method.codes or trial.rounds not in (0, ROUNDS):
            raise RetrievalError(
                f"Objects are sought in one folder, with {ROUNDS} rounds of marks: "
                "leave out the target, the codes and the rounds."
            )
        with Project(mkdtemp(dir=self.scratch), create=True) as project:
            project.device.chosen = self.device()
            project.configure(trial.features)
            folder = Path(self.source).expanduser()
            return (yield from by_objects(project, folder, table, trial.method))

    def _across(self, trial: Trial, target: str) -> Steps[Report]:
        if trial.method.codes:
            raise RetrievalError("Codes are evaluated within one collection: leave out the target.")
        index = self._index(trial.features, Tiling())
        if isinstance(self.source, Collection) or (scene := describe(self.source)).chips:
            other = Collection.from_folder(target)
            return (yield from by_class(self.collection, other, index, trial.method, trial.rounds))
        scenes = [scene, *map(describe, (target, *(trial.fit_on or ())))]
        return (yield from by_place(scenes, index, trial.method, trial.tile))
