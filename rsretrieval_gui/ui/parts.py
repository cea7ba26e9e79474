"""Small building blocks, so that every widget is labelled, tipped and laid out alike."""

import html
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import pyqtgraph as pg
import qtawesome
from PySide6.QtCore import QObject, QSettings, QSignalBlocker, Qt, SignalInstance
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMessageBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

Made = TypeVar("Made", bound=QObject)

GREY = "#7d8590"


def dressed(made: Made, **properties: object) -> Made:
    """With these Qt properties set and signals connected.

    Qt's constructors take the same keywords, but their type stubs lack the inherited ones.
    """
    for name, value in properties.items():
        if isinstance(signal := getattr(made, name, None), SignalInstance):
            signal.connect(value)
        elif not made.setProperty(name, value):
            raise TypeError(f"{type(made).__name__} has no property {name}.")
    return made


class Action(QAction):
    """Has an icon, a shortcut and a tooltip, and says why when it is disabled."""

    def __init__(
        self,
        parent: QWidget,
        text: str,
        icon: str,
        keys: str,
        tip: str,
        call: Callable[[], object] | None = None,
        *,
        checkable: bool = False,
    ) -> None:
        super().__init__(text, parent, checkable=checkable)
        self._icon, self.tip = icon, tip
        self.setShortcut(QKeySequence(keys))
        self.recolour()
        self.allow(True)
        parent.addAction(self)
        if call:
            (self.toggled if checkable else self.triggered).connect(lambda: call())

    def recolour(self) -> None:
        self.setIcon(qtawesome.icon(f"mdi6.{self._icon}"))

    def allow(self, possible: object, why_not: str = "") -> None:
        self.setEnabled(bool(possible))
        keys = self.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        self.setToolTip(self.tip + f" ({keys})" * bool(keys) if possible else why_not)


def button(action: QAction, *, text: bool = True) -> QToolButton:
    made = QToolButton(autoRaise=not text)
    made.setDefaultAction(action)
    if text:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return made


def label(text: str = "", style: str = "", *, wrap: bool = True) -> QLabel:
    """Never reads its text as markup. `style` names a rule in the style sheet."""
    return dressed(
        QLabel(text), textFormat=Qt.TextFormat.PlainText, wordWrap=wrap, objectName=style
    )


def plain_tip(text: str) -> str:
    """A tooltip is always read as markup if it looks like any."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>"


def row(*items: QWidget | QLayout | str | None, margin: int = 0) -> QBoxLayout:
    """Text becomes a label, and None a stretch."""
    return _filled(QHBoxLayout(), items, margin)


def column(*items: QWidget | QLayout | str | None, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, margin)


def _filled(
    layout: QBoxLayout, items: Iterable[QWidget | QLayout | str | None], margin: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(5)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(label(item, wrap=False) if isinstance(item, str) else item)
    return layout


class Choice(QComboBox):
    """Shows texts, and holds a Python value for each."""

    def __init__(self, tip: str, options: Iterable[tuple[str, Any]] = (), width: int = 12) -> None:
        super().__init__()
        dressed(self, toolTip=tip, minimumContentsLength=width)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._options: list[tuple[str, Any]] = []
        self.offer(options)

    @property
    def value(self) -> Any:
        return self._options[self.currentIndex()][1] if self.currentIndex() >= 0 else None

    def offer(self, options: Iterable[tuple[str, Any]]) -> None:
        """Keeps the current value if it is still among them."""
        options, old = list(options), self.value
        if options == self._options:  # Refilling would close the list under the analyst's hand.
            return
        self._options = options
        with QSignalBlocker(self):
            self.clear()
            self.addItems([text for text, _ in options])
            self.setCurrentIndex(0)
        self.choose(old)

    def showPopup(self) -> None:
        """Wide enough for every text, with the tick before it and a scroll bar after."""
        widths = (self.fontMetrics().horizontalAdvance(text) for text, _ in self._options)
        self.view().setMinimumWidth(min(max(widths, default=0) + 72, self.window().width()))
        super().showPopup()

    def choose(self, value: Any) -> None:
        if value in (values := [value for _, value in self._options]):
            with QSignalBlocker(self):
                self.setCurrentIndex(values.index(value))


def named(values: Iterable[str]) -> list[tuple[str, Any]]:
    return [(value, value) for value in values]


def fill_in(parent: QWidget, title: str, rows: Iterable[tuple[str, QWidget | QLayout]]) -> bool:
    """Show a form, and return whether it was accepted."""
    dialog = dressed(QDialog(parent), windowTitle=title, minimumWidth=420)
    form = QFormLayout(dialog)
    for name, field in rows:
        form.addRow(name, field) if name else form.addRow(field)
    buttons = QDialogButtonBox(
        QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
    )
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    form.addRow(buttons)
    return _accepted(dialog)


def confirm(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Question, "rsretrieval", question, buttons.Yes | buttons.No, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes


def plot(along: str) -> pg.PlotWidget:
    """A plot that can't be panned, in a grey that reads on both themes."""
    made = pg.PlotWidget(background=None, enableMenu=False)
    made.setMouseEnabled(False, False)
    made.hideButtons()
    for side in ("left", "bottom"):
        made.getAxis(side).setPen(GREY)
        made.getAxis(side).setTextPen(GREY)
    if along:
        made.setLabel("bottom", along)
        made.getAxis("bottom").enableAutoSIPrefix(False)
    return made


def ask_text(parent: QWidget, title: str, prompt: str, old: str = "") -> str | None:
    """None if the analyst cancels."""
    field = QLineEdit(old)
    field.selectAll()
    accepted = fill_in(parent, title, [("", label(prompt)), ("", field)])
    return field.text().strip() if accepted else None


def pick_files(parent: QWidget, title: str) -> list[Path]:
    return _picked(QFileDialog(parent, title, fileMode=QFileDialog.FileMode.ExistingFiles))


def pick_file(parent: QWidget, title: str, kinds: str = "") -> Path | None:
    dialog = QFileDialog(parent, title, "", kinds, fileMode=QFileDialog.FileMode.ExistingFile)
    return next(iter(_picked(dialog)), None)


def pick_folder(parent: QWidget, title: str) -> Path | None:
    return next(iter(_picked(_folder_dialog(parent, title))), None)


def pick_new_folder(parent: QWidget, title: str) -> Path | None:
    dialog = QFileDialog(parent, title, acceptMode=QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    return next(iter(_picked(dialog, memory="new_folder")), None)


def pick_target_folder(parent: QWidget, start: Path, title: str) -> Path | None:
    return next(iter(_picked(_folder_dialog(parent, title), "", "export_folder", start)), None)


def pick_target(
    parent: QWidget, start: Path, title: str, name: str, suffixes: Iterable[str]
) -> Path | None:
    """Where to save. The dialog has asked before naming a file that exists."""
    kinds = {f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in suffixes}
    dialog = QFileDialog(parent, title, "", ";;".join(kinds))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(kinds.values())))
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind]))
    return next(iter(_picked(dialog, name, "export_folder", start)), None)


def _folder_dialog(parent: QWidget, title: str) -> QFileDialog:
    dialog = QFileDialog(parent, title, fileMode=QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    return dialog


def _picked(
    dialog: QFileDialog, name: str = "", memory: str = "folder", start: Path | None = None
) -> list[Path]:
    """Starts in the folder that the setting `memory` holds from last time, or else in `start`."""
    dialog.setDirectory(str(QSettings().value(memory, str(start or Path.home()))))
    dialog.selectFile(name)
    paths = [Path(chosen) for chosen in dialog.selectedFiles()] if _accepted(dialog) else []
    if paths:
        QSettings().setValue(memory, str(paths[0].parent))
    return paths


def _accepted(dialog: QDialog) -> bool:
    accepted = bool(dialog.exec())
    dialog.deleteLater()  # Not before the caller has read the fields.
    return accepted
