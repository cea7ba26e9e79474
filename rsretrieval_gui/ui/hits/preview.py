"""A tile at a large size, with the ground round it."""

from PySide6.QtCore import QPointF, QRectF, QSize, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from rsretrieval_gui.core.framing import surroundings
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import fitted, place_of, tag
from rsretrieval_gui.ui.images import ImageCache
from rsretrieval_gui.ui.layers.overlays import HeatLayer


class Preview(QWidget):
    clicked = Signal()

    def __init__(
        self,
        pictures: ImageCache,
        side: int,
        *,
        in_context: bool = True,
        heat: HeatLayer | None = None,
    ) -> None:
        """With `heat`, a tile that has a heatmap shows it."""
        super().__init__()
        self._pictures, self._side, self._in_context = pictures, side, in_context
        self._shown: tuple[Scene, Box, str] | None = None
        self._heat = heat
        pictures.arrived.connect(self.update)
        if heat:
            heat.changed.connect(self.update)

    def sizeHint(self) -> QSize:
        return QSize(self._side, self._side)

    def display(self, scene: Scene, box: Box, caption: str = "") -> None:
        self._shown = scene, box, caption
        self.update()

    def mousePressEvent(self, _: QMouseEvent) -> None:
        self.clicked.emit()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("#101214"))
            if not self._shown:
                return
            scene, box, caption = self._shown
            around = surroundings(box, 2) if self._in_context and not scene.chips else box
            side = round(self._side * self.devicePixelRatioF())
            if (image := self._pictures.thumbnail(scene, around, side)) is None:
                return
            rect = fitted(image, QRectF(self.rect()))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(rect, image)
            inner = place_of(box, around, rect)
            if self._heat:
                self._heat.paint_on_thumbnail(painter, Tile(scene.name, box), inner)
            painter.setPen(QPen(theme.HIT if self._in_context else theme.QUERY, 2))
            painter.drawRect(inner.adjusted(1, 1, -1, -1))
            for number, line in enumerate(caption.splitlines()):
                tag(painter, QPointF(0, number * (painter.fontMetrics().height() + 1)), line)
