"""Lays groups of actions out as a toolbar and as menus, with a line between two groups."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu, QToolBar, QWidget

from rsretrieval_gui.ui.parts import dressed

ToolGroups = list[list[QAction | QWidget]]
Menus = dict[str, list[list[QAction | QMenu]]]


def add_toolbar(window: QMainWindow, groups: ToolGroups) -> None:
    bar = dressed(QToolBar("Tools"), objectName="Tools", movable=False, iconSize=QSize(18, 18))
    bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    bar.toggleViewAction().setVisible(False)
    window.addToolBar(bar)
    for number, group in enumerate(groups):
        if number:
            bar.addSeparator()
        for item in group:
            bar.addWidget(item) if isinstance(item, QWidget) else bar.addAction(item)


def add_menus(window: QMainWindow, menus: Menus) -> None:
    for title, groups in menus.items():
        menu = dressed(window.menuBar().addMenu(title), toolTipsVisible=True)
        for group in groups:
            menu.addSeparator()
            for item in group:
                menu.addMenu(item) if isinstance(item, QMenu) else menu.addAction(item)
