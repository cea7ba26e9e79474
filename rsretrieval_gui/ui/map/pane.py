"""A canvas with its choice of scene, showing the analyst's work and the hits on it."""

from functools import lru_cache
from itertools import islice

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QTransform
from PySide6.QtWidgets import QSlider, QWidget

from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.positions import format_position
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Patch, Point, Tile
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.index.layout import pixel_scale
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import carry, carry_patch, is_located
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import WHITE, shrink_font
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.images import ImageCache
from rsretrieval_gui.ui.layers import Layers
from rsretrieval_gui.ui.map.canvas import Canvas
from rsretrieval_gui.ui.map.decoration import Decorator, fade
from rsretrieval_gui.ui.map.imagery import Imagery
from rsretrieval_gui.ui.map.outlines import Ring, encloses, path_of
from rsretrieval_gui.ui.parts import Choice, column, dressed, row
from rsretrieval_gui.ui.session import Session

MOST_LABELS = 150
"""To keep a frame short, no more hits than this are drawn, and more patches are bare lines."""

_kept_path = lru_cache(maxsize=64)(path_of)


class Pane(QWidget):
    pointed = Signal(str)
    """Where the pointer is, in words."""

    def __init__(self, session: Session, hits: Hits, layers: Layers, pictures: ImageCache) -> None:
        super().__init__()
        self._session, self._hits, self._layers, self._pictures = session, hits, layers, pictures
        self.canvas = Canvas()
        self.chooser = Choice("The scene in this view")
        self.slider = dressed(
            QSlider(Qt.Orientation.Horizontal), maximum=1000, value=500, visible=False
        )
        self.slider.setToolTip("Swipe between the two scenes")
        self.setLayout(column(row(self.chooser, margin=2), self.canvas, self.slider, spacing=0))
        self._items: list[Imagery] = []
        self._swiped: Scene | None = None

        self.canvas.decorate = self._decorate
        self.canvas.clicked.connect(self._select)
        self.canvas.pointed.connect(self._point)
        self.canvas.edited.connect(self._reshape)
        self.canvas.view.sigRangeChanged.connect(self._place_swipe)
        for signal in (self.slider.valueChanged, session.work_changed, session.models_changed):
            signal.connect(self._place_swipe)
        for signal in (session.work_changed, layers.changed, hits.changed, pictures.arrived):
            signal.connect(self._redraw)

    @property
    def scene(self) -> Scene | None:
        return self.canvas.shown

    @property
    def seen(self) -> QRectF:
        return self.canvas.view.viewRect()

    def look_at(self, ground: QRectF) -> None:
        self.canvas.view.setRange(ground, padding=0)

    def display(self, scene: Scene | None, *, stretch: bool, swiped: Scene | None = None) -> None:
        """`swiped` is laid over the right part of `scene`."""
        view, old, project = self.canvas.view, self.scene, self._session.project
        for item in self._items:
            view.removeItem(item)
            item.close()
        self.canvas.display(scene)
        self._swiped, self._items = swiped, []
        self.slider.setVisible(swiped is not None)
        if scene and project:
            self.chooser.choose(scene.name)
            for shown in filter(None, (scene, swiped)):
                self._items.append(Imagery(shown, project.folder.pyramids, self._pictures, stretch))
                view.addItem(self._items[-1])
            if not old or (old.name, old.box) != (scene.name, scene.box):
                across, down = scene.georef.pixel_size or (1, 1)
                view.setAspectLocked(True, across / down)
                view.invertY(not _is_south_up(scene))
                view.setLimits(minXRange=8, minYRange=8)
                self.fit()
        self._place_swipe()
        self._redraw()

    def fit(self) -> None:
        if self.scene:
            self.canvas.view.setRange(QRectF(*self.scene.box), padding=0.01)

    def carried(self, points: list[Point], other: Scene) -> np.ndarray:
        """Positions in this pane's scene as positions in `other`, allowing for their offset."""
        assert self.scene and self._session.project
        offset = self._session.project.offset(self.scene.name, other.name)
        return carry(points, self.scene, other, offset)

    def _place_swipe(self) -> None:
        """Lay the other scene over this one by the affine map that fits the ground in view."""
        if self._swiped and len(self._items) == 2 and self._session.project:
            col, row = self.seen.center().toTuple()
            origin, right, down = self.carried(
                [(col, row), (col + 1, row), (col, row + 1)], self._swiped
            )
            self._items[1].setVisible(bool(np.isfinite([origin, right, down]).all()))
            there = QTransform(*(right - origin), *(down - origin), *origin).translate(-col, -row)
            self._items[1].setTransform(there.inverted()[0])
            self._items[1].shown_from = max(self.slider.value() / self.slider.maximum(), 1e-6)
            self._redraw()

    def _redraw(self) -> None:
        patches, selected = self._session.work.patches, self._layers.selected_patch
        patch = (
            patches[selected].patch if selected is not None and selected < len(patches) else None
        )
        here = patch and self.scene and patch.scene == self.scene.name
        self.canvas.editable = patch.outline if patch and here else ()
        self.canvas.viewport().update()

    def _decorate(self, painter: QPainter) -> None:
        scene, layers, project = self.scene, self._layers, self._session.project
        if not scene or not project:
            return
        work, draw = project.work, Decorator(self.canvas, painter)
        hits = self._hits_in_view(scene)
        painter.setTransform(draw.to_screen)
        if overlay := layers.scenes.get(scene.name):
            overlay.paint(painter, layers.opacity, scene.box)
        for rank, tile in hits:
            if overlay := layers.heat.get(tile):
                overlay.paint(painter, layers.opacity * fade(rank), tile.box)
        painter.resetTransform()
        shrink_font(painter)
        if layers.tile_grid:
            chips = scene.chips
            tiling = Tiling(chips.size, chips.size) if chips else project.manifest.tiling
            draw.tile_grid(scene.box, tiling, pixel_scale(scene))
        if sites := layers.sites.get(scene.name):
            draw.path(sites, WHITE)
        self._draw_patches(draw, scene, work)
        self._draw_hits(draw, scene, [] if layers.scenes else hits)  # They would hide the layer.
        self._draw_query(draw, scene, work.query)
        if self._swiped:
            draw.swipe_edge(self.slider.value() / self.slider.maximum(), self._swiped.name)
        draw.scale_bar(scene.georef.pixel_size and scene.georef.pixel_size[0])
        if scene.name in layers.scenes and layers.legend:
            draw.legend(*layers.legend)
        elif scene.name in layers.scenes:
            draw.key({name: theme.class_colour(n) for n, name in enumerate(work.classes)})

    def _hits_in_view(self, scene: Scene) -> list[tuple[int, Tile]]:
        """The best of them, each with its rank."""
        (left, top), (right, bottom) = (
            self.seen.topLeft().toTuple(),
            self.seen.bottomRight().toTuple(),
        )
        found = (
            (rank, hit.tile)
            for rank, hit in enumerate(self._hits.rows, 1)
            if hit.tile.scene == scene.name
            and left - (box := hit.tile.box).width < box.col < right
            and top - box.height < box.row < bottom
        )
        return list(islice(found, MOST_LABELS))

    def _draw_patches(self, draw: Decorator, scene: Scene, work: Work) -> None:
        own = [patch for patch in work.patches if patch.patch.scene == scene.name]
        for number, name in enumerate(work.classes):
            colour = theme.class_colour(number)
            outlines = tuple(patch.patch.outline for patch in own if patch.class_name == name)
            if len(own) > MOST_LABELS:
                draw.path(_kept_path(outlines), colour)
            else:
                for outline in outlines:
                    draw.outline(outline, colour, name, dashed=True)
        draw.grips(self.canvas.editable)

    def _draw_hits(self, draw: Decorator, scene: Scene, hits: list[tuple[int, Tile]]) -> None:
        for rank, tile in reversed(hits):
            draw.hit(tile.box, rank, self._session.work.query.mark_of(tile))
        if (hit := self._hits.current) and hit.tile.scene == scene.name:
            draw.outline(hit.tile.box.padded(2).corners, WHITE, width=3)

    def _draw_query(self, draw: Decorator, scene: Scene, query: Query) -> None:
        for example in query.patches:
            if outline := self._outline_here(example):
                own = example.scene == scene.name
                draw.outline(outline, theme.QUERY, "query" * own, width=2, dashed=not own)
        if (area := query.scope.area) and (outline := self._outline_here(area)):
            draw.outline(outline, WHITE, "search area", dashed=True)
        if self.canvas.sketch:
            draw.outline(self.canvas.sketch, WHITE if self.canvas.tool.trains else theme.QUERY)

    def _outline_here(self, patch: Patch) -> Ring:
        source = self._session.scenes.get(patch.scene)
        carried = carry_patch(patch, source, self.scene) if source and self.scene else None
        return carried.outline if carried else ()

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
        hits, patches = self._hits_in_view(scene), self._session.work.patches
        ranks = [rank for rank, tile in hits if QRectF(*tile.box).contains(*point)]
        if ranks and not self.canvas.tool.trains:
            self._hits.pick(ranks[0] - 1)
        else:
            own = ((n, p.patch) for n, p in enumerate(patches) if p.patch.scene == scene.name)
            found = (number for number, patch in own if encloses(patch.outline, point))
            self._layers.set(selected_patch=next(found, None))

    def _reshape(self, patch: Patch) -> None:
        work, number = self._session.work, self._layers.selected_patch
        if number is not None:
            new = replace(work.patches[number], patch=patch)
            self._session.edit("Move a training patch", work.with_patch_replaced(number, new))


def _is_south_up(scene: Scene) -> bool:
    """Whether the picture is mirrored top to bottom, and not merely turned."""
    transform = scene.georef.transform
    return transform is not None and transform[0] > 0 and transform[4] > 0
