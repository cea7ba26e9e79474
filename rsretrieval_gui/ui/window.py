"""The main window: it places the parts and connects them, and knows nothing of retrieval."""

from functools import partial

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt
from PySide6.QtGui import QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QDockWidget,
    QMainWindow,
    QMenu,
    QSplitter,
    QStackedWidget,
    QToolButton,
    QWidget,
)

from rsretrieval_gui.ui.dialogs import confirm
from rsretrieval_gui.ui.export_menu import ExportMenu
from rsretrieval_gui.ui.help import show_shortcuts, show_walkthrough
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.hits.panel import HitsPanel
from rsretrieval_gui.ui.indexer import Indexer
from rsretrieval_gui.ui.layers.stack import Layers
from rsretrieval_gui.ui.map.maps import Maps
from rsretrieval_gui.ui.map.shape_tools import ShapeTools
from rsretrieval_gui.ui.map.tools import Tool
from rsretrieval_gui.ui.menus import Menus, ToolGroups, add_menus, add_toolbar
from rsretrieval_gui.ui.open_actions import OpenActions
from rsretrieval_gui.ui.panels.classes import ClassesPanel
from rsretrieval_gui.ui.panels.drawer import Drawer
from rsretrieval_gui.ui.panels.scenes import ScenesPanel
from rsretrieval_gui.ui.panels.searches import SearchesPanel
from rsretrieval_gui.ui.parts import Action, button, column, dressed, label
from rsretrieval_gui.ui.query_controls import QueryControls
from rsretrieval_gui.ui.session import Session
from rsretrieval_gui.ui.status import Banner, StatusBar
from rsretrieval_gui.ui.theme import apply_theme, chosen_theme
from rsretrieval_gui.ui.view import ViewKeeper
from rsretrieval_gui.ui.welcome import Welcome
from rsretrieval_gui.ui.workers import FutureWatcher, WorkerPool

FIRST_SIZE = QSize(1366, 768)
FRAME = QSize(16, 48)
"""Room for the title bar and borders, whose size is unknown until the window is shown."""


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        apply_theme(chosen_theme(), self)
        dressed(self, acceptDrops=True)
        session = self.session = Session(self)
        history = session.history
        self.undo = Action(self, "Undo", "undo", "Ctrl+Z", "Take back the last edit", history.undo)
        self.redo = Action(self, "Redo", "redo", "Ctrl+Shift+Z", "Make it again", history.redo)
        self.indexer = Indexer(session)
        self.hits = Hits(session, self)
        self.layers = Layers(session, self.hits)
        self.open_actions = OpenActions(session, self)
        self.query_controls = QueryControls(session, self)
        self.exports = ExportMenu(session, self.layers, self)
        self.maps = Maps(session, self.hits, self.layers)
        self.shape_tools = ShapeTools(session, self.maps, self.hits)
        self.banner, self.status = Banner(session), StatusBar(session, self.indexer)
        self._pages = QStackedWidget()
        self._pages.addWidget(Welcome(self.open_actions))
        self._pages.addWidget(self.maps)
        drawing = self.shape_tools.tools[Tool.ADD], self.shape_tools.tools[Tool.FIX]
        self.results = HitsPanel(session, self.hits, self.layers, self._pages, self.undo, drawing)
        self.drawer = Drawer(session, self.layers, self.results.pictures)
        self.scenes = ScenesPanel(session, self.indexer, self.open_actions.files)
        self.classes = ClassesPanel(session, self.layers.patches, self.shape_tools.class_choice)
        self.searches = SearchesPanel(session)
        self._lay_out()
        add_toolbar(self, self._tools())
        add_menus(self, self._menus())

        history.indexChanged.connect(self._follow_history)
        session.project_changed.connect(self._follow_project)
        session.scenes_changed.connect(self._follow_scenes)
        self.status.device.chosen.connect(self.open_actions.reopen)
        self.indexer.pyramids_built.connect(self.layers.imagery.reload)
        for pane in self.maps.panes:
            pane.pointed.connect(self.status.position.setText)
        self.shape_tools.queried.connect(self.results.grid.setFocus)
        self.shape_tools.queried.connect(self.results.rank_all)
        self.shape_tools.marked.connect(self.results.grid.setFocus)
        self.scenes.chosen.connect(self.maps.show_scene)
        self.open_actions.added.connect(self.maps.show_scene)
        self.exports.exporting.connect(self.results.rank_all)
        self.classes.class_added.connect(self.shape_tools.tools[Tool.PATCH_BOX].trigger)
        switches = {
            **self.maps.switches,
            "Heatmap": self.results.heatmaps.toggle,
            **self.drawer.toggles,
        }
        ViewKeeper(session, self.maps, switches)
        if not self.restoreGeometry(QByteArray(QSettings().value("geometry", b""))):  # type: ignore[call-overload]
            self._fit_screen()
        self.restoreState(QByteArray(QSettings().value("docks", b"")))  # type: ignore[call-overload]
        self._follow_project()
        self._follow_history()
        session.refresh()

    @property
    def idle(self) -> bool:
        """Whether all that was asked for has arrived."""
        delivered = all(watcher.idle for watcher in self.findChildren(FutureWatcher))
        return delivered and self.indexer.idle and self.maps.navigation.idle

    def set_theme(self, name: str) -> None:
        QSettings().setValue("theme", name)
        apply_theme(name, self)
        for action in self.findChildren(Action):
            action.recolour()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_actions.open(
            [url.toLocalFile() or url.toString() for url in event.mimeData().urls()]
        )

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.exports.writing and not confirm(self, "An export is unfinished. Quit without it?"):
            event.ignore()
            return
        QSettings().setValue("geometry", self.saveGeometry())
        QSettings().setValue("docks", self.saveState())
        self.hide()  # Closing waits for the step in hand.
        self.session.close()
        for pool in self.findChildren(WorkerPool):
            pool.finish()
        event.accept()

    def _fit_screen(self) -> None:
        self.resize(size := FIRST_SIZE.boundedTo(self.screen().availableSize() - FRAME))
        if size != FIRST_SIZE:
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def _lay_out(self) -> None:
        stage = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        stage.addWidget(self._pages)
        stage.addWidget(self.drawer)
        stage.setStretchFactor(0, 1)
        middle = QWidget()
        middle.setLayout(layout := column(self.banner, stage, self.drawer.tabs, spacing=0))
        layout.setStretch(1, 1)
        self.setCentralWidget(middle)
        self.setStatusBar(self.status)
        left, right = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
        for title, panel, area in (
            ("Scenes", self.scenes, left),
            ("Classes", self.classes, left),
            ("Searches", self.searches, left),
            ("Hits", self.results, right),
        ):
            dock = dressed(QDockWidget(title), objectName=title)
            dock.setWidget(panel)
            self.addDockWidget(area, dock)

    def _tools(self) -> ToolGroups:
        maps, tools, query = self.maps, self.shape_tools.tools, self.query_controls
        export = dressed(button(self.exports.opener), autoRaise=True)
        export.setMenu(self.exports)
        export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        icon = partial(button, text=False)
        return [
            [self.open_actions.files],
            [tools[Tool.PAN], tools[Tool.QUERY_BOX], tools[Tool.QUERY_POLYGON]],
            [tools[Tool.PATCH_BOX], icon(tools[Tool.PATCH_POLYGON]), self.shape_tools.class_choice],
            [label(" Search in ", wrap=False), query.within, query.filter, query.method],
            [icon(maps.side_by_side), icon(maps.swipe), icon(maps.grid)],
            [export],
        ]

    def _menus(self) -> Menus:
        open_actions, query, results = self.open_actions, self.query_controls, self.results
        classes, action = self.classes, partial(Action, self)
        themes = QMenu("Theme", self)
        one_theme = QActionGroup(themes)
        for name in ("System", "Light", "Dark"):
            entry = themes.addAction(name, partial(self.set_theme, name))
            one_theme.addAction(dressed(entry, checkable=True, checked=name == chosen_theme()))
        manual, keys = partial(show_walkthrough, self), partial(show_shortcuts, self)
        return {
            "&File": [
                [open_actions.files, open_actions.folder, open_actions.url],
                [open_actions.new, open_actions.project, open_actions.recent, open_actions.sample],
                [self.exports, classes.load, classes.save],
                [action("Quit", "exit-to-app", "Ctrl+Q", "All is saved already", self.close)],
            ],
            "&Edit": [
                [self.undo, self.redo],
                [results.relevant, results.wrong, results.clear, results.note],
                [classes.add, classes.delete],
            ],
            "&View": [
                [*self.maps.view_actions, results.heatmaps.toggle, results.enlarge],
                [*self.drawer.toggles.values()],
                [*(dock.toggleViewAction() for dock in self.findChildren(QDockWidget)), themes],
            ],
            "&Search": [
                [*self.shape_tools.tools.values()],
                [query.by_image, query.clear, query.filter, query.method],
                [results.refine, results.ask, self.searches.save],
                [results.look.stop, results.look.go_on],
            ],
            "&Help": [
                [
                    action("Walk-through", "book-open-outline", "F1", "The manual", manual),
                    action("Shortcuts", "keyboard-outline", "?", "This list", keys),
                ]
            ],
        }

    def _follow_history(self) -> None:
        history = self.session.history
        for action, verb, text in (
            (self.undo, "Undo", history.undoText()),
            (self.redo, "Redo", history.redoText()),
        ):
            action.setText(f"{verb} {text.lower()}".strip())
            action.allow(text, f"Nothing to {verb.lower()}")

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
