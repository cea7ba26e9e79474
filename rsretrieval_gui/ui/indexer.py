"""Keeping the index, the map's pyramids and the mappings between sensors up to date."""

from contextlib import closing, suppress

from PySide6.QtCore import QObject, QSettings, QTimer, Signal

from rsretrieval_gui.core.errors import RetrievalError, WeightsUnavailableError
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.demo import prepare_demo
from rsretrieval_gui.engine.homes import demo_home
from rsretrieval_gui.engine.index.build import IndexReport
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.imagery import Pyramid
from rsretrieval_gui.ui.parts import dressed
from rsretrieval_gui.ui.session import Session

SCHEDULER = "scheduler"
"""The setting that holds the address of a Dask cluster."""
WHERE_SET = "The cluster is set in Method > Index on. Empty that to index on this machine."


class Indexer(QObject):
    advanced = Signal()
    scene_missing = Signal(str)
    pyramids_built = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._jobs = session, session.jobs
        self.shares: dict[str, float] = {}
        """How much of each scene is indexed, by its name."""
        self.problems: dict[str, str] = {}
        """Why a scene could not be indexed, by its name."""
        self._watch = dressed(QTimer(self), interval=1000, timeout=self._follow)
        self._realign = dressed(QTimer(self), interval=1500, singleShot=True, timeout=self._align)
        session.index_wanted.connect(self.start)
        session.pairing_changed.connect(self._realign.start)
        session.closed.connect(self._forget)

    @property
    def idle(self) -> bool:
        return not self._realign.isActive()

    def start(self) -> None:
        if not self._session.scenes:
            return
        self._follow()
        if self._session.writable:
            scheduler = str(QSettings().value(SCHEDULER, ""))
            self._jobs.run(lambda project: _index(project, scheduler), self._ended, purpose="index")
            self._jobs.run(_build_pyramids, self._built, purpose="pyramids")
            self._watch.start()

    def _follow(self) -> None:
        def shares(project: Project) -> dict[str, float]:
            return {name: one.shards.share_done for name, one in project.current_index.maps.items()}

        def update(new: dict[str, float]) -> None:
            old, self.shares = self.shares, new
            if new != old:
                self.advanced.emit()
                if old:
                    self._session.follow_index(finished=False)

        if not self._jobs.is_running("index"):
            self._watch.stop()
        self._jobs.run(shares, update, urgent=True, purpose="shares")

    def _ended(self, outcome: tuple[IndexReport, list[str]]) -> None:
        report, missing = outcome
        self.problems = report.problems
        self.advanced.emit()
        self._session.tell(*report.problems.values(), *report.notes, topic="index")
        if missing:
            self.scene_missing.emit(missing[0])
        self._follow()
        self._session.scenes_changed.emit()  # Indexing reads again those whose files have changed.
        self._session.work_changed.emit()  # And the shapes on them follow their ground.
        self._session.models_changed.emit()
        self._session.follow_index(finished=True)

    def _built(self, any_tile: bool) -> None:
        if any_tile:
            self.pyramids_built.emit()

    def _align(self) -> None:
        def align(project: Project) -> Steps[bool]:
            before = project.models
            yield from project.align()
            return project.models != before

        def aligned(changed: bool) -> None:
            if changed:
                self._session.models_updated()

        if self._session.writable:
            self._jobs.run(align, aligned, purpose="align")

    def _forget(self) -> None:
        self._watch.stop()
        self._realign.stop()
        self.shares, self.problems = {}, {}


def _index(project: Project, scheduler: str) -> Steps[tuple[IndexReport, list[str]]]:
    """Also names the scenes whose files are gone."""
    notes = (yield from prepare_demo(project)) if project.path == demo_home() else []
    try:
        report = yield from project.index(scheduler)
    except RetrievalError as error:
        if not scheduler or isinstance(error, WeightsUnavailableError):
            raise
        raise RetrievalError(f"{error} {WHERE_SET}") from error
    failed = (scene for name, scene in project.scenes.items() if name in report.problems)
    missing = [scene.name for scene in failed if project.status(scene) == "missing"]
    report.notes += notes
    if scheduler and len(report.problems) > len(missing):
        report.notes.append(WHERE_SET)
    return report, missing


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
