"""What ground the two panes show: pan and zoom, linked by ground position."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from PySide6.QtCore import QEasingCurve, QObject, QPointF, QRectF, QSignalBlocker, QVariantAnimation

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.ui.map.pane import Pane

CONTEXT = 5
"""How many times its own size of ground is shown round a hit."""
LEAST_SHOWN = 128
"""In source pixels. Closer than this, a small hit is a blur with nothing round it."""


class Navigation(QObject):
    """The pane that was touched last leads, and the other follows."""

    def __init__(self, panes: list[Pane], parent: QObject) -> None:
        super().__init__(parent)
        self._panes, self.leader, self._linked = panes, panes[0], True
        self._flight = QVariantAnimation(
            self, duration=220, easingCurve=QEasingCurve(QEasingCurve.Type.OutCubic)
        )
        self._flight.valueChanged.connect(lambda seen: self.leader.look_at(seen))
        for pane in panes:
            pane.canvas.touched.connect(partial(self.lead, pane))
            pane.canvas.view.sigRangeChanged.connect(partial(self._moved, pane))
            pane.canvas.view.sigResized.connect(self._refit)

    @property
    def idle(self) -> bool:
        return self._flight.state() == QVariantAnimation.State.Stopped

    def other(self, pane: Pane) -> Pane:
        return self._panes[pane is self._panes[0]]

    def lead(self, pane: Pane) -> None:
        self._flight.stop()
        self.leader = pane

    @contextmanager
    def unlinked(self) -> Iterator[None]:
        linked, self._linked = self._linked, False
        try:
            yield
        finally:
            self._linked = linked

    def link(self) -> None:
        """Bring the other pane to the leader's ground, where its scene has any of it."""
        pane, other = self.leader, self.other(self.leader)
        if not (self._linked and pane.scene and other.scene):
            return
        seen = pane.seen
        centre = pane.reprojected([seen.center().toTuple()], other.scene)[0]
        here, there = pane.scene.georef.pixel_size, other.scene.georef.pixel_size
        if here and there and np.isfinite(centre).all():
            goal = QRectF(
                0, 0, seen.width() * here[0] / there[0], seen.height() * here[1] / there[1]
            )
            goal.moveCenter(QPointF(*centre))
            if QRectF(*other.scene.box).contains(goal.center()):
                other.look_at(goal)

    def fly_to(self, box: Box) -> None:
        """In the leader's scene."""
        scene, seen = self.leader.scene, self.leader.seen
        assert scene
        side = max(CONTEXT * max(box.width, box.height), LEAST_SHOWN)
        side = min(side, max(scene.width, scene.height))
        goal = QRectF(QPointF(), seen.size() * side / min(seen.width(), seen.height()))
        # As near the middle as it can be without showing more than need be outside the scene.
        whole, half = np.array(scene.box[2:]), np.array(goal.size().toTuple()) / 2
        margin = np.minimum(half, whole / 2)
        goal.moveCenter(QPointF(*np.clip(box.centre, margin, whole - margin)))
        with QSignalBlocker(self._flight):
            self._flight.setStartValue(seen)
            self._flight.setEndValue(goal)
        self._flight.start()

    def fit(self) -> None:
        self._flight.stop()
        self.other(self.leader).fit()
        self.leader.fit()

    def zoom(self, factor: float) -> None:
        self._flight.stop()
        self.leader.canvas.view.scaleBy((factor, factor))

    def _moved(self, pane: Pane, *_: object) -> None:
        if pane is self.leader:
            self.link()

    def _refit(self) -> None:
        """A scene that was shown whole goes on filling its pane when that changes size."""
        scene, view = self.leader.scene, self.leader.canvas.view
        if scene and self.idle and view.targetRect().contains(QRectF(*scene.box)):
            self.fit()
