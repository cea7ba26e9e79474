"""From a shape drawn on the map to an edit: a query, a mark, a search area or a training patch."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QActionGroup

from rsretrieval_gui.core.shapes import Patch, Tile
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.ui.dialogs import ask_text
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.map.maps import Maps
from rsretrieval_gui.ui.map.tools import Tool
from rsretrieval_gui.ui.parts import Action, Choice, named
from rsretrieval_gui.ui.session import Session


class ShapeTools(QObject):
    queried = Signal()
    marked = Signal()

    def __init__(self, session: Session, maps: Maps, hits: Hits) -> None:
        super().__init__(maps)
        self._session, self._maps, self._tool = session, maps, Tool.QUERY_BOX
        self._hits, self._before_fix = hits, self._tool
        self.class_choice = Choice("The class of the training patches that you draw", width=9)
        self.class_choice.setPlaceholderText("class")
        self.tools = {
            tool: Action(maps, *tool.value, partial(self._use, tool), checkable=True)
            for tool in Tool
        }
        group = QActionGroup(self)
        for action in self.tools.values():
            group.addAction(action)
        self.tools[self._tool].setChecked(True)
        for pane in maps.panes:
            pane.canvas.drawn.connect(self._drawn)
        session.work_changed.connect(lambda: self.class_choice.offer(named(session.work.classes)))
        hits.changed.connect(self._allow)
        self._allow()

    def _allow(self) -> None:
        hit, scenes = self._hits.current, self._session.scenes
        chips = all(scene.chips for scene in scenes.values())
        for tool, subject, wanted in (
            (Tool.ADD, self._session.has_example, "Draw a query first"),
            (Tool.FIX, hit, "Select a hit first"),
        ):
            why_not = "A chip is marked whole, in the grid" if subject else wanted
            self.tools[tool].allow(subject and not chips, why_not)
        if not self.tools[self._tool].isEnabled():
            self.tools[Tool.QUERY_BOX].setChecked(True)

    def _use(self, tool: Tool) -> None:
        if self.tools[tool].isChecked():
            self._before_fix, self._tool = self._tool, tool
            for pane in self._maps.panes:
                pane.use(tool)
            if tool is Tool.FIX:
                self._hits.visit()

    def _drawn(self, patch: Patch, adding: bool) -> None:
        session, query = self._session, self._session.work.query
        if self._tool.trains:
            self._train(patch)
            return
        if self._tool.marks:
            self._mark(Tile(patch.scene, patch.box))
            return
        if self._tool is Tool.AREA:
            session.ask("Limit the area", replace(query, scope=replace(query.scope, area=patch)))
            self.tools[Tool.QUERY_BOX].setChecked(True)
        elif adding:
            session.ask("Add to the query", replace(query, patches=(*query.patches, patch)))
        else:
            session.ask_anew("Draw a query", patches=(patch,))
        self.queried.emit()

    def _mark(self, tile: Tile) -> None:
        """There may be many to add, but a hit has one box to fix."""
        if self._tool is Tool.ADD:
            self._hits.add(tile)
        else:
            self._hits.correct(tile)
            self.tools[self._before_fix].setChecked(True)
        self.marked.emit()

    def _train(self, patch: Patch) -> None:
        prompt = "What does this patch show?"
        if name := self.class_choice.value or ask_text(self._maps, "New class", prompt):
            work = self._session.work.with_patches([TrainingPatch(patch, name)])
            self._session.edit("Draw a training patch", work)
