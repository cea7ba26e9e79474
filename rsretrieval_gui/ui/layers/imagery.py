"""The layer of the scenes' own pixels, drawn from their pyramids at the zoom in view."""

import math
from collections.abc import Container, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QTransform

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.imagery import TILE, Pyramid, Scene
from rsretrieval_gui.ui.images import ImageCache
from rsretrieval_gui.ui.layers.frame import Frame
from rsretrieval_gui.ui.layers.layer import Layer, Observed
from rsretrieval_gui.ui.session import Session


class ImageryLayer(Layer):
    stretch = Observed(False)
    """Whether contrast is stretched, for display only."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._images = session, ImageCache(self)
        self._sources: dict[str, _TileSource] = {}
        self._images.arrived.connect(self.changed)
        session.closed.connect(self._images.clear)

    def reload(self) -> None:
        """Read the imagery again, since sharper pictures of it have been made."""
        self._images.clear()
        self.changed.emit()

    def close_all_but(self, scenes: Container[Scene | None]) -> None:
        """Let go of the files of the scenes that are no longer shown."""
        for name, source in list(self._sources.items()):
            if source.pyramid.scene not in scenes:
                self._sources.pop(name).pyramid.close()

    def paint(self, frame: Frame) -> None:
        self._paint(frame.painter, frame.scene, frame.to_screen, frame.screen)
        if (swipe := frame.swipe) and swipe.to_main is not None:
            right = frame.screen.adjusted(swipe.edge * frame.screen.width(), 0, 0, 0)
            self._paint(frame.painter, swipe.scene, swipe.to_main * frame.to_screen, right)

    def _paint(self, painter: QPainter, scene: Scene, to_screen: QTransform, clip: QRectF) -> None:
        assert self._session.project
        if scene.name not in self._sources:
            folder = self._session.project.folder.pyramids
            self._sources[scene.name] = _TileSource(scene, folder, self._images)
        painter.resetTransform()
        painter.setClipRect(clip)
        painter.setTransform(to_screen)
        seen = to_screen.inverted()[0].mapRect(clip)
        self._sources[scene.name].paint(painter, seen, self.stretch)


class _TileSource:
    """One scene's tiles. A coarser tile stands in while a finer one is being read."""

    def __init__(self, scene: Scene, folder: Path, images: ImageCache) -> None:
        self.pyramid, self._images = Pyramid(scene, folder), images
        self._bounds = QRectF(*scene.box)

    def paint(self, painter: QPainter, seen: QRectF, stretch: bool) -> None:
        """With the painter set to the scene's pixels."""
        seen, scene = seen.intersected(self._bounds), self.pyramid.scene
        zoom = math.sqrt(abs(painter.deviceTransform().determinant()))
        if seen.isEmpty() or not zoom:
            return
        key, read = (scene.path, scene.fingerprint, stretch), partial(self._read, stretch)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, zoom < 4)
        top = self.pyramid.levels - 1
        level = min(top, max(0, math.floor(0.25 - math.log2(zoom))))
        self._images.get((key, top, 0, 0), partial(read, top, 0, 0))
        for col, row in _tiles(seen, level):
            self._images.get((key, level, col, row), partial(read, level, col, row))
            target = self._extent(level, col, row)
            for coarser in range(level, top + 1):
                place = coarser, col >> (coarser - level), row >> (coarser - level)
                if (image := self._images.known((key, *place))) is not None:
                    corner = (target.topLeft() - self._extent(*place).topLeft()) / 2**coarser
                    painter.drawImage(target, image, QRectF(corner, target.size() / 2**coarser))
                    break

    def _extent(self, level: int, col: int, row: int) -> QRectF:
        span = TILE << level
        return QRectF(col * span, row * span, span, span).intersected(self._bounds)

    def _read(self, stretch: bool, level: int, col: int, row: int) -> Pixels:
        pixels = self.pyramid.tile(level, col, row)
        return pixels._replace(rgb=self._curve[pixels.rgb]) if stretch else pixels

    @cached_property
    def _curve(self) -> np.ndarray:
        """Spreads the middle 96% of the whole scene's values over the display's range."""
        rgb, valid = self.pyramid.tile(self.pyramid.levels - 1, 0, 0)
        low, high = np.percentile(rgb[:, valid], [2, 98]) if valid.any() else (0, 255)
        return np.interp(np.arange(256), [low, max(high, low + 1)], [0, 255]).astype(np.uint8)


def _tiles(seen: QRectF, level: int) -> Iterator[tuple[int, int]]:
    span = TILE << level
    for row in range(int(seen.top() // span), math.ceil(seen.bottom() / span)):
        for col in range(int(seen.left() // span), math.ceil(seen.right() / span)):
            yield col, row
