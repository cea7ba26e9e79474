"""One or two panes, and which scene each shows."""

from concurrent.futures import Future
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QRectF
from PySide6.QtWidgets import QApplication, QSplitter

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.positions import format_position, parse_position
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import bounding_circles, is_located, locate
from rsretrieval_gui.storage.folder import PaneView
from rsretrieval_gui.ui.dialogs import ask_text
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.jobs import explain
from rsretrieval_gui.ui.layers.stack import Layers
from rsretrieval_gui.ui.map.navigation import Navigation
from rsretrieval_gui.ui.map.pane import Pane
from rsretrieval_gui.ui.parts import Action
from rsretrieval_gui.ui.session import Session
from rsretrieval_gui.ui.workers import WorkerPool


class Maps(QSplitter):
    def __init__(self, session: Session, hits: Hits, layers: Layers) -> None:
        super().__init__(childrenCollapsible=False)
        self._session, self._layers = session, layers
        self._workers = WorkerPool(self, "go to")
        self.panes = [Pane(session, hits, layers) for _ in range(2)]
        self.navigation = Navigation(self.panes, self)
        self._scope = session.work.query.scope
        self._make_actions()
        for pane in self.panes:
            self.addWidget(pane)
            pane.chooser.activated.connect(partial(self._chosen, pane))
        self.panes[1].hide()
        session.closed.connect(self._empty)
        session.scenes_changed.connect(self._follow_scenes)
        session.project_changed.connect(self._note_scope)
        session.results_changed.connect(self._follow_scope)
        for signal in (session.work_changed, session.models_changed):  # Either holds offsets.
            signal.connect(self.navigation.link)
        hits.visited.connect(self.fly_to)

    def _make_actions(self) -> None:
        action, toggle = partial(Action, self), partial(Action, self, checkable=True)
        self.side_by_side = toggle(
            "Side by side", "view-split-vertical", "Ctrl+2", "Two scenes, linked", self._arrange
        )
        self.swipe = toggle(
            "Swipe", "compare-horizontal", "S", "Lay the second scene over the first", self._arrange
        )
        self.grid = toggle("Tile grid", "grid", "G", "Show the tiles", self._show_grid)
        self.stretch = toggle(
            "Stretch contrast", "contrast-box", "C", "For display only", self._stretch
        )
        self.switches = {
            a.text(): a for a in (self.side_by_side, self.swipe, self.grid, self.stretch)
        }
        zoom = self.navigation.zoom
        self.view_actions = [
            action("Whole scene", "fit-to-screen-outline", "F", "Zoom out", self.navigation.fit),
            action("Zoom in", "magnify-plus-outline", "+", "Closer", partial(zoom, 0.5)),
            action("Zoom out", "magnify-minus-outline", "-", "Further", partial(zoom, 2)),
            action("Go to…", "crosshairs-gps", "Ctrl+G", "Go to a coordinate", self._go_to),
            *self.switches.values(),
        ]

    def show_scene(self, name: str) -> Pane:
        """Bring a scene into the pane that shows it or its modality, or else was used last."""
        scene, navigation = self._session.scenes[name], self.navigation
        visible = [pane for pane in self.panes if not pane.isHidden() and pane.scene]
        pane = max(
            visible or self.panes[:1],
            key=lambda pane: (
                pane.scene == scene,
                pane.scene is not None and pane.scene.modality == scene.modality,
                pane is navigation.leader,
            ),
        )
        navigation.lead(pane)
        if pane.scene != scene:
            self._display(pane, scene)
            other = navigation.other(pane)
            if other.scene and other.scene.modality != scene.modality:
                self._display(other, self._partner(scene))
            navigation.link()
        return pane

    def fly_to(self, tile: Tile) -> None:
        if tile.scene in self._session.scenes:
            self.show_scene(tile.scene)
            self.navigation.fly_to(tile.box)

    def places(self) -> tuple[PaneView, ...]:
        shown = [(pane.scene, pane.seen) for pane in self.panes]
        return tuple(PaneView(s.name, r.x(), r.y(), r.width(), r.height()) for s, r in shown if s)

    def go_back_to(self, places: tuple[PaneView, ...]) -> None:
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # Panes take their size.
        with self.navigation.unlinked():
            for pane, place in zip(self.panes, places, strict=False):
                if scene := self._session.scenes.get(place.scene):
                    self._display(pane, scene)
                    pane.look_at(QRectF(place.col, place.row, place.width, place.height))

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
            scenes = self._session.scenes
            found = [hit.tile.scene for hit in results.hits if hit.tile.scene in scenes]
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
        with self.navigation.unlinked():
            pane.display(scene, swiped)
        self._layers.imagery.close_all_but([first.scene, second.scene])
        if pane is second and self.swipe.isChecked():
            self._display(first, first.scene)

    def _arrange(self) -> None:
        first, second = self.panes
        second.setVisible(self.side_by_side.isChecked() and not self.swipe.isChecked())
        self.setSizes([1000, 1000])
        for pane in self.panes:
            self._display(pane, pane.scene)
        self.navigation.lead(first)
        self.navigation.link()

    def _empty(self) -> None:
        self.navigation.lead(self.panes[0])
        for pane in self.panes:
            pane.display(None)
        self._layers.imagery.close_all_but(())

    def _chosen(self, pane: Pane, _: int) -> None:
        navigation = self.navigation
        self._display(pane, self._session.scenes[pane.chooser.value])
        navigation.lead(navigation.other(pane) if self.panes[1].isVisible() else pane)
        navigation.link()

    def _show_grid(self) -> None:
        self._layers.grid.visible = self.grid.isChecked()

    def _stretch(self) -> None:
        self._layers.imagery.stretch = self.stretch.isChecked()

    def _go_to(self) -> None:
        def arrive(found: Future[Tile]) -> None:
            if error := found.exception():
                self._session.tell(explain(error), topic="go to")
            else:
                self.fly_to(found.result())

        if text := ask_text(self, "Go to", "Latitude, longitude (33.94 N 118.21 W)"):
            self._session.withdrawn.emit("go to")
            scenes = filter(None, (self.navigation.leader.scene, *self._session.scenes.values()))
            self._workers.run(partial(_tile_at, text, list(scenes)), arrive)


def _tile_at(position: str, scenes: list[Scene]) -> Tile:
    """Round a typed position, in the first of the scenes that covers it."""
    lonlat = parse_position(position)
    for scene in filter(is_located, scenes):
        col, row = locate(np.array([lonlat]), scene)[0]
        if 0 <= col <= scene.width and 0 <= row <= scene.height:
            return Tile(scene.name, Box(round(col), round(row), 0, 0).padded(64))
    raise RetrievalError(f"No scene covers {format_position(lonlat)}.")
