"""Saving how the window was left with its project, and putting it back."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QAction

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.storage.folder import View
from rsretrieval_gui.ui.map.maps import Maps
from rsretrieval_gui.ui.session import Session


class ViewKeeper(QObject):
    """A view that can't be saved or read is not worth a message."""

    def __init__(self, session: Session, maps: Maps, switches: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self._session, self._maps, self._switches = session, maps, switches
        session.closing.connect(self._save)
        # Later, once the project's scenes have been laid out.
        session.project_changed.connect(lambda: QTimer.singleShot(0, self, self._restore))

    def _save(self) -> None:
        if project := self._session.project:
            on = tuple(name for name, action in self._switches.items() if action.isChecked())
            view = View(self._maps.places(), on)
            self._session.save(partial(_write, project, view))
        for action in self._switches.values():
            action.setChecked(False)

    def _restore(self) -> None:
        with suppress(RetrievalError):
            project = self._session.project
            if project and (view := project.folder.read(View)).panes:
                for name, action in self._switches.items():
                    action.setChecked(name in view.switches)
                self._maps.go_back_to(view.panes)


def _write(project: Project, view: View) -> None:
    with suppress(RetrievalError):
        project.folder.write(view)
