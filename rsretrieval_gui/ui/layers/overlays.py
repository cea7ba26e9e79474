"""The layers that colour the ground: scores or classes over scenes, and heatmaps over hits."""

from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QPainter, QTransform

from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.export.colours import heat_colours
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import SHADE, WHITE, colour_bar, tag
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.images import rgba_image
from rsretrieval_gui.ui.layers.frame import MOST_LABELS, Frame
from rsretrieval_gui.ui.layers.hits import fade, hits_in_view
from rsretrieval_gui.ui.layers.layer import Layer, Observed
from rsretrieval_gui.ui.session import Session

OPACITY = 0.4


class Overlay(NamedTuple):
    """A surface in colour."""

    box: Box
    image: QImage

    @classmethod
    def of(cls, surface: Surface) -> "Overlay":
        """Of values from 0 to 1. The ground shows through the low ones."""
        return cls(surface.box, rgba_image(heat_colours(surface.values)))

    def paint(self, painter: QPainter, to_screen: QTransform, inside: Box, opacity: float) -> None:
        """The part `inside` a box of the scene, at a share of the painter's opacity."""
        painter.save()
        painter.setTransform(to_screen, True)
        painter.setClipRect(QRectF(*inside), Qt.ClipOperation.IntersectClip)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setOpacity(painter.opacity() * opacity)
        # Bright ground is first stained with the colour, or it would bleach what is laid over it.
        modes = QPainter.CompositionMode
        for mode in (modes.CompositionMode_Multiply, modes.CompositionMode_SourceOver):
            painter.setCompositionMode(mode)
            painter.drawImage(QRectF(*self.box), self.image)
        painter.restore()


class ScoreLayer(Layer):
    """The scores of whole scenes, or else their classes."""

    opacity = Observed(OPACITY)
    overlays = Observed[Mapping[str, Overlay]]({})
    """By the scene's name."""
    legend = Observed[tuple[str, str] | None](None)
    """What the two ends of the colours stand for. None if the colours are those of classes."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session

    def paint(self, frame: Frame) -> None:
        if overlay := self.overlays.get(frame.scene.name):
            overlay.paint(frame.painter, frame.to_screen, frame.scene.box, 1)

    def paint_legend(self, frame: Frame) -> None:
        if frame.scene.name not in self.overlays:
            return
        painter, right = frame.painter, frame.screen.right()
        if self.legend:
            bar = QRectF(right - 154, 24, 140, 8)
            painter.fillRect(bar.adjusted(-6, -17, 6, 4), SHADE)
            colour_bar(painter, bar)
            painter.setPen(WHITE)
            sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
            for side, text in zip(sides, self.legend, strict=True):
                painter.drawText(bar.adjusted(0, -17, 0, 0), side, text)
        else:
            step = painter.fontMetrics().height() + 3
            for number, name in enumerate(self._session.work.classes):
                corner = QPointF(right - 8, 8 + number * step)
                tag(painter, corner, name, theme.class_colour(number), right=True)


class HeatLayer(Layer):
    """Where in each hit the match lies. It is painted on the hits' thumbnails too."""

    opacity = Observed(OPACITY)
    overlays = Observed[Mapping[Tile, Overlay]]({})

    def __init__(self, hits: Hits) -> None:
        super().__init__(hits)
        self._hits = hits

    def paint(self, frame: Frame) -> None:
        if not self.overlays:
            return
        for rank, tile in hits_in_view(self._hits, frame.scene, frame.seen)[:MOST_LABELS]:
            if overlay := self.overlays.get(tile):
                overlay.paint(frame.painter, frame.to_screen, tile.box, fade(rank))

    def paint_on_thumbnail(self, painter: QPainter, tile: Tile, rect: QRectF) -> None:
        """Over the picture of `tile` that fills `rect`."""
        if overlay := self.overlays.get(tile):
            box, place = tile.box, QTransform.fromTranslate(rect.left(), rect.top())
            place.scale(rect.width() / box.width, rect.height() / box.height)
            overlay.paint(painter, place.translate(-box.col, -box.row), box, self.opacity)
