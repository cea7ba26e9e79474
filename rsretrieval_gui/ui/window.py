"""The main window: it places the parts and connects them, and knows nothing of retrieval."""

from functools import partial

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QDockWidget,
    QMainWindow,
    QMenu,
    QSplitter,
    QStackedWidget,
    QToolBar,
    QToolButton,
    QWidget,
)

from rsretrieval_gui.ui.asking import Asking
from rsretrieval_gui.ui.exporting import ExportMenu
from rsretrieval_gui.ui.help import show_shortcuts, show_walkthrough
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.hits.panel import HitsPanel
from rsretrieval_gui.ui.layers import Layers
from rsretrieval_gui.ui.map.maps import Maps
from rsretrieval_gui.ui.map.tools import Tool
from rsretrieval_gui.ui.opening import Opening
from rsretrieval_gui.ui.panels.classes import ClassesPanel
from rsretrieval_gui.ui.panels.drawer import Drawer
from rsretrieval_gui.ui.panels.scenes import ScenesPanel
from rsretrieval_gui.ui.panels.searches import SearchesPanel
from rsretrieval_gui.ui.parts import Action, button, column, dressed, label
from rsretrieval_gui.ui.session import Session
from rsretrieval_gui.ui.status import Banner, Status
from rsretrieval_gui.ui.theme import apply_theme
from rsretrieval_gui.ui.view import ViewKeeper
from rsretrieval_gui.ui.welcome import Welcome


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        apply_theme(str(QSettings().value("theme", "System")))
        super().__init__()
        dressed(self, acceptDrops=True)
        session = self.session = Session(self)
        self.layers, self.hits = Layers(self), Hits(session, self)
        self.opening, self.asking = Opening(session, self), Asking(session, self)
        self.exports = ExportMenu(session, self.layers, self)
        self.maps = Maps(session, self.hits, self.layers)
        self.banner, self.status = Banner(session), Status(session)
        self._pages = QStackedWidget()
        self._pages.addWidget(Welcome(self.opening))
        self._pages.addWidget(self.maps)
        self.results = HitsPanel(session, self.hits, self.layers, self._pages)
        self.drawer = Drawer(session, self.layers, self.results.pictures)
        self.scenes = ScenesPanel(session, self.opening.files)
        self.classes = ClassesPanel(session, self.layers, self.maps.class_choice)
        self.searches = SearchesPanel(session)
        self._lay_out()
        self._make_toolbar()
        self._make_menus()

        session.project_changed.connect(self._follow_project)
        session.scenes_changed.connect(self._follow_scenes)
        self.maps.pointed.connect(self.status.position.setText)
        self.maps.queried.connect(self.results.grid.setFocus)
        self.scenes.chosen.connect(self.maps.show_scene)
        self.opening.added.connect(self.maps.show_scene)
        self.exports.exporting.connect(self.results.rank_all)
        self.classes.class_added.connect(self.maps.tools[Tool.PATCH_BOX].trigger)
        switches = {
            **self.maps.switches,
            "Heatmap": self.results.heatmaps.toggle,
            **self.drawer.toggles,
        }
        ViewKeeper(session, self.maps, self.layers, switches)
        self.resize(1366, 768)
        self.restoreGeometry(QByteArray(QSettings().value("geometry", b"")))  # type: ignore[call-overload]
        self.restoreState(QByteArray(QSettings().value("docks", b"")))  # type: ignore[call-overload]
        self._follow_project()
        session.refresh()

    @property
    def idle(self) -> bool:
        """Whether all that was asked for has arrived."""
        parts = self.session, self.opening.courier, self.maps.pictures, self.results.pictures
        return all(part.idle for part in parts)

    def set_theme(self, name: str) -> None:
        QSettings().setValue("theme", name)
        apply_theme(name)
        for action in self.findChildren(Action):
            action.recolour()
        for signal in (self.session.scenes_changed, self.session.work_changed):
            signal.emit()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.opening.open([url.toLocalFile() or url.toString() for url in event.mimeData().urls()])

    def closeEvent(self, event: QCloseEvent) -> None:
        QSettings().setValue("geometry", self.saveGeometry())
        QSettings().setValue("docks", self.saveState())
        self.hide()  # Closing waits for the step in hand.
        self.opening.courier.forget_all()
        self.session.close()
        self.maps.pictures.close()
        self.results.pictures.close()
        event.accept()

    def _lay_out(self) -> None:
        stage = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        stage.addWidget(self._pages)
        stage.addWidget(self.drawer)
        stage.setStretchFactor(0, 1)
        middle = QWidget()
        middle.setLayout(layout := column(self.banner, stage, self.drawer.tabs))
        layout.setStretch(1, 1)
        layout.setSpacing(0)
        self.setCentralWidget(middle)
        self.setStatusBar(self.status)
        left, right = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
        self._docks = []
        for title, panel, area in (
            ("Scenes", self.scenes, left),
            ("Classes", self.classes, left),
            ("Searches", self.searches, left),
            ("Hits", self.results, right),
        ):
            self._docks.append(dock := dressed(QDockWidget(title), objectName=title))
            dock.setWidget(panel)
            self.addDockWidget(area, dock)

    def _make_toolbar(self) -> None:
        bar, tools = dressed(QToolBar("Tools"), objectName="Tools", movable=False), self.maps.tools
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.setIconSize(QSize(18, 18))
        self.addToolBar(bar)
        export = button(self.exports.opener)
        export.setAutoRaise(True)
        export.setMenu(self.exports)
        export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        groups: tuple[tuple[QAction | QWidget, ...], ...] = (
            (self.opening.files,),
            (tools[Tool.PAN], tools[Tool.QUERY_BOX], tools[Tool.QUERY_POLYGON]),
            (
                tools[Tool.PATCH_BOX],
                button(tools[Tool.PATCH_POLYGON], text=False),
                self.maps.class_choice,
            ),
            (
                label(" Search in ", wrap=False),
                self.asking.within,
                self.asking.filter,
                self.asking.method,
            ),
            tuple(
                button(a, text=False)
                for a in (self.maps.side_by_side, self.maps.swipe, self.maps.grid)
            ),
            (export,),
        )
        for number, group in enumerate(groups):
            if number:
                bar.addSeparator()
            for item in group:
                bar.addWidget(item) if isinstance(item, QWidget) else bar.addAction(item)

    def _make_menus(self) -> None:
        history, opening, results, asking = (
            self.session.history,
            self.opening,
            self.results,
            self.asking,
        )
        undo = Action(self, "Undo", "undo", "Ctrl+Z", "Take back the last change", history.undo)
        redo = Action(self, "Redo", "redo", "Ctrl+Shift+Z", "Make it again", history.redo)

        def follow_history() -> None:
            for action, verb, text in (
                (undo, "Undo", history.undoText()),
                (redo, "Redo", history.redoText()),
            ):
                action.setText(f"{verb} {text.lower()}".strip())
                action.allow(text, f"Nothing to {verb.lower()}")

        history.indexChanged.connect(follow_history)
        follow_history()
        results.add_button(undo)
        themes = QMenu("Theme", self)
        for name in ("System", "Light", "Dark"):
            themes.addAction(name, partial(self.set_theme, name))
        action = partial(Action, self)
        menus: dict[str, list[list[QAction | QMenu]]] = {
            "&File": [
                [opening.files, opening.folder, opening.url],
                [opening.new, opening.project, opening.recent, opening.sample],
                [self.exports, self.classes.load, self.classes.save],
                [action("Quit", "exit-to-app", "Ctrl+Q", "All is saved already", self.close)],
            ],
            "&Edit": [
                [undo, redo],
                [results.relevant, results.wrong, results.clear, results.note],
                [self.classes.add, self.classes.delete],
            ],
            "&View": [
                [*self.maps.view_actions, results.heatmaps.toggle, results.enlarge],
                [*self.drawer.toggles.values()],
                [*(dock.toggleViewAction() for dock in self._docks), themes],
            ],
            "&Search": [
                [*self.maps.tools.values()],
                [asking.by_image, asking.clear, asking.filter, asking.method],
                [results.refine, results.ask, self.searches.save],
            ],
            "&Help": [
                [
                    action(
                        "Walk-through",
                        "book-open-outline",
                        "F1",
                        "The manual",
                        lambda: show_walkthrough(self),
                    ),
                    action(
                        "Shortcuts",
                        "keyboard-outline",
                        "?",
                        "This list",
                        lambda: show_shortcuts(self),
                    ),
                ]
            ],
        }
        for title, groups in menus.items():
            menu = self.menuBar().addMenu(title)
            menu.setToolTipsVisible(True)
            for group in groups:
                menu.addSeparator()
                for item in group:
                    menu.addMenu(item) if isinstance(item, QMenu) else menu.addAction(item)

    def _follow_project(self) -> None:
        project = self.session.project
        self.setWindowTitle(
            f"{project.path.name} - rsretrieval ({project.path.parent})"
            if project
            else "rsretrieval"
        )

    def _follow_scenes(self) -> None:
        shown = bool(self.session.scenes)
        self._pages.setCurrentIndex(shown)
        self.drawer.tabs.setVisible(shown)
