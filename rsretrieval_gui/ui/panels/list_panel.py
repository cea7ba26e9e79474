"""A list of named things with buttons under it: the shape of the panels on the left."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtWidgets import QListWidget, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from rsretrieval_gui.ui.parts import Action, button, column, dressed, label, plain_tip, row
from rsretrieval_gui.ui.theme import icon


class Entry(NamedTuple):
    name: str
    text: str
    icon: str
    tip: str = ""
    colour: str | None = None
    """Of the icon. By default, that of the text."""


class ListPanel(QWidget):
    chosen = Signal(str)
    """By a click, or by Enter."""
    moved = Signal()

    def __init__(self, empty: str) -> None:
        super().__init__()
        self.entries: Sequence[Entry] = ()
        self.view = dressed(
            QListWidget(),
            objectName="listing",
            uniformItemSizes=True,
            textElideMode=Qt.TextElideMode.ElideRight,
        )
        self.view.setItemDelegate(_WithIcon(self))
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self._empty = label(empty, "hint")
        self.view.setLayout(column(self._empty, None, margin=6))
        self.buttons = row(margin=2)
        self.setLayout(column(self.view, self.buttons, spacing=0))
        self.view.clicked.connect(self._choose)
        self.view.activated.connect(self._choose)
        self.view.itemSelectionChanged.connect(self.moved)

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
        rows = self.view.selectedIndexes()
        return self.entries[rows[0].row()].name if rows else None

    def select(self, name: str | None) -> None:
        for number, entry in enumerate(self.entries):
            if entry.name == name:
                self.view.setCurrentRow(number)

    def fill(self, entries: Sequence[Entry]) -> None:
        """While the names stay, so do the selection and the scroll position."""
        name, old = self.name, self.entries
        if [entry.name for entry in entries] == [entry.name for entry in old]:
            self.entries = entries
            self._dress([number for number, entry in enumerate(entries) if entry != old[number]])
        else:
            self.view.clear()
            self.entries = entries
            self.view.addItems([entry.text for entry in entries])
            self._dress(range(len(entries)))
            self.select(name)
        self._empty.setVisible(not entries)
        self.moved.emit()

    def _dress(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            entry, item = self.entries[number], self.view.item(number)
            item.setText(entry.text)
            item.setToolTip(plain_tip(entry.tip or entry.text))

    def _choose(self) -> None:
        if self.name is not None:
            self.chosen.emit(self.name)


class _WithIcon(QStyledItemDelegate):
    """Takes an entry's icon as it is painted, so a new theme costs nothing in a long list."""

    def __init__(self, panel: ListPanel) -> None:
        super().__init__(panel)
        self._panel = panel

    def initStyleOption(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().initStyleOption(option, index)
        entry = self._panel.entries[index.row()]
        option.features |= QStyleOptionViewItem.ViewItemFeature.HasDecoration
        option.icon = icon(entry.icon, entry.colour)
