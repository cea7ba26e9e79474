"""A scene's pixels on the canvas, drawn from its pyramid at the zoom in view."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.imagery import TILE, Pyramid, Scene
from rsretrieval_gui.ui.images import ImageCache


class Imagery(pg.GraphicsObject):
    """One unit is one source pixel. A coarser tile stands in while a finer one is being read."""

    def __init__(self, scene: Scene, folder: Path, pictures: ImageCache, stretch: bool) -> None:
        super().__init__()
        self.shown_from = 0.0
        """The share of the view's width, from the left, that is not painted. For the swipe."""
        self._pyramid, self._pictures = Pyramid(scene, folder), pictures
        self._key = scene.path, scene.fingerprint, stretch
        self._bounds, self._stretch = QRectF(*scene.box), stretch

    def close(self) -> None:
        self._pyramid.close()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, *_: object) -> None:
        seen = self.viewRect().intersected(self._bounds)
        zoom = math.sqrt(abs(painter.deviceTransform().determinant()))
        if seen.isEmpty() or not zoom:
            return
        if self.shown_from:
            view = self.getViewBox().viewRect()
            view.setLeft(view.left() + self.shown_from * view.width())
            painter.setClipRect(self.mapRectFromView(view), Qt.ClipOperation.IntersectClip)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, zoom < 4)
        top = self._pyramid.levels - 1
        level = min(top, max(0, math.floor(0.25 - math.log2(zoom))))
        self._pictures.get((self._key, top, 0, 0), partial(self._read, top, 0, 0))
        for col, row in _tiles(seen, level):
            self._pictures.get((self._key, level, col, row), partial(self._read, level, col, row))
            target = self._extent(level, col, row)
            for coarser in range(level, top + 1):
                place = coarser, col >> (coarser - level), row >> (coarser - level)
                if (image := self._pictures.known((self._key, *place))) is not None:
                    corner = (target.topLeft() - self._extent(*place).topLeft()) / 2**coarser
                    painter.drawImage(target, image, QRectF(corner, target.size() / 2**coarser))
                    break

    def _extent(self, level: int, col: int, row: int) -> QRectF:
        span = TILE << level
        return QRectF(col * span, row * span, span, span).intersected(self._bounds)

    def _read(self, level: int, col: int, row: int) -> Pixels:
        pixels = self._pyramid.tile(level, col, row)
        return pixels._replace(rgb=self._curve[pixels.rgb]) if self._stretch else pixels

    @cached_property
    def _curve(self) -> np.ndarray:
        """Spreads the middle 96% of the whole scene's values over the display's range."""
        rgb, valid = self._pyramid.tile(self._pyramid.levels - 1, 0, 0)
        low, high = np.percentile(rgb[:, valid], [2, 98]) if valid.any() else (0, 255)
        return np.interp(np.arange(256), [low, max(high, low + 1)], [0, 255]).astype(np.uint8)


def _tiles(seen: QRectF, level: int) -> Iterator[tuple[int, int]]:
    span = TILE << level
    for row in range(int(seen.top() // span), math.ceil(seen.bottom() / span)):
        for col in range(int(seen.left() // span), math.ceil(seen.right() / span)):
            yield col, row
