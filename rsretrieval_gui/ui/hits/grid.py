"""The virtual grid of ranked tiles: only those in view are read and painted."""

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from rsretrieval_gui.core.framing import framed
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import fitted, place_of, shrink_font, tag, thin_boxes
from rsretrieval_gui.ui.hits.model import Hits, Index
from rsretrieval_gui.ui.images import ImageCache
from rsretrieval_gui.ui.layers.overlays import HeatLayer
from rsretrieval_gui.ui.parts import dressed
from rsretrieval_gui.ui.session import Session

LEAST_SIDE = 104


class HitGrid(QListView):
    painted = Signal(Tile)

    def __init__(self, session: Session, hits: Hits, heat: HeatLayer, pictures: ImageCache) -> None:
        super().__init__()
        self._pointer: QPoint | None = None
        dressed(self, uniformItemSizes=True, mouseTracking=True)
        self.session, self.hits, self.heat, self.pictures = session, hits, heat, pictures
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setModel(hits)
        self.setSelectionModel(hits.selection)
        self.setItemDelegate(_Card(self))
        for signal in (hits.changed, heat.changed, pictures.arrived):
            signal.connect(self.viewport().update)
        self.pressed.connect(hits.visit)  # Also when it is the one that was selected already.
        hits.modelReset.connect(self.scrollToTop)
        for moved in (hits.changed, self.verticalScrollBar().valueChanged):
            moved.connect(self._follow_pointer)

    def resizeEvent(self, event: QResizeEvent) -> None:
        width = self.viewport().width() - 2
        side = width // max(1, width // LEAST_SIDE)
        self.setGridSize(QSize(side, side))
        super().resizeEvent(event)

    def updateGeometries(self) -> None:
        """A shorter list would scroll back, and take the tile from under the cursor."""
        bar = self.verticalScrollBar()
        scrolled, held = bar.value(), self.hits.hovered >= 0
        super().updateGeometries()
        if held and bar.maximum() < scrolled:
            bar.setMaximum(scrolled)
            bar.setValue(scrolled)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position().toPoint()
        self._follow_pointer()
        super().mouseMoveEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self._follow_pointer()
        super().leaveEvent(event)

    def _follow_pointer(self) -> None:
        """Scrolling, or a new search, brings another tile under a pointer that is at rest."""
        self.hits.hovered = -1 if self._pointer is None else self.indexAt(self._pointer).row()


class _Card(QStyledItemDelegate):
    def __init__(self, grid: HitGrid) -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._grid.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        grid, frame = self._grid, QRectF(option.rect).adjusted(3, 3, -3, -3)
        hit, work = grid.hits.rows[index.row()], grid.session.work
        tile, mark = hit.tile, work.query.mark_of(hit.tile)
        if not (scene := grid.session.scenes.get(tile.scene)):
            return
        painter.save()
        if QStyle.StateFlag.State_Selected in option.state:
            painter.fillRect(option.rect, option.palette.highlight())
        painter.fillRect(frame, option.palette.mid())
        side = 160 * round(grid.devicePixelRatioF())
        around = framed(tile.box, is_thing=grid.hits.has_chance(hit), on_sheet=bool(scene.chips))
        if (image := grid.pictures.thumbnail(scene, around, side)) is not None:
            self._picture(painter, fitted(image, frame), image, tile, around)
        grid.painted.emit(tile)
        if mark == "wrong":
            painter.fillRect(frame, QColor(0, 0, 0, 110))
        if mark:
            painter.setPen(QPen(theme.MARKS[mark], 3))
            painter.drawRect(frame.adjusted(1.5, 1.5, -1.5, -1.5))
            tag(painter, frame.topRight(), theme.GLYPHS[mark], theme.MARKS[mark], right=True)
        tag(painter, frame.topLeft(), str(index.row() + 1))
        shrink_font(painter)
        up = QPointF(0, painter.fontMetrics().height() + 1)
        tag(painter, frame.bottomRight() - up, grid.hits.score_of(hit), right=True)
        badges = (
            scene.modality[:8] * bool(hit.transfer),
            f"+{len(hit.also)}" * bool(hit.also),
            "✎" * bool(work.note_on(work.noted(hit.views))),
        )
        if any(badges):
            tag(painter, frame.bottomLeft() - up, " ".join(filter(None, badges)))
        painter.restore()

    def _picture(
        self, painter: QPainter, rect: QRectF, image: QImage, tile: Tile, around: Box
    ) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(rect, image)
        inner = place_of(tile.box, around, rect)
        self._grid.heat.paint_on_thumbnail(painter, tile, inner)
        if around != tile.box:
            thin_boxes(painter, [inner], theme.HIT)
