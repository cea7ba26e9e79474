"""The layer of the hits' boxes, with their ranks and marks."""

from itertools import islice

from PySide6.QtCore import QRectF

from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.graphics import SHADE, WHITE, tag
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.layers.frame import MOST_LABELS, Frame
from rsretrieval_gui.ui.layers.layer import Layer, Observed
from rsretrieval_gui.ui.session import Session

STRONG_HITS, FAINTEST = 12, 0.3
"""Later hits fade, with their heatmaps, down to this opacity, so that the imagery shows."""


def fade(rank: int) -> float:
    return min(max(STRONG_HITS / rank, FAINTEST), 1)


def hits_in_view(hits: Hits, scene: Scene, seen: QRectF) -> list[tuple[int, Tile]]:
    """The best of them as this scene shows them, each with its rank."""
    left, top, right, bottom = seen.left(), seen.top(), seen.right(), seen.bottom()
    found = (
        (rank, view)
        for rank, hit in enumerate(hits.rows, 1)
        for view in hit.views
        if view.scene == scene.name
        and left - (box := view.box).width < box.col < right
        and top - box.height < box.row < bottom
    )
    return list(islice(found, MOST_LABELS))


class HitLayer(Layer):
    selected_only = Observed(False)

    def __init__(self, session: Session, hits: Hits) -> None:
        super().__init__(session)
        self._session, self._hits = session, hits
        hits.changed.connect(self.changed)

    def paint(self, frame: Frame) -> None:
        if not self.selected_only:
            for rank, tile in reversed(hits_in_view(self._hits, frame.scene, frame.seen)):
                _paint_hit(
                    frame, tile.box, rank, self._mark_on(tile, self._hits.rows[rank - 1].tile)
                )
        for view in hit.views if (hit := self._hits.current) else ():
            if view.scene == frame.scene.name:
                frame.outline(view.box.padded(2).corners, WHITE, width=3)

    def _mark_on(self, view: Tile, leading: Tile) -> Mark | None:
        """A mark is of a place on a date, so a view from another day does not show it."""
        mark, scenes = self._session.work.query.mark_of(leading), self._session.scenes
        known = mark and leading.scene in scenes
        return mark if known and not scenes.days_apart(view.scene, leading.scene) else None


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
