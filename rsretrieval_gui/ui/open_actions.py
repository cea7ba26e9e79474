"""Getting imagery and projects into the window."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, QTimer, Signal
from PySide6.QtWidgets import QMenu, QWidget

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.engine.demo import furnish
from rsretrieval_gui.engine.homes import demo_home
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.storage.folder import MANIFEST, DamagedProjectError, find_damage, is_project
from rsretrieval_gui.ui.dialogs import ask_text, pick_files, pick_folder, pick_new_folder
from rsretrieval_gui.ui.loader import Loaded, Loader
from rsretrieval_gui.ui.parts import Action
from rsretrieval_gui.ui.session import Notice, Session
from rsretrieval_gui.ui.weights import choose_weights

RECENT = "recent"


def recent_projects() -> list[Path]:
    paths = map(Path, QSettings().value(RECENT, [], list))  # type: ignore[call-overload]
    return [path for path in paths if is_project(path)]


class OpenActions(QObject):
    added = Signal(str)
    """The name of a scene that was just added, and is to be shown."""

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self._session, self._window = session, window
        self._loader, self._address = Loader(), ""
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
        if paths:
            self._load(partial(self._loader.take, paths), paths)

    def reopen(self) -> None:
        if project := self._session.project:
            self._session.close()
            self._load(partial(self._loader.reopen, project), [project.path])

    def demo(self) -> None:
        self._load(partial(self._loader.open, demo_home(), create=True), [demo_home()])

    def _load(self, work: Callable[[], Loaded], paths: Sequence[str | Path] = ()) -> None:
        """If it fails and one of `paths` is a damaged project, offers to restore that."""

        def load() -> tuple[Loaded, DamagedProjectError | None]:
            loaded = work()
            folders = (p.parent if p.name == MANIFEST else p for p in map(Path, paths))
            damages = map(find_damage, folders if loaded.messages else ())
            return loaded, next(filter(None, damages), None)

        self._session.withdrawn.emit("open")
        self._session.done.emit("Opening…")
        self._session.opener.run(load, lambda future: self._show(*future.result()))

    def _restore(self, folder: Path) -> None:
        def restore() -> Loaded:
            try:
                with Project(folder, restore=True) as project:
                    restored = project.folder.restored
            except RetrievalError as error:
                return Loaded(None, messages=[str(error)])
            loaded = self._loader.open(folder)
            return loaded._replace(messages=[*restored, *loaded.messages])

        self._load(restore)

    def _show(self, loaded: Loaded, damage: DamagedProjectError | None) -> None:
        session, project = self._session, loaded.project
        session.done.emit("")
        if project and project is not session.project:
            session.show(project)
        elif loaded.added:
            session.refresh()
        # The first of each modality, once a reopened project has gone back to its saved view.
        firsts = {scene.modality: scene.name for scene in reversed(loaded.added)}
        QTimer.singleShot(0, self, partial(self._present, list(firsts.values())))
        if damage:
            remedy = "Restore", partial(self._restore, damage.project)
            session.noticed.emit(Notice("\n".join(loaded.messages), (remedy,), "open"))
        else:
            session.tell(*loaded.messages, topic="open")
        if project and project.path == demo_home() and not project.scenes:
            session.done.emit("Making the sample…")
            session.jobs.run(furnish, self._furnished, ahead=True, purpose="sample")

    def _present(self, names: list[str]) -> None:
        for name in names:
            if name in self._session.scenes:
                self.added.emit(name)

    def _furnished(self, _: None) -> None:
        self._session.done.emit("")
        self._session.project_changed.emit()
        self._session.refresh()

    def _files(self) -> None:
        self.open(pick_files(self._window, "Open scenes"))

    def _folder(self) -> None:
        if folder := pick_folder(self._window, "Open a folder"):
            self.open([folder])

    def _url(self) -> None:
        if url := ask_text(self._window, "Open URL", "The GeoTIFF's address", self._address):
            self._address = url
            self.open([url])

    def _new(self) -> None:
        if folder := pick_new_folder(self._window, "A name for the new project's folder"):
            self._load(partial(self._loader.open, folder, create=True))

    def _project(self) -> None:
        if folder := pick_folder(self._window, "Open a project"):
            self._load(partial(self._loader.open, folder), [folder])

    def _remember(self) -> None:
        if (project := self._session.project) and project.path != demo_home():
            paths = dict.fromkeys([project.path, *recent_projects()])
            QSettings().setValue(RECENT, [str(path) for path in paths][:8])

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in recent_projects():
            self.recent.addAction(str(path).replace("&", "&&"), partial(self.open, [path]))

    def _offer_weights(self, message: str) -> None:
        def from_folder() -> None:
            project = self._session.project
            if project and not choose_weights(
                self._session, self._window, project.manifest.features
            ):
                self._offer_weights(message)

        use_gabor = partial(self._session.change, lambda project: project.configure("gabor"))
        remedies = (
            ("Choose a folder…", from_folder),
            ("Use Gabor", use_gabor),
            ("Try again", self._session.refresh),
        )
        self._session.noticed.emit(Notice(message, remedies, "index"))
