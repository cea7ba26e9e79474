"""From a score layer to an answer: a threshold, the sites above it, and a check of both."""

import numpy as np
import pyqtgraph as pg
from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QPushButton, QSlider, QWidget

from rsretrieval_gui.core.work import Check
from rsretrieval_gui.engine.answers.audit import Audit
from rsretrieval_gui.export.colours import colour_map
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.images import ImageCache
from rsretrieval_gui.ui.layers.stack import Layers, OpacitySlider
from rsretrieval_gui.ui.panels.check import ask_about
from rsretrieval_gui.ui.panels.plot import plot
from rsretrieval_gui.ui.panels.survey import Outlined, Scored, outlined, scoring
from rsretrieval_gui.ui.parts import column, dressed, label, row
from rsretrieval_gui.ui.session import Session

NOTCHES = 1000
PERCENTS = [(quarter / 4, f"{quarter / 4:.0%}") for quarter in range(5)]


class SitesPanel(QWidget):
    def __init__(self, session: Session, layers: Layers, pictures: ImageCache) -> None:
        super().__init__()
        self._session, self._layers, self._pictures = session, layers, pictures
        self._sites = layers.sites
        self._scored: Scored | None = None
        self._plot = plot("score")
        self._plot.hideAxis("left")
        pen = pg.mkPen(theme.THRESHOLD, width=2 * self.devicePixelRatioF())
        self._line = pg.InfiniteLine(movable=True, pen=pen)
        self.slider = dressed(QSlider(Qt.Orientation.Horizontal), maximum=NOTCHES, pageStep=25)
        self.summary, self.estimate = label(style="strong"), label(style="hint")
        self._settling = dressed(QTimer(self), interval=400, singleShot=True, timeout=self._keep)
        self.check = dressed(QPushButton("Check a sample…"), clicked=self._check)
        self.check.setToolTip("Judge some random tiles, to estimate precision and what was missed")
        opacity = OpacitySlider(layers)
        side = column(self.summary, row("Opacity", opacity), self.check, self.estimate, None)
        self.setLayout(
            layout := row(column(self._plot, row("Threshold", self.slider)), side, margin=6)
        )
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.slider.valueChanged.connect(lambda notch: self._choose(self._score_at(notch)))
        self._line.sigDragged.connect(lambda line: self._choose(line.value()))
        session.closing.connect(self._keep_unsettled)
        session.results_changed.connect(self._score)
        session.work_changed.connect(self._follow)
        session.jobs.started.connect(self._give_way)

    def showEvent(self, _: QShowEvent) -> None:
        self._score()

    def hideEvent(self, _: QHideEvent) -> None:
        self._score()

    def _give_way(self, topic: str) -> None:
        """A new search need not wait for the scores of the last."""
        if topic == "search":
            self._session.jobs.cancel("scores")

    def _score(self) -> None:
        results, before = self._session.results, self._scored
        self._session.jobs.cancel("scores")
        self._session.jobs.cancel("sites")
        if results and results.targets and self.isVisible():
            # Scoring every scene again at each step of a closer look would hold that up.
            earlier = before if self._session.looking else None
            self._session.jobs.run(
                lambda _: scoring(results, earlier), self._show, purpose="scores", urgent=True
            )
        else:
            if self._scored:  # Otherwise the layer on the map is another panel's.
                self._keep_unsettled()
                self._layers.scores.overlays, self._layers.scores.legend = {}, None
                self._sites.outlines, self._sites.threshold = {}, None
            self._scored = None
            self._plot.clear()
            self.estimate.clear()
            self.summary.setText("Draw a query to score the whole of each scene.")
        self.slider.setEnabled(self._scored is not None)
        self.check.setEnabled(self._scored is not None)

    def _show(self, scored: Scored) -> None:
        self._scored, edges = scored, scored.edges
        brushes = [pg.mkBrush(*rgba) for rgba in colour_map(np.linspace(0, 1, len(scored.counts)))]
        # By the square root, or the few high scores that matter would not show.
        bars = pg.BarGraphItem(
            x0=edges[:-1],
            x1=edges[1:],
            height=np.sqrt(scored.counts),
            brushes=brushes,
            pen=pg.mkPen(None),
        )
        self._plot.clear()
        self._plot.addItem(bars)
        self._plot.addItem(self._line)
        self._line.setBounds((edges[0], edges[-1]))
        self._layers.scores.overlays = scored.overlays
        self._layers.scores.legend = scored.legend
        things = scored.results.count is not None
        self._plot.setLabel("bottom", "chance that a hit is right" if things else "score")
        self._plot.getAxis("bottom").setTicks([PERCENTS] if things else None)
        self.slider.setToolTip(
            "A hit that is at least this likely is counted"
            if things
            else "Ground that scores at least this is a site"
        )
        self.check.setVisible(not things)  # The count has its own range.
        self.slider.setEnabled(True)
        self.check.setEnabled(True)
        self._cut(self._threshold())

    def _threshold(self) -> float:
        """The one being dragged, or the search's own, or else the suggested one."""
        assert self._scored
        chosen = self._session.work.query.threshold
        if self._settling.isActive():
            chosen = self._sites.threshold
        return self._scored.results.suggested_threshold if chosen is None else chosen

    def _choose(self, threshold: float) -> None:
        self._settling.start()
        self._cut(threshold)

    def _keep(self) -> None:
        """As one edit, once the slider has come to rest, unless another example has been drawn."""
        query = self._session.work.query
        if self._scored and self._scored.results.query.patches == query.patches:
            self._session.ask("Set the threshold", replace(query, threshold=self._sites.threshold))

    def _keep_unsettled(self) -> None:
        if self._settling.isActive():
            self._settling.stop()
            self._keep()

    def _follow(self) -> None:
        if self._scored and (threshold := self._threshold()) != self._sites.threshold:
            self._cut(threshold)
        self._show_estimate()

    def _score_at(self, notch: int) -> float:
        assert self._scored
        return float(np.interp(notch, (0, NOTCHES), self._scored.edges[[0, -1]]))

    def _cut(self, threshold: float) -> None:
        if not (scored := self._scored):
            return
        self._sites.threshold = float(threshold)
        self._line.setValue(threshold)
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(np.interp(threshold, scored.edges[[0, -1]], (0, NOTCHES))))
        self._show_estimate()

        def show(found: Outlined) -> None:
            self.summary.setText(found.summary)
            self._sites.outlines = found.paths

        self._session.jobs.run(
            lambda _: outlined(scored, threshold), show, urgent=True, purpose="sites"
        )

    def _show_estimate(self) -> None:
        if self._scored and (threshold := self._sites.threshold) is not None:
            results, work = self._scored.results, self._session.work
            if results.count:
                self.estimate.setText(f"From every hit's chance, high or low: {results.count}")
            else:
                self.estimate.setText(str(work.estimate(results.query, results.targets, threshold)))

    def _check(self) -> None:
        if not (scored := self._scored) or (threshold := self._sites.threshold) is None:
            return
        session, results = self._session, scored.results

        def judge(audit: Audit) -> None:
            if answers := ask_about(self, audit.tiles, results, self._pictures):
                estimate = str(audit.estimate(answers))
                check = Check(results.query, tuple(results.targets), threshold, estimate)
                session.edit("Check a sample", replace(session.work, check=check))

        session.jobs.run(
            lambda _: Audit.draw(scored.layers, results, threshold), judge, urgent=True
        )
