"""CM-CBIR's vectors for one class, as its paper plots them."""

import html

import pyqtgraph as pg
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QWidget

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.engine.sensors.difference import ClassVectors, class_vectors
from rsretrieval_gui.ui.panels.plot import plot
from rsretrieval_gui.ui.parts import Choice, column, label, named, row
from rsretrieval_gui.ui.session import Session

SOURCE, TARGET, DIFFERENCE, QUERY = "#e8890c", "#2f81f7", "#a371f7", "#2da44e"


class VectorsPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.name = Choice("The class whose vectors are shown")
        self.source = Choice("The query's modality", width=8)
        self.target = Choice("The modality that is searched", width=8)
        self.hint = label(style="hint", wrap=False)
        self.plots = [plot("") for _ in range(3)]
        controls = row("Class", self.name, "from", self.source, "to", self.target, self.hint, None)
        self.setLayout(column(controls, row(*self.plots), margin=6))
        for choice in (self.name, self.source, self.target):
            choice.activated.connect(self._compute)
        session.work_changed.connect(self._compute)
        session.scenes_changed.connect(self._compute)

    def showEvent(self, _: QShowEvent) -> None:
        self._compute()

    def _compute(self) -> None:
        if not self.isVisible():
            return
        modalities = self._session.modalities
        self.name.offer(named(self._session.work.classes))
        self.source.offer(named(modalities))
        self.target.offer(named([m for m in modalities if m != self.source.value] or modalities))
        chosen = self.name.value, self.source.value, self.target.value
        if all(chosen):
            self._session.jobs.run(
                lambda project: class_vectors(project.snapshot(), *chosen),
                self._draw,
                failed=self.hint.setText,
                urgent=True,
                purpose="vectors",
            )
        else:
            self._draw(ClassVectors(None, None, None))

    def _draw(self, vectors: ClassVectors) -> None:
        source, target = self.source.value or "source", self.target.value or "target"
        for each in self.plots:
            each.clear()
        sides = (
            (source, vectors.source, SOURCE, "query", vectors.query),
            (target, vectors.target, TARGET, "transformed query", vectors.transformed),
        )
        for place, (modality, patches, colour, name, query) in enumerate(sides):
            for vector in patches.vectors[:12] if patches else ():
                self._line(place, vector, colour, alpha=70)
            self._line(place, query, QUERY)
            self._line(place, patches.composite if patches else None, colour)
            # The title is the legend, so that none covers the curves.
            title = f"{html.escape(modality)} composite<br><font color={QUERY}>{name}</font>"
            self.plots[place].setTitle(title, size="8pt", color=colour)
        self._line(2, vectors.difference, DIFFERENCE)
        self.plots[2].setTitle("modality difference", size="8pt", color=DIFFERENCE)
        lacking = [modality for modality, patches, *_ in sides if not patches]
        self.hint.setText(f"Draw a training patch on {' and '.join(lacking)}." * bool(lacking))

    def _line(self, place: int, vector: Floats | None, colour: str, alpha: int = 255) -> None:
        if vector is not None:
            pen = QColor(colour)
            pen.setAlpha(alpha)
            self.plots[place].plot(vector, pen=pg.mkPen(pen))
