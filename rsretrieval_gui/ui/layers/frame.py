"""One painting of one pane: what is in view, and the pens that the layers share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QTransform

from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.ui.graphics import SHADE, WHITE, tag
from rsretrieval_gui.ui.outlines import Ring, polygon_of

MOST_LABELS = 150
"""To keep painting quick, no more tiles than this are drawn, and more patches are bare lines."""


class Swipe(NamedTuple):
    """A second scene, laid over the part of the pane that is to the right of an edge."""

    scene: Scene
    edge: float
    """As a share of the pane's width."""
    to_main: QTransform | None
    """From its pixels to those of the pane's own scene, if the two can be related."""


@dataclass
class Frame:
    """Shapes are given in the scene's pixels. Lines and labels keep their size at any zoom."""

    painter: QPainter
    scene: Scene
    to_screen: QTransform
    screen: QRectF
    swipe: Swipe | None = None

    @property
    def seen(self) -> QRectF:
        """What is in view, in the scene's pixels."""
        return self.to_screen.inverted()[0].mapRect(self.screen)

    @contextmanager
    def faded(self, opacity: float) -> Iterator[QPainter]:
        """The painter at a share of its opacity. All of its state is put back afterwards."""
        self.painter.save()
        self.painter.setOpacity(self.painter.opacity() * opacity)
        try:
            yield self.painter
        finally:
            self.painter.restore()

    def outline(
        self,
        points: Ring,
        colour: QColor,
        text: str = "",
        *,
        width: float = 1.5,
        dashed: bool = False,
    ) -> None:
        polygon, painter = self.to_screen.map(polygon_of(points)), self.painter
        bounds = polygon.boundingRect()
        if not bounds.adjusted(-2, -2, 2, 2).intersects(self.screen):
            return
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        for pen in (QPen(SHADE, width + 2), QPen(colour, width, style)):
            painter.setPen(pen)
            painter.drawPolygon(polygon)
        if text and (bounds.width() > 28 or not dashed):  # Or the names would crowd.
            self.tag_above(bounds, text, colour)

    def grips(self, corners: Ring) -> None:
        for corner in corners:
            grip = QRectF(-3, -3, 6, 6).translated(self.to_screen.map(QPointF(*corner)))
            self.painter.fillRect(grip.adjusted(-1, -1, 1, 1), SHADE)
            self.painter.fillRect(grip, WHITE)

    def tag_above(self, rect: QRectF, text: str, colour: QColor) -> None:
        up = QPointF(1, self.painter.fontMetrics().height() + 2)
        tag(self.painter, rect.topLeft() - up, text, colour)

    def path(self, path: QPainterPath, colour: QColor) -> None:
        """With a shadow, and built up of hairlines, since a wide pen is slow."""
        painter, ratio = self.painter, self.painter.device().devicePixelRatioF()
        width = round(ratio * (2 if path.elementCount() < 3000 else 1))
        painter.save()
        for step in (-1, width, *range(width)):
            painter.setTransform(self.to_screen * QTransform.fromTranslate(*[step / ratio] * 2))
            painter.strokePath(path, QPen(colour if 0 <= step < width else SHADE, 0))
        painter.restore()

    def swipe_edge(self) -> None:
        if self.swipe:
            edge = self.screen.width() * self.swipe.edge
            self.painter.fillRect(QRectF(edge - 1, 0, 2, self.screen.height()), WHITE)
            tag(self.painter, QPointF(edge + 4, 4), self.swipe.scene.name)

    def scale_bar(self) -> None:
        metres_per_pixel = (self.scene.georef.pixel_size or (0, 0))[0]
        per_screen_pixel = (metres_per_pixel or 1) / abs(self.to_screen.m11() or 1)
        power = 10 ** math.floor(math.log10(120 * per_screen_pixel))
        length = max(n * power for n in (1, 2, 5) if n * power <= 120.001 * per_screen_pixel)
        text = f"{length:g} px"
        if metres_per_pixel:
            text = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
        bar = QRectF(14, self.screen.bottom() - 16, length / per_screen_pixel, 3)
        self.painter.fillRect(bar.adjusted(-6, -20, 6, 6), SHADE)
        self.painter.fillRect(bar, WHITE)
        self.painter.setPen(WHITE)
        self.painter.drawText(bar.adjusted(-6, -20, 6, -3), Qt.AlignmentFlag.AlignCenter, text)
