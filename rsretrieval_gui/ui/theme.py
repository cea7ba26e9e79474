"""Colours: the light and dark palettes, and those that carry meaning on imagery."""

from functools import cache
from importlib.resources import files

import qtawesome
from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from rsretrieval_gui.export.colours import HIT_COLOUR

RESOURCES = files("rsretrieval_gui") / "resources"

QUERY = QColor("#ffd60a")
HIT = QColor(HIT_COLOUR)
THRESHOLD = QColor("#ff5ce1")
MARKS = {"relevant": QColor("#1fa84f"), "wrong": QColor("#e5484d")}
THIN_MARKS = {"relevant": QColor("#4dff6e"), "wrong": QColor("#ff5c61")}
"""Brighter, for lines one pixel wide."""
GLYPHS = {"relevant": "✓", "wrong": "✕"}
_CLASSES = ("#ff9f1c", "#b388ff", "#7ae582", "#ff7096", "#00b4d8", "#f9f871", "#c08552", "#dee2e6")

_Role = QPalette.ColorRole
_PALETTE = {  # Light, dark.
    (_Role.Window,): ("#f3f4f6", "#25282d"),
    (_Role.Base, _Role.ToolTipBase): ("#ffffff", "#1b1d21"),
    (_Role.Button, _Role.AlternateBase): ("#f9fafb", "#33373e"),
    (_Role.Text, _Role.WindowText, _Role.ButtonText, _Role.ToolTipText): ("#1c2024", "#e6e8eb"),
    (_Role.PlaceholderText,): ("#5f6672", "#a0a7b2"),
    (_Role.Mid,): ("#d0d4da", "#454a53"),
    (_Role.Highlight, _Role.Accent, _Role.Link): ("#1f6feb", "#3d8bfd"),
    (_Role.HighlightedText,): ("#ffffff", "#ffffff"),
}


def class_colour(number: int) -> QColor:
    return QColor(_CLASSES[number % len(_CLASSES)])


@cache
def icon(name: str, colour: str | None = None) -> QIcon:
    """A Material Design icon, by default in the colour of the theme's text."""
    return qtawesome.icon(f"mdi6.{name}", **({"color": colour} if colour else {}))


def chosen_theme() -> str:
    return str(QSettings().value("theme", "System"))


def apply_theme(name: str, window: QWidget) -> None:
    """`name` is System, Light or Dark."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    system_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    dark = name == "Dark" or (name == "System" and system_dark)
    palette = QPalette(QColor(_PALETTE[_Role.Window,][dark]))
    for roles, colours in _PALETTE.items():
        for role in roles:
            palette.setColor(role, QColor(colours[dark]))
    for role in (_Role.Text, _Role.WindowText, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor("#858b95"))
    if not window.styleSheet():  # Only once: it restyles every widget.
        application.setStyle("Fusion")
    application.setPalette(palette)
    # On the application, the sheet would restyle a widget again for each of its ancestors.
    window.setStyleSheet((RESOURCES / "style.qss").read_text(encoding="utf-8"))
    qtawesome.reset_cache()
    icon.cache_clear()
