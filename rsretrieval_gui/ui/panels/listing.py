"""A list of named things with buttons under it: the shape of the panels on the left."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractListModel, QSize, Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QListView, QWidget

from rsretrieval_gui.ui.hits.model import Index
from rsretrieval_gui.ui.parts import Action, button, column, dressed, label, plain_tip, row


class Entry(NamedTuple):
    name: str
    text: str
    icon: QIcon
    tip: str = ""


class _Entries(QAbstractListModel):
    entries: Sequence[Entry] = ()

    def rowCount(self, parent: Index | None = None) -> int:
        return 0 if parent and parent.isValid() else len(self.entries)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        entry, roles = self.entries[index.row()], Qt.ItemDataRole
        if role == roles.ToolTipRole:
            return plain_tip(entry.tip or entry.text)
        return (
            entry.text
            if role == roles.DisplayRole
            else entry.icon
            if role == roles.DecorationRole
            else None
        )


class Listing(QWidget):
    chosen = Signal(str)
    """By a click, or by Enter."""
    moved = Signal()

    def __init__(self, empty: str) -> None:
        super().__init__()
        self._model = _Entries(self)
        self.view = dressed(
            QListView(),
            objectName="listing",
            uniformItemSizes=True,
            textElideMode=Qt.TextElideMode.ElideRight,
        )
        self.view.setModel(self._model)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self._empty = label(empty, "hint")
        self.view.setLayout(column(self._empty, None, margin=6))
        self.buttons = row(margin=2)
        self.setLayout(column(self.view, self.buttons))
        self.layout().setSpacing(0)  # type: ignore[union-attr]
        self.view.clicked.connect(self._choose)
        self.view.activated.connect(self._choose)
        self.view.selectionModel().selectionChanged.connect(self.moved)

    def sizeHint(self) -> QSize:
        return QSize(200, 160)

    def add_actions(self, *actions: Action) -> None:
        self.view.addActions(actions)
        for action in actions:
            self.buttons.addWidget(button(action, text=False))
        self.buttons.addStretch(1)

    @property
    def name(self) -> str | None:
        """Of the selected entry."""
        rows = self.view.selectionModel().selectedRows()
        return self._model.entries[rows[0].row()].name if rows else None

    def select(self, name: str | None) -> None:
        for number, entry in enumerate(self._model.entries):
            if entry.name == name:
                self.view.setCurrentIndex(self._model.index(number))

    def fill(self, entries: Sequence[Entry]) -> None:
        model, name = self._model, self.name
        if [entry.name for entry in entries] == [entry.name for entry in model.entries]:
            model.entries = entries
            self.view.viewport().update()
        else:
            model.beginResetModel()
            model.entries = entries
            model.endResetModel()
            self.select(name)
        self._empty.setVisible(not entries)
        self.moved.emit()

    def _choose(self) -> None:
        if self.name is not None:
            self.chosen.emit(self.name)
