"""Marks that the map and the grid of hits both paint."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from rsretrieval_gui.export.colours import colour_map
from rsretrieval_gui.ui.images import rgba_image

SHADE = QColor(0, 0, 0, 165)
WHITE = QColor("white")


def tag(
    painter: QPainter, corner: QPointF, text: str, fill: QColor = SHADE, right: bool = False
) -> None:
    """A small label that hangs from `corner`: its top left, or with `right` its top right."""
    metrics = painter.fontMetrics()
    rect = QRectF(corner.x(), corner.y(), metrics.horizontalAdvance(text) + 8, metrics.height() + 1)
    if right:
        rect.moveRight(corner.x())
    painter.fillRect(rect, fill)
    is_bright = fill.lightnessF() > 0.5 and fill.greenF() > 0.5
    painter.setPen(QColor("black") if is_bright else WHITE)
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


def shrink_font(painter: QPainter) -> None:
    font = painter.font()
    font.setPointSizeF(font.pointSizeF() * 0.85)
    painter.setFont(font)


def colour_bar(painter: QPainter, rect: QRectF) -> None:
    painter.drawImage(rect, rgba_image(colour_map(np.linspace(0, 1, 128)[None])))


def fitted(image: QImage, frame: QRectF) -> QRectF:
    """The largest rectangle of the image's shape in the middle of `frame`."""
    size = image.size().toSizeF().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
    rect = QRectF(QPointF(), size)
    rect.moveCenter(frame.center())
    return rect
