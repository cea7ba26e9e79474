"""The Help menu's two pages."""

from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QTextBrowser, QTreeWidget, QTreeWidgetItem, QWidget

from rsretrieval_gui.ui.parts import column, dressed
from rsretrieval_gui.ui.theme import RESOURCES


def show_shortcuts(window: QWidget) -> None:
    table = dressed(QTreeWidget(), rootIsDecorated=False, alternatingRowColors=True)
    table.setHeaderLabels(["Key", "Action", "What it does"])
    actions = [action for action in window.findChildren(QAction) if not action.shortcut().isEmpty()]
    for action in sorted(actions, key=lambda action: action.text()):
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        QTreeWidgetItem(table, [keys, action.text().rstrip("…"), getattr(action, "tip", "")])
    table.resizeColumnToContents(1)
    _show(window, "Shortcuts", table)


def show_walkthrough(window: QWidget) -> None:
    # A wheel carries the manual in its resources. A checkout has it at its root.
    folders = Path(str(RESOURCES), "docs"), Path(__file__).parents[2] / "docs"
    browser = QTextBrowser(openExternalLinks=True)
    browser.setSource(QUrl.fromLocalFile(next(filter(Path.is_dir, folders)) / "walkthrough.md"))
    browser.document().setDocumentMargin(16)
    _show(window, "Walk-through", browser)


def _show(window: QWidget, title: str, page: QWidget) -> None:
    dialog = dressed(QDialog(window), windowTitle=title)
    dialog.setLayout(column(page))
    dialog.finished.connect(dialog.deleteLater)
    dialog.resize(1010, 680)
    dialog.show()
