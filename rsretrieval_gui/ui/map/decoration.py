"""Painting shapes and labels over a canvas, in screen pixels so that they keep their size."""

import math

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QTransform

from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import SHADE, WHITE, colour_bar, tag
from rsretrieval_gui.ui.map.canvas import Canvas
from rsretrieval_gui.ui.map.outlines import Ring, polygon_of

STRONG_HITS, FAINTEST = 12, 0.3
"""Later hits fade, with their heatmaps, down to this opacity, so that the imagery shows."""


def fade(rank: int) -> float:
    return min(max(STRONG_HITS / rank, FAINTEST), 1)


class Decorator:
    def __init__(self, canvas: Canvas, painter: QPainter) -> None:
        self.painter, self.to_screen = painter, canvas.to_screen
        self.screen = QRectF(canvas.viewport().rect())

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
            self._tag_above(bounds, text, colour)

    def hit(self, box: Box, rank: int, mark: Mark | None) -> None:
        """A relevant hit has a tick, and a wrong one is crossed out."""
        painter, rect = self.painter, self.to_screen.mapRect(QRectF(*box))
        colour = theme.MARKS[mark] if mark else theme.HIT
        text = f"{rank} {theme.GLYPHS[mark]}" if mark else str(rank)
        strong = mark or rank <= STRONG_HITS
        roomy = rect.width() > 2 * painter.fontMetrics().horizontalAdvance(text) + 12
        painter.setOpacity(1 if strong else max(fade(rank), 0.5 * roomy))
        self.outline(box.corners, colour)
        if mark == "wrong":
            self.outline(box.corners[0::2], colour)
            self.outline(box.corners[1::2], colour)
        painter.setOpacity(1)
        if roomy:
            tag(painter, rect.topLeft(), text, colour if strong else SHADE)
        elif strong:
            self._tag_above(rect, text, colour)

    def _tag_above(self, rect: QRectF, text: str, colour: QColor) -> None:
        up = QPointF(1, self.painter.fontMetrics().height() + 2)
        tag(self.painter, rect.topLeft() - up, text, colour)

    def grips(self, points: Ring) -> None:
        for point in points:
            place = self.to_screen.map(QPointF(*point))
            self.painter.fillRect(QRectF(-4, -4, 8, 8).translated(place), WHITE)

    def swipe_edge(self, share: float, name: str) -> None:
        edge = self.screen.width() * share
        self.painter.fillRect(QRectF(edge - 1, 0, 2, self.screen.height()), WHITE)
        tag(self.painter, QPointF(edge + 4, 4), name)

    def path(self, path: QPainterPath, colour: QColor) -> None:
        """With a shadow, and built up of hairlines, since a wide pen is slow."""
        painter, ratio = self.painter, self.painter.device().devicePixelRatioF()
        width = round(ratio * (2 if path.elementCount() < 3000 else 1))
        painter.save()
        for step in (-1, width, *range(width)):
            painter.setTransform(self.to_screen * QTransform.fromTranslate(*[step / ratio] * 2))
            painter.strokePath(path, QPen(colour if 0 <= step < width else SHADE, 0))
        painter.restore()

    def tile_grid(self, scene: Box, tiling: Tiling, scale: tuple[float, float]) -> None:
        """Faint lines a stride apart, strong ones a tile apart. `scale` is in source pixels."""
        seen = self.to_screen.inverted()[0].mapRect(self.screen).intersected(QRectF(*scene))
        for step, alpha in ((tiling.stride, 70), (tiling.tile, 150)):
            across, down = step * scale[0], step * scale[1]
            if across * abs(self.to_screen.m11()) < 8:
                continue
            cols = np.arange(math.ceil(seen.left() / across) * across, seen.right(), across)
            rows = np.arange(math.ceil(seen.top() / down) * down, seen.bottom(), down)
            lines = [QLineF(col, seen.top(), col, seen.bottom()) for col in cols]
            lines += [QLineF(seen.left(), row, seen.right(), row) for row in rows]
            self.painter.setPen(QColor(255, 255, 255, alpha))
            self.painter.drawLines([self.to_screen.map(line) for line in lines])

    def scale_bar(self, metres_per_pixel: float | None) -> None:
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

    def legend(self, low: str, high: str) -> None:
        bar = QRectF(self.screen.right() - 154, 24, 140, 8)
        self.painter.fillRect(bar.adjusted(-6, -17, 6, 4), SHADE)
        colour_bar(self.painter, bar)
        self.painter.setPen(WHITE)
        self.painter.drawText(bar.adjusted(0, -17, 0, 0), Qt.AlignmentFlag.AlignLeft, low)
        self.painter.drawText(bar.adjusted(0, -17, 0, 0), Qt.AlignmentFlag.AlignRight, high)

    def key(self, colours: dict[str, QColor]) -> None:
        """Each name on its colour, down the top right corner."""
        step = self.painter.fontMetrics().height() + 3
        for number, (name, colour) in enumerate(colours.items()):
            corner = QPointF(self.screen.right() - 8, 8 + number * step)
            tag(self.painter, corner, name, colour, right=True)
