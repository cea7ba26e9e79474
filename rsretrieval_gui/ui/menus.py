"""Where each action stands, in the menus and on the toolbar."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QDockWidget, QMenu, QToolBar, QToolButton, QWidget

from rsretrieval_gui.ui.help import show_shortcuts, show_walkthrough
from rsretrieval_gui.ui.map.tools import Tool
from rsretrieval_gui.ui.parts import Action, button, dressed, label
from rsretrieval_gui.ui.theme import chosen_theme

if TYPE_CHECKING:
    from rsretrieval_gui.ui.window import MainWindow


def add_toolbar(window: "MainWindow") -> None:
    maps, tools, asking = window.maps, window.drawing.tools, window.asking
    bar = dressed(QToolBar("Tools"), objectName="Tools", movable=False, iconSize=QSize(18, 18))
    bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    bar.toggleViewAction().setVisible(False)
    window.addToolBar(bar)
    export = dressed(button(window.exports.opener), autoRaise=True)
    export.setMenu(window.exports)
    export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    icon = partial(button, text=False)
    groups: list[list[QAction | QWidget]] = [
        [window.opening.files],
        [tools[Tool.PAN], tools[Tool.QUERY_BOX], tools[Tool.QUERY_POLYGON]],
        [tools[Tool.PATCH_BOX], icon(tools[Tool.PATCH_POLYGON]), window.drawing.class_choice],
        [label(" Search in ", wrap=False), asking.within, asking.filter, asking.method],
        [icon(maps.side_by_side), icon(maps.swipe), icon(maps.grid)],
        [export],
    ]
    for number, group in enumerate(groups):
        if number:
            bar.addSeparator()
        for item in group:
            bar.addWidget(item) if isinstance(item, QWidget) else bar.addAction(item)


def add_menus(window: "MainWindow") -> None:
    opening, asking, results = window.opening, window.asking, window.results
    classes, action = window.classes, partial(Action, window)
    themes = QMenu("Theme", window)
    one_theme = QActionGroup(themes)
    for name in ("System", "Light", "Dark"):
        entry = themes.addAction(name, partial(window.set_theme, name))
        one_theme.addAction(dressed(entry, checkable=True, checked=name == chosen_theme()))
    manual, keys = partial(show_walkthrough, window), partial(show_shortcuts, window)
    menus: dict[str, list[list[QAction | QMenu]]] = {
        "&File": [
            [opening.files, opening.folder, opening.url],
            [opening.new, opening.project, opening.recent, opening.sample],
            [window.exports, classes.load, classes.save],
            [action("Quit", "exit-to-app", "Ctrl+Q", "All is saved already", window.close)],
        ],
        "&Edit": [
            [window.undo, window.redo],
            [results.relevant, results.wrong, results.clear, results.note],
            [classes.add, classes.delete],
        ],
        "&View": [
            [*window.maps.view_actions, results.heatmaps.toggle, results.enlarge],
            [*window.drawer.toggles.values()],
            [*(dock.toggleViewAction() for dock in window.findChildren(QDockWidget)), themes],
        ],
        "&Search": [
            [*window.drawing.tools.values()],
            [asking.by_image, asking.clear, asking.filter, asking.method],
            [results.refine, results.ask, window.searches.save],
        ],
        "&Help": [
            [
                action("Walk-through", "book-open-outline", "F1", "The manual", manual),
                action("Shortcuts", "keyboard-outline", "?", "This list", keys),
            ]
        ],
    }
    for title, groups in menus.items():
        menu = dressed(window.menuBar().addMenu(title), toolTipsVisible=True)
        for group in groups:
            menu.addSeparator()
            for item in group:
                menu.addMenu(item) if isinstance(item, QMenu) else menu.addAction(item)
