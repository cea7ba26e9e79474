"""The panels under the map, folded until needed, and only then imported and built."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QStackedWidget, QToolBar, QWidget
from shiboken6 import delete

from rsretrieval_gui.ui.layers import Layers
from rsretrieval_gui.ui.parts import Action, dressed
from rsretrieval_gui.ui.pictures import Pictures
from rsretrieval_gui.ui.session import Session

PANELS = {
    "Sites": ("map-marker-radius-outline", "Score whole scenes, and set a threshold"),
    "Sensors": ("swap-horizontal", "How well one sensor's examples carry to another"),
    "Vectors": ("chart-line", "A class's composite and modality difference vectors"),
    "Training": ("school-outline", "Train codes or features"),
    "Evaluation": ("chart-bar", "Compare methods"),
}


class Drawer(QStackedWidget):
    def __init__(self, session: Session, layers: Layers, pictures: Pictures) -> None:
        super().__init__()
        dressed(self, visible=False)
        self._build: Callable[[str], QWidget] = partial(_build, session, layers, pictures)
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
        session.closing.connect(self._discard)

    def sizeHint(self) -> QSize:
        return QSize(600, 210)

    def minimumSizeHint(self) -> QSize:
        """Of the panel that is shown, and not of the largest."""
        shown = self.currentWidget()
        return QSize(200, max(170, shown.minimumHeight() if shown else 0))

    def _discard(self) -> None:
        """What the panels show belongs to one project."""
        while self._built:
            delete(self._built.popitem()[1])

    def _follow(self) -> None:
        name = next((name for name, action in self.toggles.items() if action.isChecked()), None)
        if name:
            if name not in self._built:
                self._built[name] = self._build(name)
                self.addWidget(self._built[name])
            self.setCurrentWidget(self._built[name])
            self.updateGeometry()
        self.setVisible(name is not None)


def _build(session: Session, layers: Layers, pictures: Pictures, name: str) -> QWidget:
    match name:
        case "Sites":
            from rsretrieval_gui.ui.panels.sites import SitesPanel

            return SitesPanel(session, layers, pictures)
        case "Sensors":
            from rsretrieval_gui.ui.panels.sensors import SensorsPanel

            return SensorsPanel(session)
        case "Vectors":
            from rsretrieval_gui.ui.panels.vectors import VectorsPanel

            return VectorsPanel(session)
        case "Training":
            from rsretrieval_gui.ui.panels.training import TrainingPanel

            return TrainingPanel(session, layers)
    from rsretrieval_gui.ui.panels.evaluation import EvaluationPanel

    return EvaluationPanel(session)
