"""Getting imagery and projects into the window."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QMenu, QWidget

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.engine.choices import weights_of
from rsretrieval_gui.engine.demo import furnish
from rsretrieval_gui.engine.homes import demo_home, home_for
from rsretrieval_gui.imagery import Scene, discover
from rsretrieval_gui.storage.folder import MANIFEST, is_project
from rsretrieval_gui.ui.courier import Courier
from rsretrieval_gui.ui.parts import Action, ask_text, pick_files, pick_folder, pick_new_folder
from rsretrieval_gui.ui.session import Notice, Session, explain

RECENT = "recent"


def recent_projects() -> list[Path]:
    paths = map(Path, QSettings().value(RECENT, [], list))  # type: ignore[call-overload]
    return [path for path in paths if is_project(path)]


class Opening(QObject):
    added = Signal(str)
    """The name of the first scene that was just added."""

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self._session, self._window = session, window
        # Looking into files waits on disks, so it must not queue behind the compute thread.
        self._pool, self.courier = ThreadPoolExecutor(1, "discover"), Courier(self)
        action = partial(Action, window)
        self.files = action("Open…", "file-image-plus-outline", "Ctrl+O", "Add scenes", self._files)
        self.folder = action(
            "Open folder…",
            "folder-plus-outline",
            "Ctrl+Shift+O",
            "Add a delivery or a folder of chips",
            self._folder,
        )
        self.url = action("Open URL…", "web", "Ctrl+U", "Add a Cloud Optimized GeoTIFF", self._url)
        self.new = action(
            "New project…", "folder-star-outline", "Ctrl+N", "In a new folder", self._new
        )
        self.project = action(
            "Open project…", "folder-open-outline", "Ctrl+P", "Reopen", self._project
        )
        self.sample = action(
            "Try the sample", "flask-outline", "", "A simulated pair of scenes", self.demo
        )
        self.recent = QMenu("Recent projects", window)
        self.recent.aboutToShow.connect(self._list_recent)
        session.project_changed.connect(self._remember)
        session.weights_missing.connect(self._offer_weights)

    def open(self, paths: Sequence[str | Path]) -> None:
        """Projects, scenes and folders, as they were dropped or named."""
        imagery = []
        for path in paths:
            folder = Path(path).parent if Path(path).name == MANIFEST else Path(path)
            if is_project(folder):
                self._session.open(folder)
            else:
                imagery.append(path)
        if imagery:
            self._session.done.emit("Opening…")
            self.courier.when_done(self._pool.submit(discover, imagery), self._add)

    def demo(self) -> None:
        if self._session.open(demo_home(), create=True) and not self._session.scenes:
            self._session.done.emit("Making the sample…")
            self._session.run(furnish, self._furnished, ahead=True, purpose="sample")

    def close(self) -> None:
        self.courier.forget_all()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _furnished(self, _: None) -> None:
        self._session.done.emit("")
        self._session.project_changed.emit()
        self._session.refresh()

    def _add(self, future: Future[tuple[list[Scene], list[str]]]) -> None:
        session = self._session
        session.done.emit("")
        if error := future.exception():
            session.tell(explain(error))
            return
        found, skipped = future.result()
        # The sample's project is no home for the analyst's own imagery.
        homeless = not session.project or session.project.path == demo_home()
        if found and (not homeless or session.open(home_for(found[0]), create=True)):
            assert session.project
            try:
                added = session.project.add_scenes(found)
            except RetrievalError as error:
                skipped.append(str(error))
            else:
                session.refresh()
                self.added.emit(added[0].name)
                skipped += [f"{scene.name}: {note}" for scene in added for note in scene.notes]
        session.tell(*skipped)

    def _files(self) -> None:
        self.open(pick_files(self._window, "Open scenes"))

    def _folder(self) -> None:
        if folder := pick_folder(self._window, "Open a folder"):
            self.open([folder])

    def _url(self) -> None:
        if url := ask_text(self._window, "Open URL", "The GeoTIFF's address"):
            self.open([url])

    def _new(self) -> None:
        if folder := pick_new_folder(self._window, "A name for the new project's folder"):
            self._session.open(folder, create=True)

    def _project(self) -> None:
        if folder := pick_folder(self._window, "Open a project"):
            self._session.open(folder)

    def _remember(self) -> None:
        if (project := self._session.project) and project.path != demo_home():
            paths = dict.fromkeys([project.path, *recent_projects()])
            QSettings().setValue(RECENT, [str(path) for path in paths][:8])

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in recent_projects():
            self.recent.addAction(str(path).replace("&", "&&"), partial(self._session.open, path))

    def _offer_weights(self, message: str) -> None:
        def from_folder() -> None:
            if folder := pick_folder(self._window, "The folder that holds the weights"):
                self._session.change(lambda p: weights_of(p.manifest.features).take_from(folder))
            else:
                self._offer_weights(message)

        use_gabor = partial(self._session.change, lambda project: project.configure("gabor"))
        remedies = (
            ("Choose a folder…", from_folder),
            ("Use Gabor", use_gabor),
            ("Try again", self._session.index),
        )
        project = self._session.project
        if project and project.path == demo_home() and project.manifest.features != "gabor":
            self._session.tell(f"{message} The demo uses the Gabor features.")
            use_gabor()
        else:
            self._session.noticed.emit(Notice(message, remedies))
