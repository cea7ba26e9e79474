"""The open project, its jobs and its undo history, as signals that widgets follow."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QObject, QSettings, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from rsretrieval_gui.core.errors import RetrievalError, WeightsUnavailableError
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.homes import demo_home
from rsretrieval_gui.engine.jobs import ComputeThread, Job
from rsretrieval_gui.engine.project import IndexReport, Project
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.imagery import Pyramid, Scene
from rsretrieval_gui.storage.folder import NotWritableError, is_project
from rsretrieval_gui.storage.models import ModelCard
from rsretrieval_gui.ui.courier import Courier
from rsretrieval_gui.ui.parts import dressed

T = TypeVar("T")

SCHEDULER = "scheduler"


class Notice(NamedTuple):
    text: str
    remedies: tuple[tuple[str, Callable[[], object]], ...] = ()
    """Buttons, each with its label."""


class Session(QObject):
    project_changed = Signal()
    about_to_close = Signal()
    closing = Signal()
    scenes_changed = Signal()
    index_advanced = Signal()
    work_changed = Signal()
    results_changed = Signal()
    models_changed = Signal()
    pyramids_changed = Signal()
    noticed = Signal(Notice)
    done = Signal(str)
    """Good news, which needs no answer."""
    index_ended = Signal()
    weights_missing = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.project: Project | None = None
        self.results: Results | None = None
        self.search_problem = ""
        self.problems: dict[str, str] = {}
        """Why a scene could not be indexed, by its name."""
        self.indexed: dict[str, float] = {}
        """The share of each scene that is indexed."""
        self.jobs: list[Job[Any]] = []
        """The long ones, in the order that they will run."""
        self.history = QUndoStack(self)
        self._compute: ComputeThread | None = None
        self._saver: ThreadPoolExecutor
        """Saves each edit at once, but off the UI thread: a busy disk is slow to sync."""
        self._courier = Courier(self)
        self._latest: dict[str, Job[Any]] = {}
        self._watch = dressed(QTimer(self), interval=1000, timeout=self._follow_index)
        self._realign = dressed(QTimer(self), interval=1500, singleShot=True, timeout=self.align)

    @property
    def scenes(self) -> dict[str, Scene]:
        return self.project.scenes if self.project else {}

    @property
    def modalities(self) -> list[str]:
        return list(dict.fromkeys(scene.modality for scene in self.scenes.values()))

    @property
    def work(self) -> Work:
        return self.project.work if self.project else Work()

    @property
    def writable(self) -> bool:
        return self.project is not None and not self.project.folder.read_only

    @property
    def export_folder(self) -> Path:
        """Where the first export is offered: beside the project, unless that is the sample."""
        project = self.project
        return project.path.parent if project and project.path != demo_home() else Path.home()

    @property
    def idle(self) -> bool:
        return self._courier.idle and not self._realign.isActive()

    def is_running(self, purpose: str) -> bool:
        return purpose in self._latest

    def tell(self, *messages: str) -> None:
        if messages:
            self.noticed.emit(Notice("\n".join(messages)))

    def open(self, path: Path, *, create: bool = False) -> bool:
        """If it can't be opened, the analyst is told why and the open project stays."""
        if self.project and self.project.path == path.absolute():
            return True
        try:
            try:
                project = Project(path, create=create)
            except NotWritableError as error:
                if create and not is_project(path):
                    raise
                project = Project(path, read_only=True)
                project.notes.append(f"{error} You can search it, but nothing will be saved.")
        except RetrievalError as error:
            self.tell(str(error))
            return False
        self.close()
        self.project, self._compute = project, ComputeThread()
        self._saver = ThreadPoolExecutor(1, "save")
        self.project_changed.emit()
        self.refresh()
        self.tell(*project.notes)
        return True

    def close(self) -> None:
        if self.project and self._compute:
            self.about_to_close.emit()
            self.closing.emit()
            self._watch.stop()
            self._realign.stop()
            self._saver.shutdown()
            self._compute.close()
            self._courier.forget_all()
            self.project.close()
            self.project = self._compute = self.results = None
            self.jobs, self._latest, self.problems, self.indexed = [], {}, {}, {}
            self.search_problem = ""
            self.history.clear()

    def run(
        self,
        work: Callable[[Project], T | Steps[T]],
        then: Callable[[T], object] = lambda _: None,
        *,
        failed: Callable[[str], object] | None = None,
        urgent: bool = False,
        ahead: bool = False,
        purpose: str = "",
    ) -> Job[T]:
        """Do `work` on the compute thread. A newer job of the same `purpose` takes its place.

        Both `urgent` and `ahead` overtake long jobs. `ahead` still shows its progress.
        """
        assert self.project and self._compute
        job: Job[T] = self._compute.submit(partial(work, self.project), urgent=urgent or ahead)
        if not urgent:
            self.jobs.insert(0 if ahead else len(self.jobs), job)
        if purpose:
            self.cancel(purpose)
            self._latest[purpose] = job

        def ended(future: Future[T]) -> None:
            self.jobs = [other for other in self.jobs if other is not job]
            if purpose:
                if self._latest.get(purpose) is not job:
                    return
                del self._latest[purpose]
            if (error := future.exception()) is None:
                then(future.result())
            elif isinstance(error, WeightsUnavailableError) and not failed:
                self.weights_missing.emit(str(error))
            elif not isinstance(error, CancelledError):
                (failed or self.tell)(explain(error))
            elif failed:
                failed("Cancelled.")

        self._courier.when_done(job.future, ended)
        return job

    def cancel(self, purpose: str) -> None:
        if job := self._latest.pop(purpose, None):
            job.cancel()

    def cancel_long_jobs(self) -> None:
        for job in self.jobs:
            if job is not self._latest.get("device"):
                job.cancel()

    def edit(self, description: str, work: Work) -> None:
        """Change the analyst's work, so that it can be undone."""
        if self.project and work != self.work:
            self.history.push(_Edit(description, self._apply, self.work, work))

    def ask(self, description: str, query: Query) -> None:
        self.edit(description, self.work.with_query(query))

    def change(self, work: Callable[[Project], object]) -> None:
        """Change the project's scenes or features, and bring its index up to date."""
        self.cancel("index")
        self.run(work, lambda _: self.refresh(), failed=self._change_failed, urgent=True)

    def refresh(self) -> None:
        """Show the project as it now is, and index whatever needs it."""
        self.scenes_changed.emit()
        self.work_changed.emit()
        self.models_changed.emit()
        self.search()
        self.index()
        if self.project and not self.project.device_in_use:
            # Last, because it loads torch, which a search on stored features need not wait for.
            self.run(Project.device, purpose="device")

    def models_updated(self) -> None:
        self.models_changed.emit()
        self.search()

    def index(self) -> None:
        if not self.project or not self.scenes:
            return
        self._follow_index()
        if self.writable:
            scheduler = str(QSettings().value(SCHEDULER, ""))
            self.run(lambda project: project.index(scheduler), self._indexed, purpose="index")
            self.run(_build_pyramids, self._pyramids_built, purpose="pyramids")
            self._watch.start()

    def align(self) -> None:
        if self.project and self.writable:
            before = self.project.models
            self.run(Project.align, partial(self._aligned, before), purpose="align")

    def search(self) -> None:
        query = self.work.query
        if query.patches or query.image:
            self.run(
                lambda project: project.search(query),
                self._found,
                failed=partial(self._found, None),
                urgent=True,
                purpose="search",
            )
        else:
            self.cancel("search")
            self._found(None)

    def _apply(self, work: Work) -> None:
        assert self.project
        old = self.work
        self.project.hold(work)
        if self.writable:  # Otherwise the analyst was told so on opening.
            self._courier.when_done(self._saver.submit(self.project.save_work), self._saved)
        self.work_changed.emit()
        teaches = (old.patches, old.offsets) != (work.patches, work.offsets)
        if teaches and len(self.modalities) > 1:
            self._realign.start()
        if old.query != work.query or (teaches and len(self.modalities) > 1):
            self.search()

    def _saved(self, future: Future[None]) -> None:
        if error := future.exception():
            self.tell(f"{explain(error)} Your work is in memory, and saved with the next change.")

    def _found(self, results: Results | None, problem: str = "") -> None:
        self.results, self.search_problem = results, problem
        self.results_changed.emit()
        damaged = results and results.snapshot.catalogue.damaged
        if damaged and not self.problems and not self.is_running("index"):
            self.index()

    def _change_failed(self, problem: str) -> None:
        self.tell(problem)
        self.index()

    def _follow_index(self) -> None:
        def shares(project: Project) -> dict[str, float]:
            return {name: index.share_done for name, index in project.catalogue.indexes.items()}

        def update(indexed: dict[str, float]) -> None:
            grown = self.indexed and indexed != self.indexed
            self.indexed = indexed
            self.index_advanced.emit()
            if grown:
                self.search()

        if not self.is_running("index"):
            self._watch.stop()
        self.run(shares, update, urgent=True, purpose="shares")

    def _indexed(self, report: IndexReport) -> None:
        self.problems = report.problems
        self.scenes_changed.emit()
        self.models_changed.emit()
        self.tell(*report.problems.values(), *report.notes)
        self.index_ended.emit()
        self._follow_index()
        self.search()

    def _aligned(self, before: object, _: list[ModelCard]) -> None:
        if self.project and self.project.models != before:
            self.models_updated()

    def _pyramids_built(self, built: bool) -> None:
        if built:
            self.pyramids_changed.emit()


def explain(error: BaseException) -> str:
    if isinstance(error, RetrievalError):
        return str(error)
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    return f"Something went wrong that should not have ({type(error).__name__}: {error})."


def _build_pyramids(project: Project) -> Steps[bool]:
    built = False
    for scene in project.scenes.values():
        # An unreadable scene has been reported by indexing.
        with closing(Pyramid(scene, project.folder.pyramids)) as pyramid, suppress(RetrievalError):
            for progress in pyramid.build():
                built = True
                yield progress
        yield Progress("Preparing the map", 0, 0)
    return built


class _Edit(QUndoCommand):
    def __init__(self, text: str, apply: Callable[[Work], None], old: Work, new: Work) -> None:
        super().__init__(text)
        self._apply, self._old, self._new = apply, old, new

    def redo(self) -> None:
        self._apply(self._new)

    def undo(self) -> None:
        self._apply(self._old)
