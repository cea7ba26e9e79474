"""Small building blocks, so that every widget is labelled, tipped and laid out alike."""

import html
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QSignalBlocker, Qt, SignalInstance
from PySide6.QtGui import QAction, QKeySequence, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from rsretrieval_gui.ui import theme

Made = TypeVar("Made", bound=QObject)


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
        self.setIcon(theme.icon(self._icon))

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


def column(*items: QWidget | QLayout | str | None, margin: int = 0, spacing: int = 5) -> QBoxLayout:
    return dressed(_filled(QVBoxLayout(), items, margin), spacing=spacing)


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
        self._tip = tip
        self.full_width = 0
        """At which no text is cut, with room for the arrow, or for a tick and a scroll bar."""
        dressed(self, minimumContentsLength=width)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._options: list[tuple[str, Any]] = []
        self.currentIndexChanged.connect(self._retip)
        self.offer(options)
        self._retip()

    @property
    def value(self) -> Any:
        return self._options[self.currentIndex()][1] if self.currentIndex() >= 0 else None

    def offer(self, options: Iterable[tuple[str, Any]]) -> None:
        """Keeps the current value if it is still among them."""
        options, old = list(options), self.value
        if options == self._options:  # Refilling would close the list under the analyst's hand.
            return
        self._options = options
        advance = self.fontMetrics().horizontalAdvance
        self.full_width = max((advance(text) for text, _ in options), default=0) + 56
        with QSignalBlocker(self):
            self.clear()
            self.addItems([text for text, _ in options])
            self.setCurrentIndex(0)
        self.choose(old)

    def choose(self, value: Any) -> None:
        if value in (values := [value for _, value in self._options]):
            with QSignalBlocker(self):
                self.setCurrentIndex(values.index(value))
        self._retip()

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(self.full_width + 16, self.window().width()))
        super().showPopup()

    def paintEvent(self, _: QPaintEvent) -> None:
        """Qt would cut a long text at its end, which is where the names of scenes differ."""
        self.initStyleOption(option := QStyleOptionComboBox())
        box, field = QStyle.ComplexControl.CC_ComboBox, QStyle.SubControl.SC_ComboBoxEditField
        room = self.style().subControlRect(box, option, field, self).width() - 2
        text = self.currentText() or self.placeholderText()
        option.currentText = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, room)
        with (painter := QStylePainter(self)):
            painter.drawComplexControl(box, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def _retip(self) -> None:
        self.setToolTip(plain_tip(f"{self.currentText()}\n{self._tip}".strip()))


def named(values: Iterable[str]) -> list[tuple[str, Any]]:
    return [(value, value) for value in values]
