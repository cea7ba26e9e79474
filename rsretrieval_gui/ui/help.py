"""The Help menu's two pages."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QTextBrowser, QTreeWidget, QTreeWidgetItem, QWidget

from rsretrieval_gui.ui.parts import Action, button, column, dressed, row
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
    page = QWidget()
    back = Action(page, "Back", "arrow-left", "Alt+Left", "To the last page", browser.backward)
    browser.historyChanged.connect(
        lambda: back.allow(browser.isBackwardAvailable(), "This is the first page")
    )
    browser.sourceChanged.connect(partial(_turn_to, browser))
    browser.document().setDocumentMargin(16)
    browser.setSource(QUrl.fromLocalFile(next(filter(Path.is_dir, folders)) / "walkthrough.md"))
    page.setLayout(column(row(button(back), None, margin=5), browser, spacing=0))
    _show(window, "Walk-through", page)


def _turn_to(browser: QTextBrowser, address: QUrl) -> None:
    """Scroll to the heading that a link names. Qt gives Markdown's headings no anchors."""
    document = browser.document()
    for block in map(document.findBlockByNumber, range(document.blockCount())):
        slug = block.text().lower().replace(" ", "-")
        if block.blockFormat().headingLevel() and slug == address.fragment():
            top = document.documentLayout().blockBoundingRect(block).top()
            browser.verticalScrollBar().setValue(round(top))


def _show(window: QWidget, title: str, page: QWidget) -> None:
    dialog = dressed(QDialog(window), windowTitle=title)
    dialog.setLayout(column(page))
    dialog.finished.connect(dialog.deleteLater)
    dialog.resize(1010, 680)
    dialog.show()
