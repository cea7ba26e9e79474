"""Giving work on one project to the compute thread, and taking its answers."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.jobs import ComputeThread, Job
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.ui.workers import FutureWatcher

T = TypeVar("T")


class Jobs(QObject):
    started = Signal(str)
    """With the job's topic."""
    failed = Signal(object, str)
    """The error of a job that has nowhere of its own to show it, and the job's topic."""
    ended = Signal(str)
    """With the job's purpose, if it has one."""
    _call = Signal(object)
    """Has the UI thread make a call."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.long: list[Job[Any]] = []
        """Those that show their progress, in the order that they will run."""
        self._latest: dict[str, Job[Any]] = {}
        self._watcher = FutureWatcher(self)
        self._on: tuple[Project, ComputeThread] | None = None
        self._call.connect(self._make_call)

    def start(self, project: Project) -> None:
        self._on = project, ComputeThread()

    def abandon(self) -> ComputeThread:
        """Drop every answer that is still to come. The caller closes the thread, which waits."""
        assert self._on
        (_, compute), self._on = self._on, None
        for job in (*self.long, *self._latest.values()):
            job.cancel()
        self._watcher.forget_all()
        self.long, self._latest = [], {}
        return compute

    def run(
        self,
        work: Callable[[Project], T | Steps[T]],
        then: Callable[[T], object] = lambda _: None,
        *,
        interim: Callable[[T], object] = lambda _: None,
        failed: Callable[[str], object] | None = None,
        urgent: bool = False,
        ahead: bool = False,
        purpose: str = "",
        topic: str = "",
    ) -> Job[T]:
        """Do `work` on the compute thread. A newer job of the same `purpose` takes its place.

        Both `urgent` and `ahead` overtake long jobs. `ahead` still shows its progress. An error is
        shown until the next job of its `topic`, which by default is its purpose. `interim` takes
        any result that comes before the last.
        """
        assert self._on
        project, compute = self._on
        if topic := topic or purpose:
            self.started.emit(topic)

        def early(result: T) -> None:
            if not job.cancelled and not job.future.done() and self._on:
                interim(result)

        self.cancel(purpose)
        job: Job[T] = compute.submit(
            partial(work, project),
            urgent=urgent or ahead,
            on_interim=lambda result: self._call.emit(partial(early, result)),
        )
        if not urgent:
            self.long.insert(0 if ahead else len(self.long), job)
        if purpose:
            self._latest[purpose] = job

        def ended(future: Future[T]) -> None:
            self.long = [other for other in self.long if other is not job]
            if purpose:
                if self._latest.get(purpose) is not job:
                    return
                del self._latest[purpose]
            if (error := future.exception()) is None:
                then(future.result())
            elif failed:
                failed(explain(error))
            elif not isinstance(error, CancelledError):
                self.failed.emit(error, topic)
            self.ended.emit(purpose)

        self._watcher.when_done(job.future, ended)
        return job

    def _make_call(self, call: Callable[[], object]) -> None:
        call()

    def is_running(self, purpose: str) -> bool:
        return purpose in self._latest

    def progress(self, purpose: str) -> Progress | None:
        return job.progress if (job := self._latest.get(purpose)) else None

    def cancel(self, purpose: str) -> None:
        if job := self._latest.pop(purpose, None):
            job.cancel()

    def cancel_long(self) -> None:
        """All but finding the device, which the status bar must always show."""
        for job in self.long:
            if job is not self._latest.get("device"):
                job.cancel()


def explain(error: BaseException) -> str:
    if isinstance(error, RetrievalError):
        return str(error)
    if isinstance(error, CancelledError):
        return "Cancelled."
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    return f"Something went wrong that should not have ({type(error).__name__}: {error})."
