"""A canvas with its choice of scene, on which the layers are painted."""

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QTransform
from PySide6.QtWidgets import QSlider, QWidget

from rsretrieval_gui.core.positions import format_position
from rsretrieval_gui.core.shapes import Patch, Point, Tile
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import is_located, reproject
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import WHITE, shrink_font, tag
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.layers.frame import Frame, Swipe
from rsretrieval_gui.ui.layers.hits import hits_in_view
from rsretrieval_gui.ui.layers.stack import Layers
from rsretrieval_gui.ui.map.canvas import Canvas
from rsretrieval_gui.ui.map.tools import Tool
from rsretrieval_gui.ui.outlines import Ring, encloses
from rsretrieval_gui.ui.parts import Choice, column, dressed, row
from rsretrieval_gui.ui.session import Session

LEAST_GRIPPED = 20
"""In screen pixels. The grips of a smaller hit would hide it, and be taken by mistake."""
PROMPTS = {
    Tool.ADD: "Drag round each one that was missed. B ends this.",
    Tool.FIX: "Drag the right box for the selected hit.",
}


class Pane(QWidget):
    pointed = Signal(str)
    """Where the pointer is, in words."""

    def __init__(self, session: Session, hits: Hits, layers: Layers) -> None:
        super().__init__()
        self._session, self._hits, self._layers = session, hits, layers
        self.canvas = Canvas()
        self.chooser = Choice("The scene in this view")
        self.slider = dressed(
            QSlider(Qt.Orientation.Horizontal), maximum=1000, value=500, visible=False
        )
        self.slider.setToolTip("Swipe between the two scenes")
        self.setLayout(column(row(self.chooser, margin=2), self.canvas, self.slider, spacing=0))
        self._swiped: Scene | None = None

        self.canvas.paint_content = self._paint
        self.canvas.clicked.connect(self._select)
        self.canvas.pointed.connect(self._point)
        self.canvas.edited.connect(self._reshape)
        for signal in (self.slider.valueChanged, session.models_changed, layers.changed):
            signal.connect(self._redraw)
        self.canvas.view.sigRangeChanged.connect(self._redraw)

    @property
    def scene(self) -> Scene | None:
        return self.canvas.shown

    @property
    def seen(self) -> QRectF:
        return self.canvas.view.viewRect()

    def look_at(self, ground: QRectF) -> None:
        self.canvas.view.setRange(ground, padding=0)

    def display(self, scene: Scene | None, swiped: Scene | None = None) -> None:
        """`swiped` is laid over the right part of `scene`."""
        view, old, self._swiped = self.canvas.view, self.scene, swiped
        self.canvas.display(scene)
        self.slider.setVisible(swiped is not None)
        if scene:
            self.chooser.choose(scene.name)
            if not old or (old.name, old.box) != (scene.name, scene.box):
                across, down = scene.georef.pixel_size or (1, 1)
                view.setAspectLocked(True, across / down)
                view.invertY(not _is_south_up(scene))
                view.setLimits(minXRange=8, minYRange=8)
                self.fit()
        self._redraw()

    def use(self, tool: Tool) -> None:
        self.canvas.use(tool)
        self._redraw()

    def fit(self) -> None:
        if self.scene:
            self.canvas.view.setRange(QRectF(*self.scene.box), padding=0.01)

    def reprojected(self, points: list[Point], other: Scene) -> np.ndarray:
        """Positions in this pane's scene as positions in `other`, allowing for their offset."""
        assert self.scene and self._session.project
        offset = self._session.project.offset(self.scene.name, other.name)
        return reproject(points, self.scene, other, offset)

    def _redraw(self) -> None:
        canvas, patch = self.canvas, self._editable_patch()
        canvas.editable, canvas.movable = patch or self._editable_hit(), bool(patch)
        canvas.viewport().update()

    def _editable_patch(self) -> Ring:
        able = self.canvas.tool is Tool.PAN or self.canvas.tool.trains
        return self._layers.patches.selected_on(self.scene) if self.scene and able else ()

    def _editable_hit(self) -> Ring:
        scene, hit, canvas = self.scene, self._hits.chosen, self.canvas
        if not (scene and hit and canvas.tool in (Tool.PAN, Tool.QUERY_BOX)) or scene.chips:
            return ()
        for box in (view.box for view in hit.views if view.scene == scene.name):
            if max(box.width, box.height) * canvas.width() >= LEAST_GRIPPED * self.seen.width():
                return box.corners
        return ()

    def _paint(self, painter: QPainter) -> None:
        if not self.scene or not self._session.project:
            return
        canvas, screen = self.canvas, QRectF(self.canvas.viewport().rect())
        frame = Frame(painter, self.scene, canvas.to_screen, screen, self._swipe())
        shrink_font(painter)
        self._layers.paint(frame)
        if canvas.sketch:
            colour = WHITE if canvas.tool.trains or canvas.editing else theme.QUERY
            frame.outline(canvas.sketch, theme.MARKS["relevant"] if canvas.tool.marks else colour)
        elif not canvas.movable:
            frame.grips(canvas.editable)
        if prompt := PROMPTS.get(canvas.tool):
            tag(painter, QPointF(8, 8), prompt)
        frame.swipe_edge()
        frame.scale_bar()

    def _swipe(self) -> Swipe | None:
        """The other scene is laid over this one by the affine map that fits the ground in view."""
        if not self._swiped:
            return None
        col, row = self.seen.center().toTuple()
        points = self.reprojected([(col, row), (col + 1, row), (col, row + 1)], self._swiped)
        origin, right, down = points
        there = QTransform(*(right - origin), *(down - origin), *origin).translate(-col, -row)
        back = there.inverted()[0] if np.isfinite(points).all() else None
        return Swipe(self._swiped, self.slider.value() / self.slider.maximum(), back)

    def _point(self, point: Point) -> None:
        if scene := self.scene:
            chip = scene.chips.at(*point) if scene.chips else None
            place = scene.chips.files[chip] if scene.chips and chip is not None else ""
            if is_located(scene) and (lonlat := scene.lonlat(point)):
                place = format_position(lonlat)
            self.pointed.emit(f"{place}    col {point[0]:.0f}, row {point[1]:.0f}".strip())

    def _select(self, point: Point) -> None:
        """Picks the hit that was clicked, or else the patch. Training tools pick only patches."""
        if not (scene := self.scene):
            return
        hits, patches = hits_in_view(self._hits, scene, self.seen), self._session.work.patches
        ranks = [rank for rank, tile in hits if QRectF(*tile.box).contains(*point)]
        if ranks and not self.canvas.tool.trains:
            self._hits.pick(ranks[0] - 1)
        else:
            own = ((n, p.patch) for n, p in enumerate(patches) if p.patch.scene == scene.name)
            found = (number for number, patch in own if encloses(patch.outline, point))
            self._layers.patches.selected = next(found, None)

    def _reshape(self, patch: Patch) -> None:
        work, number = self._session.work, self._layers.patches.selected
        if not self.canvas.movable:
            self._hits.correct(Tile(patch.scene, patch.box))
        elif number is not None:
            new = replace(work.patches[number], patch=patch)
            self._session.edit("Move a training patch", work.with_patch_replaced(number, new))


def _is_south_up(scene: Scene) -> bool:
    """Whether the picture is mirrored top to bottom, and not merely turned."""
    transform = scene.georef.transform
    return transform is not None and transform[0] > 0 and transform[4] > 0
