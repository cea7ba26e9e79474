"""The part of opening that waits on disks, and so is done off the UI thread."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rsretrieval_gui.engine.homes import demo_home, home_for
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.imagery import Scene, discover
from rsretrieval_gui.imagery.ground import bounding_circles, is_located
from rsretrieval_gui.storage.folder import MANIFEST, is_project
from rsretrieval_gui.ui.device import chosen_device
from rsretrieval_gui.ui.jobs import explain


class Loaded(NamedTuple):
    project: Project | None
    added: Sequence[Scene] = ()
    messages: Sequence[str] = ()


class Loader:
    """Remembers the project that it opened last, which the window may not be showing yet.

    So two drops in quick succession land in the same project.
    """

    def __init__(self) -> None:
        self._project: Project | None = None

    def open(self, path: Path, create: bool = False) -> Loaded:
        """If it can't be opened, the open project stays."""
        try:
            self._open(path, create)
        except Exception as error:
            return Loaded(self._project, messages=[explain(error)])
        return Loaded(self._project)

    def reopen(self, closed: Project) -> Loaded:
        """Open a project anew, on the device that is chosen now."""
        self._project = None
        loaded = self.open(closed.path)
        if loaded.project:
            loaded.project.hold(closed.work)  # What could not be saved is only in memory.
        return loaded

    def take(self, paths: Sequence[str | Path]) -> Loaded:
        """Projects, scenes and folders, as they were dropped or named."""
        projects = {path: folder for path in paths if (folder := _project_at(Path(path)))}
        messages = [*self.open([*projects.values()][-1]).messages] if projects else []
        added: list[Scene] = []
        try:
            if imagery := [path for path in paths if path not in projects]:
                found, skipped = discover(imagery)
                messages += skipped
                if found:
                    messages += self._find_home(found[0])
                    added = self._add(found)
        except Exception as error:  # A project that was opened must still reach the window.
            messages.append(explain(error))
        notes = [f"{scene.name}: {note}" for scene in added for note in scene.notes]
        return Loaded(self._project, added, messages + notes)

    def _find_home(self, scene: Scene) -> list[str]:
        """Open a project for imagery that was dropped on none. The sample's is no home for it."""
        if self._project and self._project.path != demo_home():
            return []
        if not (project := self._open(home_for(scene), create=True)).scenes:
            return []
        return [
            f"Reopened your project {project.path.name}, since it holds this imagery. "
            "To start afresh, use File > New project."
        ]

    def _add(self, found: list[Scene]) -> list[Scene]:
        assert self._project
        _prepare_positions(found)
        return self._project.add_scenes(found)

    def _open(self, path: Path, create: bool) -> Project:
        if self._project and self._project.path == path.absolute():
            return self._project
        project = Project.open(path, create=create, device=chosen_device())
        self._project = project
        _prepare_positions(list(project.scenes.values()))
        return project


def _project_at(path: Path) -> Path | None:
    folder = path.parent if path.name == MANIFEST else path
    return folder if is_project(folder) else None


def _prepare_positions(scenes: list[Scene]) -> None:
    """Fill the caches that the map reads. A scene's first use imports pyproj, or fits a spline."""
    if located := list(filter(is_located, scenes)):
        bounding_circles(located)
