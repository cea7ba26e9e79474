"""Comparing methods on labelled examples.

matplotlib is slow to import and to draw, so only the compute thread touches it.
"""

import json
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QScrollArea,
    QStackedWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.choices import Learner
from rsretrieval_gui.engine.learning.evaluation import Report, Trial, evaluate
from rsretrieval_gui.engine.learning.train import labelled
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.ui.dialogs import pick_target
from rsretrieval_gui.ui.images import rgba_image
from rsretrieval_gui.ui.panels.examples import ExamplesChoice
from rsretrieval_gui.ui.panels.plot import GREY
from rsretrieval_gui.ui.parts import column, dressed, label, row
from rsretrieval_gui.ui.session import Session

LENGTHS = (16, 32, 64)
SHARES = (0.2, 0.5, 0.8)
PLOT_HEIGHT, LEAST_PLOT_WIDTH = 190, 180


class _Look(NamedTuple):
    width: int
    pixel_ratio: float


class _Comparison(NamedTuple):
    reports: list[Report]
    rows: list[tuple[str, str, str]]
    figure: QImage


class EvaluationPanel(QWidget):
    def __init__(self, session: Session, offered: list[Learner]) -> None:
        super().__init__(minimumHeight=290)
        self._session = session
        self._reports: list[Report] = []
        self.examples, self.methods = ExamplesChoice(), dressed(QListWidget(), maximumWidth=230)
        for learner in offered:
            if learner.slot == "codes":
                item = QListWidgetItem(learner.kind.title, self.methods)
                item.setData(Qt.ItemDataRole.UserRole, learner.name)
                ticked = learner.name in ("centres", "binary")
                item.setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
        self.lengths = dressed(QCheckBox("Lengths"), toolTip="Compare 16, 32 and 64 bits")
        self.shares = dressed(
            QCheckBox("Shares"), toolTip="Train on 20%, 50% and 80% of the examples"
        )
        self.compare = dressed(QPushButton("Compare"), clicked=self._compare)
        self._save = dressed(QPushButton("Save…"), clicked=self._export, enabled=False)
        self.message = label(
            "Tick the codes to compare, or none to measure the plain search.", "hint"
        )
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._figure, self._stack = QLabel(), QStackedWidget()
        self._stack.addWidget(self.message)
        self._plots = QScrollArea(widgetResizable=True)
        self.table = dressed(QTreeWidget(), rootIsDecorated=False)
        self.table.setHeaderLabels(["Method", "mAP", "Precision at 10"])
        page = QWidget()
        page.setLayout(column(self.table, self._figure, None))
        self._plots.setWidget(page)
        self._stack.addWidget(self._plots)
        controls = column(
            self.examples,
            self.methods,
            row(self.lengths, self.shares),
            row(self.compare, self._save),
        )
        self.setLayout(layout := row(controls, self._stack, margin=6))
        layout.setStretch(1, 1)

    def _compare(self) -> None:
        items = (self.methods.item(number) for number in range(self.methods.count()))
        ticked = (item for item in items if item.checkState() == Qt.CheckState.Checked)
        choices = product(
            [item.data(Qt.ItemDataRole.UserRole) for item in ticked],
            LENGTHS if self.lengths.isChecked() else LENGTHS[-1:],
            SHARES if self.shares.isChecked() else SHARES[-1:],
        )
        trials = [
            Trial(method=Method(codes=name), code_settings={"bits": bits}, train_share=share)
            for name, bits, share in choices
        ]
        folder = self.examples.value
        width = self._stack.width() - 2 * self._plots.verticalScrollBar().sizeHint().width()
        look = _Look(width, self.devicePixelRatioF())

        def measure(project: Project) -> Steps[_Comparison]:
            named = [replace(t, features=project.manifest.features) for t in trials or [Trial()]]
            examples = labelled(project, folder)
            return _drawn((yield from evaluate(examples, named, index=project.current_index)), look)

        if self._session.project:
            self._say("Measuring…")
            self._session.jobs.run(measure, self._show, failed=self._say, purpose="evaluate")

    def _say(self, text: str) -> None:
        self.message.setText(text)
        self._stack.setCurrentWidget(self.message)

    def _show(self, comparison: _Comparison) -> None:
        self._reports, rows, figure = comparison
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem(list(cells)) for cells in rows])
        self.table.resizeColumnToContents(0)
        heading = self.table.header().sizeHint().height() + 2 * self.table.frameWidth()
        self.table.setFixedHeight(heading + len(rows) * self.table.sizeHintForRow(0))
        self._figure.setPixmap(QPixmap.fromImage(figure))
        self._stack.setCurrentWidget(self._plots)
        self._save.setEnabled(True)

    def _export(self) -> None:
        reports, start = self._reports, self._session.export_folder
        suffixes = ".png", ".pdf", ".json"
        if path := pick_target(self, start, "Save the comparison", "evaluation", suffixes):
            self._session.export(path, lambda _: _write(path, reports))


def _drawn(reports: list[Report], look: _Look) -> _Comparison:
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from rsretrieval_gui.engine.learning.evaluation.plots import draw, figures

    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    style: dict[Any, str] = dict.fromkeys(inked, GREY) | {"axes.facecolor": "none"}
    with rc_context(style):
        figure = Figure(dpi=72 * look.pixel_ratio, facecolor="none")
        draw(figure, reports)
        width = max(look.width, LEAST_PLOT_WIDTH * len(figure.axes))
        figure.set_size_inches(width / 72, PLOT_HEIGHT / 72)
        (canvas := FigureCanvasAgg(figure)).draw()
    image = rgba_image(np.asarray(canvas.buffer_rgba()))
    image.setDevicePixelRatio(look.pixel_ratio)
    return _Comparison(reports, figures(reports), image)


def _write(path: Path, reports: list[Report]) -> None:
    from rsretrieval_gui.engine.learning.evaluation.plots import save_plot

    if path.suffix.lower() == ".json":
        with writing(path) as draft:
            draft.write_text(json.dumps({"runs": reports}, indent=1), encoding="utf-8")
    else:
        save_plot(path, reports)
