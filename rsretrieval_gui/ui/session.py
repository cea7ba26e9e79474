"""The open project, its undo history and its search, as signals that widgets follow."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from rsretrieval_gui.core.errors import RetrievalError, WeightsUnavailableError
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.homes import demo_home
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.ui.jobs import Jobs, explain
from rsretrieval_gui.ui.workers import WorkerPool

T = TypeVar("T")
Looking = Literal["", "under way", "stopped"]


class Notice(NamedTuple):
    text: str
    remedies: tuple[tuple[str, Callable[[], object]], ...] = ()
    """Buttons, each with its label."""
    topic: str = ""
    """What was being tried. The notice is withdrawn when that is tried again."""


class Session(QObject):
    project_changed = Signal()
    closing = Signal()
    """The project is still there to be saved to."""
    closed = Signal()
    scenes_changed = Signal()
    index_wanted = Signal()
    work_changed = Signal()
    pairing_changed = Signal()
    """The patches or offsets that relate one modality to another."""
    results_changed = Signal()
    looking_changed = Signal()
    models_changed = Signal()
    noticed = Signal(Notice)
    withdrawn = Signal(str)
    """A topic whose notices no longer hold."""
    done = Signal(str)
    """Good news, which needs no answer."""
    weights_missing = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.project: Project | None = None
        self.results: Results | None = None
        self.search_problem = ""
        self.looking: Looking = ""
        """Where the search for better results stands, while `results` are an interim."""
        self._search_began = self._rest_until = 0.0
        self.history, self.jobs = QUndoStack(self), Jobs(self)
        self.opener = WorkerPool(self, "open")
        """Opens and closes projects in turn, so that one is never opened before it has closed."""
        self._saver = WorkerPool(self, "save")
        self.jobs.started.connect(self.withdrawn)
        self.jobs.failed.connect(self._fail)

    @property
    def scenes(self) -> Ground:
        return self.project.scenes if self.project else Ground(())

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
    def has_example(self) -> bool:
        return self.work.query.has_example

    @property
    def cut(self) -> float | None:
        """The chance from which a hit is counted, where the hits are single things."""
        if not self.results or self.results.count is None:
            return None
        chosen = self.work.query.threshold
        return self.results.suggested_threshold if chosen is None else chosen

    def tell(self, *messages: str, topic: str = "") -> None:
        if messages:
            self.noticed.emit(Notice("\n".join(messages), topic=topic))

    def show(self, project: Project) -> None:
        """In place of the one that is open."""
        self.close()
        self.project = project
        self.jobs.start(project)
        self.project_changed.emit()
        self.refresh()
        self.tell(*project.notes)

    def close(self) -> None:
        if not (project := self.project):
            return
        self.closing.emit()
        # Once more, in case the last edit could not be saved.
        compute, saving = self.jobs.abandon(), self.save(project.save_work)

        def release() -> None:
            compute.close()
            wait([saving])
            project.close()

        self.opener.run(release, Future.result)
        self.project, self.results, self.search_problem = None, None, ""
        self._set_looking("")
        self.history.clear()
        self.closed.emit()

    def save(self, write: Callable[[], None]) -> Future[None]:
        """At once, but off the UI thread: a busy disk is slow to sync.

        A read-only project is left alone. The analyst was told so on opening it.
        """
        return self._saver.run(write if self.writable else lambda: None, self._saved)

    def export(self, path: Path, write: Callable[[Project], object]) -> None:
        self.jobs.run(write, lambda _: self.done.emit(f"Wrote {path}"), urgent=True, topic="export")

    def edit(self, description: str, work: Work) -> None:
        """Change the analyst's work, so that it can be undone."""
        if self.project and work != (old := self.work):
            try:
                self._apply(work)  # Not by the command, which could not be refused once pushed.
            except RetrievalError as error:
                self.tell(str(error))
            else:
                self.history.push(_Edit(description, self._restore, old, self.work))

    def ask(self, description: str, query: Query) -> None:
        self.edit(description, self.work.with_query(query))

    def ask_anew(
        self, description: str, patches: tuple[Patch, ...] = (), image: str | None = None
    ) -> None:
        """With a new example, which is searched for as the last one was."""
        old = self.work.query
        query = Query(patches=patches, image=image, scope=old.scope, method=old.method, top=old.top)
        self.ask(description, query)

    def change(
        self, work: Callable[[Project], T], then: Callable[[T], object] = lambda _: None
    ) -> None:
        """Change the project's scenes or features, and bring its index up to date."""

        def done(outcome: T) -> None:
            then(outcome)
            self.refresh()

        def failed(problem: str) -> None:
            self.tell(problem, topic="change")
            self.refresh()

        self.jobs.cancel("index")
        self.jobs.run(work, done, failed=failed, urgent=True, topic="change")

    def refresh(self) -> None:
        """Show the project as it now is, and index whatever needs it."""
        self.scenes_changed.emit()
        self.work_changed.emit()
        self.models_updated()
        self.index_wanted.emit()
        if self.project and not self.project.device.chosen:
            # Last, because it loads torch, which a search on stored features need not wait for.
            self.jobs.run(lambda project: project.device(), purpose="device")

    def models_updated(self) -> None:
        self.models_changed.emit()
        self.search()

    def search(self) -> None:
        query = self.work.query
        self._search_began = time.monotonic()
        self._set_looking("")
        if self.has_example:
            self.jobs.run(
                lambda project: project.searching(query),
                self._found,
                interim=partial(self._found, looking="under way"),
                failed=partial(self._found, None),
                urgent=True,
                purpose="search",
            )
        else:
            self.jobs.cancel("search")
            self._found(None)

    def stop_search(self) -> None:
        """Keep the results so far. The next search goes on from what this one has computed."""
        if self.looking == "under way":
            self.jobs.cancel("search")
            self._set_looking("stopped")

    def follow_index(self, *, finished: bool) -> None:
        """Search what has been indexed since, unless the analyst has stopped the search.

        A search holds indexing up, so indexing then gets at least as long a turn.
        """
        rested = not self.jobs.is_running("search") and time.monotonic() >= self._rest_until
        if self.looking != "stopped" and (finished or rested):
            self.search()

    def _apply(self, work: Work) -> None:
        assert self.project
        if work is (old := self.work):
            return
        self.project.hold(work)
        self.save(self.project.save_work)
        self.work_changed.emit()
        if (old.patches, old.offsets) != (work.patches, work.offsets) and len(self.modalities) > 1:
            self.pairing_changed.emit()
            self.search()
        elif replace(old.query, threshold=work.query.threshold) != work.query:
            self.search()
        elif self.cut is not None and old.query != work.query and self.looking != "stopped":
            self.search()  # Every thing from the threshold up is to be a hit.

    def _restore(self, work: Work) -> None:
        """For undo and redo. Edits from before a scene was replaced are in its old pixels."""
        if work.moved_to == self.work.moved_to:
            self._apply(work)
        else:
            self.tell("That can't be undone, since a scene's file has been replaced.")
            QTimer.singleShot(0, self.history, self.history.clear)

    def _saved(self, future: Future[None]) -> None:
        if error := future.exception():
            comfort = "Your work is in memory, and saved with the next change."
            self.tell(f"{explain(error)} {comfort}", topic="save")
        else:
            self.withdrawn.emit("save")

    def _found(self, results: Results | None, problem: str = "", looking: Looking = "") -> None:
        self.results, self.search_problem = results, problem
        self._rest_until = 2 * time.monotonic() - self._search_began
        self._set_looking(looking)
        self.results_changed.emit()

    def _set_looking(self, looking: Looking) -> None:
        self.looking = looking
        self.looking_changed.emit()

    def _fail(self, error: BaseException, topic: str) -> None:
        if isinstance(error, WeightsUnavailableError):
            self.weights_missing.emit(str(error))
        else:
            self.tell(explain(error), topic=topic)


class _Edit(QUndoCommand):
    def __init__(self, text: str, apply: Callable[[Work], None], old: Work, new: Work) -> None:
        super().__init__(text)
        self._apply, self._old, self._new = apply, old, new

    def redo(self) -> None:
        self._apply(self._new)

    def undo(self) -> None:
        self._apply(self._old)
