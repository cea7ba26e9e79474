"""The panels under the map, folded until needed, and only then imported and built."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QStackedWidget, QToolBar, QWidget
from shiboken6 import delete

from rsretrieval_gui.engine.choices import learners
from rsretrieval_gui.ui.images import ImageCache
from rsretrieval_gui.ui.layers.stack import Layers
from rsretrieval_gui.ui.parts import Action, dressed
from rsretrieval_gui.ui.session import Session
from rsretrieval_gui.ui.workers import WorkerPool

PANELS = {
    "Sites": ("map-marker-radius-outline", "Score whole scenes, and set a threshold"),
    "Sensors": ("swap-horizontal", "How well one sensor's examples carry to another"),
    "Vectors": ("chart-line", "A class's composite and modality difference vectors"),
    "Training": ("school-outline", "Train codes or features"),
    "Evaluation": ("chart-bar", "Compare methods"),
}


class Drawer(QStackedWidget):
    def __init__(self, session: Session, layers: Layers, pictures: ImageCache) -> None:
        super().__init__()
        dressed(self, visible=False)
        self._session, self._layers, self._pictures = session, layers, pictures
        self._workers = WorkerPool(self, "panels")
        self._built: dict[str, QWidget] = {}
        self.tabs = QToolBar(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.tabs.setIconSize(QSize(16, 16))
        group = QActionGroup(self)
        group.setExclusionPolicy(QActionGroup.ExclusionPolicy.ExclusiveOptional)
        self.toggles = {
            name: Action(self.tabs, name, icon, f"Alt+{number}", tip, self._follow, checkable=True)
            for number, (name, (icon, tip)) in enumerate(PANELS.items(), 1)
        }
        for action in self.toggles.values():
            group.addAction(action)
        session.closed.connect(self._discard)

    def sizeHint(self) -> QSize:
        return QSize(600, 210)

    def minimumSizeHint(self) -> QSize:
        """Of the panel that is shown, and not of the largest."""
        shown = self.currentWidget()
        return QSize(200, max(170, shown.minimumHeight() if shown else 0))

    def _discard(self) -> None:
        """What the panels show belongs to one project."""
        self._workers.forget_all()
        while self._built:
            delete(self._built.popitem()[1])

    def _follow(self) -> None:
        name = next((name for name, action in self.toggles.items() if action.isChecked()), None)
        if name in self._built:
            self.setCurrentWidget(self._built[name])
            self.updateGeometry()
        elif name:
            self._workers.run(partial(self._load, name), partial(self._build, name))
        self.setVisible(name is not None)

    def _build(self, name: str, loaded: Future[Callable[[], QWidget]]) -> None:
        if name not in self._built:
            self._built[name] = loaded.result()()
            self.addWidget(self._built[name])
        self._follow()

    def _load(self, name: str) -> Callable[[], QWidget]:
        """Import a panel and the plugins that it lists, off the UI thread. Returns its maker."""
        match name:
            case "Sites":
                from rsretrieval_gui.ui.panels.sites import SitesPanel

                return partial(SitesPanel, self._session, self._layers, self._pictures)
            case "Sensors":
                from rsretrieval_gui.ui.panels.sensors import SensorsPanel

                return partial(SensorsPanel, self._session)
            case "Vectors":
                from rsretrieval_gui.ui.panels.vectors import VectorsPanel

                return partial(VectorsPanel, self._session)
            case "Training":
                from rsretrieval_gui.ui.panels.trainer import TrainingPanel

                return partial(TrainingPanel, self._session, self._layers, *learners())
        from rsretrieval_gui.ui.panels.evaluation import EvaluationPanel

        return partial(EvaluationPanel, self._session, learners(baselines=True)[0])
