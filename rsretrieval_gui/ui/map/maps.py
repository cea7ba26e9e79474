"""One or two panes, with pan and zoom linked by ground position."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEasingCurve, QEvent, QPointF, QRectF, QVariantAnimation, Signal
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QApplication, QSplitter

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.positions import format_position, parse_position
from rsretrieval_gui.core.shapes import Box, Patch, Point
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import bounding_circles, is_located, locate
from rsretrieval_gui.storage.folder import PaneView
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.layers import Layers
from rsretrieval_gui.ui.map.pane import Pane
from rsretrieval_gui.ui.map.tools import Tool, use_shape
from rsretrieval_gui.ui.parts import Action, Choice, ask_text, named
from rsretrieval_gui.ui.pictures import Pictures
from rsretrieval_gui.ui.session import Session

CONTEXT = 5
"""How many times its own size of ground is shown round a hit."""


class Maps(QSplitter):
    pointed = Signal(str)
    queried = Signal()

    def __init__(self, session: Session, hits: Hits, layers: Layers) -> None:
        super().__init__(childrenCollapsible=False)
        self._session, self._layers = session, layers
        self.pictures = Pictures(self)
        self.panes = [Pane(session, hits, layers, self.pictures) for _ in range(2)]
        self._leader, self._following = self.panes[0], False
        self._scope = session.work.query.scope
        self._flight = QVariantAnimation(
            self, duration=220, easingCurve=QEasingCurve(QEasingCurve.Type.OutCubic)
        )
        self._flight.valueChanged.connect(self._fly)
        self.class_choice = Choice("The class of the training patches that you draw", width=9)
        self.class_choice.setPlaceholderText("class")
        self._make_actions()
        for pane in self.panes:
            self.addWidget(pane)
            pane.chooser.activated.connect(partial(self._chosen, pane))
            pane.canvas.touched.connect(partial(self._lead, pane))
            pane.canvas.drawn.connect(partial(self._drawn, pane))
            pane.canvas.pointed.connect(partial(self._point, pane))
            pane.canvas.view.sigRangeChanged.connect(partial(self._link, pane))
            pane.canvas.view.sigResized.connect(self._refit)
        self.panes[1].hide()
        self.tools[Tool.QUERY_BOX].setChecked(True)
        session.closing.connect(self._empty)
        session.scenes_changed.connect(self._follow_scenes)
        session.project_changed.connect(self._note_scope)
        session.results_changed.connect(self._follow_scope)
        session.pyramids_changed.connect(self._reload)
        session.work_changed.connect(lambda: self.class_choice.offer(named(session.work.classes)))
        for signal in (session.work_changed, session.models_changed):  # Either holds offsets.
            signal.connect(lambda: self._link(self._leader))
        hits.visited.connect(lambda tile: self.fly_to(tile.scene, tile.box))

    def _make_actions(self) -> None:
        group = QActionGroup(self)
        self.tools = {
            tool: Action(self, *tool.value, partial(self._use, tool), checkable=True)
            for tool in Tool
        }
        for action in self.tools.values():
            group.addAction(action)
        toggle = partial(Action, self, checkable=True)
        self.side_by_side = toggle(
            "Side by side", "view-split-vertical", "Ctrl+2", "Two scenes, linked", self._arrange
        )
        self.swipe = toggle(
            "Swipe", "compare-horizontal", "S", "Lay the second scene over the first", self._arrange
        )
        self.stretch = toggle(
            "Stretch contrast", "contrast-box", "C", "For display only", self._arrange
        )
        self.grid = toggle("Tile grid", "grid", "G", "Show the tiles", self._show_grid)
        self.view_actions = [
            Action(self, "Whole scene", "fit-to-screen-outline", "F", "Zoom out", self.fit),
            Action(
                self, "Zoom in", "magnify-plus-outline", "+", "Closer", partial(self._zoom, 0.5)
            ),
            Action(
                self, "Zoom out", "magnify-minus-outline", "-", "Further", partial(self._zoom, 2)
            ),
            Action(self, "Go to…", "crosshairs-gps", "Ctrl+G", "Go to a coordinate", self._go_to),
            self.side_by_side,
            self.swipe,
            self.grid,
            self.stretch,
        ]

    def show_scene(self, name: str) -> Pane:
        """Bring a scene into the pane that shows it or its modality, or else was used last."""
        scene = self._session.scenes[name]
        visible = [pane for pane in self.panes if not pane.isHidden() and pane.scene]
        pane = max(
            visible or self.panes[:1],
            key=lambda pane: (
                pane.scene == scene,
                pane.scene is not None and pane.scene.modality == scene.modality,
                pane is self._leader,
            ),
        )
        self._lead(pane)
        if pane.scene != scene:
            self._display(pane, scene)
            other = self.panes[pane is self.panes[0]]
            if other.scene and other.scene.modality != scene.modality:
                self._display(other, self._partner(scene))
            self._link(pane)
        return pane

    def fly_to(self, name: str, box: Box) -> None:
        if scene := self._session.scenes.get(name):
            seen = self.show_scene(name).canvas.view.viewRect()
            side = min(CONTEXT * max(box.width, box.height), max(scene.width, scene.height))
            goal = QRectF(QPointF(), seen.size() * side / min(seen.width(), seen.height()))
            # As near the middle as it can be without showing more than need be outside the scene.
            whole, half = np.array(scene.box[2:]), np.array(goal.size().toTuple()) / 2
            margin = np.minimum(half, whole / 2)
            goal.moveCenter(QPointF(*np.clip(box.centre, margin, whole - margin)))
            self._flight.blockSignals(True)
            self._flight.setStartValue(seen)
            self._flight.setEndValue(goal)
            self._flight.blockSignals(False)
            self._flight.start()

    @property
    def idle(self) -> bool:
        return self.pictures.idle and self._flight.state() == QVariantAnimation.State.Stopped

    @property
    def switches(self) -> dict[str, Action]:
        return {a.text(): a for a in (self.side_by_side, self.swipe, self.grid, self.stretch)}

    def places(self) -> tuple[PaneView, ...]:
        shown = [(pane.scene, pane.canvas.view.viewRect()) for pane in self.panes]
        return tuple(PaneView(s.name, r.x(), r.y(), r.width(), r.height()) for s, r in shown if s)

    def go_back_to(self, places: tuple[PaneView, ...]) -> None:
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # Panes take their size.
        self._following = True
        for pane, (name, *seen) in zip(self.panes, places, strict=False):
            if scene := self._session.scenes.get(str(name)):
                self._display(pane, scene)
                pane.canvas.view.setRange(QRectF(*map(float, seen)), padding=0)
        self._following = False

    def _follow_scenes(self) -> None:
        scenes, (first, second) = self._session.scenes, self.panes
        for pane in self.panes:
            pane.chooser.offer((f"{name}  ({s.modality})", name) for name, s in scenes.items())
        main = scenes.get(first.scene.name if first.scene else "") or next(
            iter(scenes.values()), None
        )
        other = scenes.get(second.scene.name if second.scene else "")
        if main != first.scene:
            self._display(first, main)
        if main and (not other or (second.isHidden() and other.modality == main.modality)):
            other = self._partner(main)
            if other and other.modality != main.modality:
                self.side_by_side.setChecked(True)
        if other != second.scene:
            self._display(second, other)
        for action in (self.side_by_side, self.swipe):
            action.allow(len(scenes) > 1, "Open a second scene to compare")
            action.setChecked(action.isChecked() and len(scenes) > 1)

    def _note_scope(self) -> None:
        self._scope = self._session.work.query.scope

    def _follow_scope(self) -> None:
        """When the search turns to scenes that are out of sight, show the best hit's."""
        results = self._session.results
        if results and results.query.scope != self._scope:
            self._scope = results.query.scope
            shown = {pane.scene.name for pane in self.panes if pane.scene and not pane.isHidden()}
            found = [h.tile.scene for h in results.hits if h.tile.scene in self._session.scenes]
            if found and shown.isdisjoint(found):
                self.show_scene(found[0])

    def _partner(self, main: Scene) -> Scene | None:
        """The scene to show beside `main`: of another modality if there is one, and the nearest."""
        rest = [scene for scene in self._session.scenes.values() if scene.name != main.name]
        rest = [scene for scene in rest if scene.modality != main.modality] or rest
        if is_located(main) and (located := list(filter(is_located, rest))):
            centres, _ = bounding_circles([main, *located])
            return located[np.linalg.norm(centres[1:] - centres[0], axis=1).argmin()]
        return next(iter(rest), None)

    def _display(self, pane: Pane, scene: Scene | None) -> None:
        first, second = self.panes
        swiped = second.scene if pane is first and self.swipe.isChecked() else None
        following, self._following = self._following, True
        pane.display(scene, stretch=self.stretch.isChecked(), swiped=swiped)
        self._following = following
        if pane is second and self.swipe.isChecked():
            self._display(first, first.scene)

    def _arrange(self) -> None:
        first, second = self.panes
        second.setVisible(self.side_by_side.isChecked() and not self.swipe.isChecked())
        self.setSizes([1000, 1000])
        for pane in self.panes:
            self._display(pane, pane.scene)
        self._lead(first)
        self._link(first)

    def _reload(self) -> None:
        self.pictures.clear()
        self._layers.changed.emit()

    def _empty(self) -> None:
        self._flight.stop()
        for pane in self.panes:
            pane.display(None, stretch=False)
        self.pictures.clear()

    def _chosen(self, pane: Pane, _: int) -> None:
        self._display(pane, self._session.scenes[pane.chooser.value])
        self._lead(self.panes[pane is self.panes[0]] if self.panes[1].isVisible() else pane)
        self._link(self._leader)

    def _lead(self, pane: Pane) -> None:
        self._flight.stop()
        self._leader = pane

    def _link(self, pane: Pane, *_: object) -> None:
        """Bring the other pane to the same ground, where its scene has any of it."""
        other = self.panes[pane is self.panes[0]]
        if self._following or pane is not self._leader or not (pane.scene and other.scene):
            return
        seen = pane.canvas.view.viewRect()
        centre = pane.carried([seen.center().toTuple()], other.scene)[0]
        here, there = pane.scene.georef.pixel_size, other.scene.georef.pixel_size
        if here and there and np.isfinite(centre).all():
            goal = QRectF(
                0, 0, seen.width() * here[0] / there[0], seen.height() * here[1] / there[1]
            )
            goal.moveCenter(QPointF(*centre))
            if QRectF(*other.scene.box).contains(goal.center()):
                other.canvas.view.setRange(goal, padding=0)

    def _fly(self, seen: QRectF) -> None:
        self._leader.canvas.view.setRange(seen, padding=0)

    def fit(self) -> None:
        self._flight.stop()
        for pane in sorted(self.panes, key=lambda pane: pane is self._leader):
            pane.fit()

    def _refit(self) -> None:
        """A scene that was shown whole goes on filling its pane when that changes size."""
        scene, view = self._leader.scene, self._leader.canvas.view
        if scene and view.targetRect().contains(QRectF(*scene.box)):
            self.fit()

    def _zoom(self, factor: float) -> None:
        self._leader.canvas.view.scaleBy((factor, factor))

    def _show_grid(self) -> None:
        self._layers.set(tile_grid=self.grid.isChecked())

    def _use(self, tool: Tool) -> None:
        if self.tools[tool].isChecked():
            for pane in self.panes:
                pane.canvas.use(tool)

    def _drawn(self, pane: Pane, outline: tuple[Point, ...], adding: bool) -> None:
        tool, name = pane.canvas.tool, self.class_choice.value
        if tool.trains and not name:
            name = ask_text(self, "New class", "What does this patch show?") or ""
        if pane.scene and (name or not tool.trains):
            use_shape(self._session, tool, Patch(pane.scene.name, outline), name, adding)
            if tool is Tool.AREA:
                self.tools[Tool.QUERY_BOX].setChecked(True)
            if not tool.trains:
                self.queried.emit()

    def _point(self, pane: Pane, point: Point) -> None:
        if scene := pane.scene:
            chip = scene.chips.at(*point) if scene.chips else None
            place = scene.chips.files[chip] if scene.chips and chip is not None else ""
            if is_located(scene) and (lonlat := scene.lonlat(point)):
                place = format_position(lonlat)
            self.pointed.emit(f"{place}    col {point[0]:.0f}, row {point[1]:.0f}".strip())

    def _go_to(self) -> None:
        if not (text := ask_text(self, "Go to", "Latitude, longitude (33.94 N 118.21 W)")):
            return
        try:
            lonlat = np.array([parse_position(text)])
        except RetrievalError as error:
            self._session.tell(str(error))
            return
        for scene in filter(None, (self._leader.scene, *self._session.scenes.values())):
            if is_located(scene) and QRectF(*scene.box).contains(
                *(point := locate(lonlat, scene)[0])
            ):
                self.fly_to(scene.name, Box(round(point[0]), round(point[1]), 0, 0).padded(64))
                return
        self._session.tell(f"No scene covers {format_position(tuple(lonlat[0].tolist()))}.")
