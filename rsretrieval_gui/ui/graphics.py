"""Marks that the map and the grid of hits both paint."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.export.colours import heat_colours
from rsretrieval_gui.ui.images import rgba_image

SHADE = QColor(0, 0, 0, 165)
WHITE = QColor("white")


def place_of(box: Box, around: Box, picture: QRectF) -> QRectF:
    """Where `box` lies in a picture of `around`."""
    across, down = picture.width() / around.width, picture.height() / around.height
    left, top = (box.col - around.col) * across, (box.row - around.row) * down
    return QRectF(left, top, box.width * across, box.height * down).translated(picture.topLeft())


def thin_boxes(painter: QPainter, rects: list[QRectF], colour: QColor) -> None:
    """Lines just outside the rectangles, with a shadow outside those, so that nothing is hidden."""
    for margin, shade in ((2, QColor(0, 0, 0, 110)), (1, colour)):
        painter.setPen(QPen(shade, 1))
        painter.drawRects([r.adjusted(-margin, -margin, margin - 1, margin - 1) for r in rects])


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
    painter.drawImage(rect, rgba_image(heat_colours(np.linspace(0, 1, 128)[None])))


def fitted(image: QImage, frame: QRectF) -> QRectF:
    """The largest rectangle of the image's shape in the middle of `frame`."""
    size = image.size().toSizeF().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
    rect = QRectF(QPointF(), size)
    rect.moveCenter(frame.center())
    return rect
