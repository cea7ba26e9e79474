"""The layers of lines: the tile grid, sites, training patches and the query."""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QPainterPath

from rsretrieval_gui.core.framing import is_small
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.engine.index.tiler import pixel_scale
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import WHITE
from rsretrieval_gui.ui.layers.frame import MOST_LABELS, Frame
from rsretrieval_gui.ui.layers.layer import Layer, Observed
from rsretrieval_gui.ui.outlines import Ring, path_of
from rsretrieval_gui.ui.session import Session

_kept_path = lru_cache(maxsize=64)(path_of)


class SiteLayer(Layer):
    outlines = Observed[Mapping[str, QPainterPath]]({})
    """By the scene's name."""
    threshold: float | None = None
    """The one at which they are shown, if they are."""

    def paint(self, frame: Frame) -> None:
        if path := self.outlines.get(frame.scene.name):
            frame.path(path, WHITE)


class _ProjectLayer(Layer):
    """A layer that holds no shapes of its own, and shows those of the open project."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        session.work_changed.connect(self.changed)


class GridLayer(_ProjectLayer):
    """Faint lines a stride apart, and strong ones a tile apart."""

    visible = Observed(False)

    def paint(self, frame: Frame) -> None:
        assert self._session.project
        chips, scale = frame.scene.chips, pixel_scale(frame.scene)
        tiling = Tiling(chips.size, chips.size) if chips else self._session.project.manifest.tiling
        seen = frame.seen.intersected(QRectF(*frame.scene.box))
        for step, alpha in ((tiling.stride, 70), (tiling.tile, 150)):
            across, down = step * scale[0], step * scale[1]
            if across * abs(frame.to_screen.m11()) < 8:
                continue
            cols = np.arange(math.ceil(seen.left() / across) * across, seen.right(), across)
            rows = np.arange(math.ceil(seen.top() / down) * down, seen.bottom(), down)
            lines = [QLineF(col, seen.top(), col, seen.bottom()) for col in cols]
            lines += [QLineF(seen.left(), row, seen.right(), row) for row in rows]
            frame.painter.setPen(QColor(255, 255, 255, alpha))
            frame.painter.drawLines([frame.to_screen.map(line) for line in lines])


class PatchLayer(_ProjectLayer):
    """The training patches, in their classes' colours. The selected one has grips."""

    selected = Observed[int | None](None)
    """A place in the project's training patches."""

    def selected_on(self, scene: Scene) -> Ring:
        """The selected patch's outline, or an empty one if none is selected on `scene`."""
        patches, number = self._session.work.patches, self.selected
        patch = patches[number].patch if number is not None and number < len(patches) else None
        return patch.outline if patch and patch.scene == scene.name else ()

    def paint(self, frame: Frame) -> None:
        work = self._session.work
        own = [patch for patch in work.patches if patch.patch.scene == frame.scene.name]
        for number, name in enumerate(work.classes):
            colour = theme.class_colour(number)
            outlines = tuple(patch.patch.outline for patch in own if patch.class_name == name)
            if len(own) > MOST_LABELS:
                frame.path(_kept_path(outlines), colour)
            else:
                for outline in outlines:
                    frame.outline(outline, colour, name, dashed=True)
        frame.grips(self.selected_on(frame.scene))


class QueryLayer(_ProjectLayer):
    """The examples and the search area, on every scene that covers their ground."""

    def paint(self, frame: Frame) -> None:
        query = self._session.work.query
        for example in query.patches:
            if outline := self._outline_on(frame.scene, example):
                own = example.scene == frame.scene.name
                named = own and not is_small(example.box)  # The name would hide its neighbours.
                frame.outline(outline, theme.QUERY, "query" * named, width=2, dashed=not own)
        if (area := query.scope.area) and (outline := self._outline_on(frame.scene, area)):
            frame.outline(outline, WHITE, "search area", dashed=True)

    def _outline_on(self, scene: Scene, patch: Patch) -> Ring:
        ground = self._session.scenes
        known = patch.scene in ground and scene.name in ground
        placed = ground.reproject_patch(patch, scene.name) if known else None
        return placed.outline if placed else ()
