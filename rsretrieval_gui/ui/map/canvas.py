"""One scene in a pyqtgraph view, and the mouse gestures on it."""

from collections.abc import Callable
from typing import Literal

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QTransform, QWheelEvent
from PySide6.QtWidgets import QApplication

from rsretrieval_gui.core.shapes import Patch, Point
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.ui.map.tools import Tool
from rsretrieval_gui.ui.outlines import Ring, encloses, polygon_of, rectangle, reshaped

GRIP = 9
"""How near, in screen pixels, the pointer must be to take a corner."""


class Canvas(pg.GraphicsView):
    drawn = Signal(Patch, bool)
    """A shape, and whether Shift was held."""
    edited = Signal(Patch)
    clicked = Signal(object)
    pointed = Signal(object)
    touched = Signal()

    def __init__(self) -> None:
        super().__init__(background="#101214")
        self.view = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self.view.disableAutoRange()
        self.setCentralItem(self.view)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.setAcceptDrops(False)
        self.shown: Scene | None = None
        self.tool = Tool.QUERY_BOX
        self.editable: Ring = ()
        """The outline that can be resized by its corners."""
        self.movable = False
        """Whether it can be dragged whole, too."""
        self.sketch: Ring = ()
        """The outline under way."""
        self.paint_content: Callable[[QPainter], None] = lambda _: None
        self._corners: list[Point] = []
        self._pressed_at, self._last, self._dragged = QPointF(), QPointF(), False
        self._gesture: Literal["", "pan", "box", "polygon", "edit"] = ""
        self._corner: int | None = None

    def display(self, scene: Scene | None) -> None:
        """A shape that is under way belongs to the scene that it was begun on."""
        if scene != self.shown:
            self.shown = scene
            self._abandon()

    def use(self, tool: Tool) -> None:
        self.tool = tool
        self._set_cursor(on_grip=False)
        self._abandon()

    @property
    def editing(self) -> bool:
        return self._gesture == "edit"

    @property
    def to_screen(self) -> QTransform:
        """From source pixels to this widget's."""
        self.view.updateMatrix()
        return self.view.childGroup.deviceTransform(self.viewportTransform())

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:
        painter.resetTransform()
        self.paint_content(painter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._gesture in ("box", "edit"):  # A second button, in the middle of a drag.
            self._abandon()
        self.touched.emit()
        self._pressed_at = self._last = place = event.position()
        self._dragged, self._gesture = False, "pan"
        if event.button() != Qt.MouseButton.LeftButton or not self.shown:
            return
        corner = self._grip_at(place)
        inside = self.movable and encloses(self.editable, self._point(place))
        if not self._corners and (corner is not None or inside):
            self._gesture, self._corner = "edit", corner
        elif self.tool is not Tool.PAN:
            self._gesture = "polygon" if self.tool.polygon else "box"

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place, point, start = event.position(), self._point(event.position()), self._pressed_at
        self.pointed.emit(point)
        if not self._gesture:
            self._set_cursor(on_grip=self._grip_at(place) is not None)
        far = (place - start).manhattanLength() >= QApplication.startDragDistance()
        self._dragged |= bool(self._gesture) and far
        if self._dragged and self._gesture in ("pan", "polygon"):
            last = self._point(self._last)
            self.view.translateBy((last[0] - point[0], last[1] - point[1]))
            self._last = place
        elif self._dragged and self._gesture == "box":
            self._show(rectangle(self._inside(self._point(start)), self._inside(point)))
        elif self._dragged and self._gesture == "edit":
            (col, row), (col0, row0) = self._inside(point), self._inside(self._point(start))
            self._show(reshaped(self.editable, self._corner, (col - col0, row - row0)))
        elif self._corners:
            self._show((*self._corners, self._inside(point)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        gesture, self._gesture, point = self._gesture, "", self._point(event.position())
        if self._dragged and gesture in ("box", "edit"):
            self._finish(self.sketch, event, edit=gesture == "edit")
        elif not self._dragged and gesture == "polygon":
            first = self.to_screen.map(QPointF(*self._corners[0])) if self._corners else None
            if first and (first - event.position()).manhattanLength() < GRIP:
                self._finish(tuple(self._corners), event)
            else:
                self._corners.append(self._inside(point))
                self._show(tuple(self._corners))
        elif not self._dragged and gesture and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(point)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if len(self._corners) >= 3:
            self._finish(tuple(self._corners), event)
        else:
            self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.touched.emit()
        factor = 0.8 ** (event.angleDelta().y() / 120)
        self.view.scaleBy((factor, factor), center=self._point(event.position()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._finish(tuple(self._corners), event)
        elif event.key() == Qt.Key.Key_Escape:
            self._abandon()
        else:
            event.ignore()

    def _grip_at(self, place: QPointF) -> int | None:
        """The nearest corner of the editable outline, if one is within reach."""
        to_screen, reach = self.to_screen, GRIP * (2 if self.movable else 1)
        gaps = [(to_screen.map(QPointF(*at)) - place).manhattanLength() for at in self.editable]
        return gaps.index(min(gaps)) if gaps and min(gaps) < reach else None

    def _set_cursor(self, *, on_grip: bool) -> None:
        shapes = Qt.CursorShape
        usual = shapes.OpenHandCursor if self.tool is Tool.PAN else shapes.CrossCursor
        self.viewport().setCursor(shapes.SizeAllCursor if on_grip else usual)

    def _finish(self, outline: Ring, event: QMouseEvent | QKeyEvent, edit: bool = False) -> None:
        self._abandon()
        if self.shown and len(outline) >= 3 and not polygon_of(outline).boundingRect().isEmpty():
            patch = Patch(self.shown.name, outline)
            if edit:
                self.edited.emit(patch)
            else:
                self.drawn.emit(patch, Qt.KeyboardModifier.ShiftModifier in event.modifiers())

    def _abandon(self) -> None:
        self._corners, self._gesture = [], ""
        self._show(())

    def _show(self, outline: Ring) -> None:
        self.sketch = outline
        self.viewport().update()

    def _point(self, place: QPointF) -> Point:
        point = self.to_screen.inverted()[0].map(place)
        return point.x(), point.y()

    def _inside(self, point: Point) -> Point:
        """The nearest whole pixel position in the scene."""
        assert self.shown
        col, row = round(point[0]), round(point[1])
        return min(max(col, 0), self.shown.width), min(max(row, 0), self.shown.height)
