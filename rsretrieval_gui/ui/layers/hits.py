"""The layer of the hits' boxes, with their ranks and marks."""

from collections import defaultdict
from itertools import islice

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPen

from rsretrieval_gui.core.framing import is_small
from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import SHADE, WHITE, tag, thin_boxes
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.layers.frame import MOST_LABELS, Frame
from rsretrieval_gui.ui.layers.layer import Layer, Observed
from rsretrieval_gui.ui.session import Session

STRONG_HITS, FAINTEST = 12, 0.3
"""Later hits fade, with their heatmaps, down to this opacity, so that the imagery shows."""
UNLIKELY = 0.4
"""The opacity of a thing whose chance is under the cut."""
LEAST_SIDE, TICKED_FROM = 3, 12
"""In screen pixels: the smallest box that is drawn, and the smallest that has room for a tick."""


def fade(rank: int) -> float:
    return min(max(STRONG_HITS / rank, FAINTEST), 1)


def hits_in_view(hits: Hits, scene: Scene, seen: QRectF) -> list[tuple[int, Tile]]:
    """As this scene shows them, each with its rank: every thing, or else the best tiles."""
    left, top, right, bottom = seen.left(), seen.top(), seen.right(), seen.bottom()
    found = (
        (rank, view)
        for rank, hit in enumerate(hits.rows, 1)
        for view in hit.views
        if view.scene == scene.name
        and left - (box := view.box).width < box.col < right
        and top - box.height < box.row < bottom
    )
    return list(islice(found, None if hits.counted else MOST_LABELS))


class HitLayer(Layer):
    selected_only = Observed(False)
    """Things are all drawn even so: their boxes are the sites."""

    def __init__(self, session: Session, hits: Hits) -> None:
        super().__init__(session)
        self._session, self._hits = session, hits
        hits.changed.connect(self.changed)

    def paint(self, frame: Frame) -> None:
        if not self.selected_only or self._hits.counted:
            self._paint_all(frame)
        for view in hit.views if (hit := self._hits.current) else ():
            if view.scene == frame.scene.name:
                rect = _on_screen(frame, view.box).adjusted(-2, -2, 2, 2)
                thin_boxes(frame.painter, [rect.adjusted(-1, -1, 1, 1), rect], WHITE)

    def _paint_all(self, frame: Frame) -> None:
        """A tile has its rank on it. A thing has a thin box alone, since there may be hundreds."""
        cut, things = self._session.cut, defaultdict[tuple[Mark | None, bool], list[QRectF]](list)
        for rank, tile in reversed(hits_in_view(self._hits, frame.scene, frame.seen)):
            hit = self._hits.rows[rank - 1]
            mark = self._mark_on(tile, hit.tile)
            if cut is not None:
                things[mark, bool(mark) or hit.score >= cut].append(_on_screen(frame, tile.box))
            elif is_small(tile.box):
                things[mark, True].append(_on_screen(frame, tile.box))
            else:
                _paint_hit(frame, tile.box, rank, mark)
        for (mark, likely), rects in things.items():
            with frame.faded(1 if likely else UNLIKELY):
                _paint_things(frame, rects, mark)

    def _mark_on(self, view: Tile, leading: Tile) -> Mark | None:
        """A mark is of a place on a date, so a view from another day does not show it."""
        mark, scenes = self._session.work.query.mark_of(leading), self._session.scenes
        known = mark and leading.scene in scenes
        return mark if known and not scenes.days_apart(view.scene, leading.scene) else None


def _on_screen(frame: Frame, box: Box) -> QRectF:
    rect = frame.to_screen.mapRect(QRectF(*box))
    across, down = (max(0, LEAST_SIDE - side) / 2 for side in (rect.width(), rect.height()))
    return rect.adjusted(-across, -down, across, down)


def _paint_things(frame: Frame, rects: list[QRectF], mark: Mark | None) -> None:
    """A relevant one has a tick at its corner, and a wrong one is crossed out."""
    painter, colour = frame.painter, theme.THIN_MARKS[mark] if mark else theme.HIT
    thin_boxes(painter, rects, colour)
    if mark == "wrong":
        painter.drawLines([QLineF(rect.topLeft(), rect.bottomRight()) for rect in rects])
        painter.drawLines([QLineF(rect.topRight(), rect.bottomLeft()) for rect in rects])
    elif mark:
        corners = [rect.topRight() for rect in rects if rect.width() >= TICKED_FROM]
        arms = QPointF(-3, -3), QPointF(5, -6)
        painter.setPen(QPen(colour, 2))
        painter.drawLines([QLineF(corner, corner + arm) for corner in corners for arm in arms])


def _paint_hit(frame: Frame, box: Box, rank: int, mark: Mark | None) -> None:
    """A relevant hit has a tick, and a wrong one is crossed out."""
    rect = frame.to_screen.mapRect(QRectF(*box))
    colour = theme.MARKS[mark] if mark else theme.HIT
    text = f"{rank} {theme.GLYPHS[mark]}" if mark else str(rank)
    strong = mark or rank <= STRONG_HITS
    roomy = rect.width() > 2 * frame.painter.fontMetrics().horizontalAdvance(text) + 12
    with frame.faded(1 if strong else max(fade(rank), 0.5 * roomy)):
        frame.outline(box.corners, colour)
        if mark == "wrong":
            frame.outline(box.corners[0::2], colour)
            frame.outline(box.corners[1::2], colour)
    if roomy:
        tag(frame.painter, rect.topLeft(), text, colour if strong else SHADE)
    elif strong:
        frame.tag_above(rect, text, colour)
