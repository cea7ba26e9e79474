"""Comparing methods on labelled examples."""

import json
from itertools import product
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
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
from rsretrieval_gui.engine.choices import learners
from rsretrieval_gui.engine.learning.evaluation import Report, Trial, evaluate
from rsretrieval_gui.engine.learning.evaluation.plots import draw, figures, save_plot
from rsretrieval_gui.engine.learning.training import labelled
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.ui.panels.examples import ExamplesChoice
from rsretrieval_gui.ui.parts import column, dressed, label, pick_target, row
from rsretrieval_gui.ui.session import Session

LENGTHS = (16, 32, 64)
SHARES = (0.2, 0.5, 0.8)


class EvaluationPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(minimumHeight=290)
        self._session = session
        self.reports: list[Report] = []
        self.examples, self.methods = ExamplesChoice(), dressed(QListWidget(), maximumWidth=230)
        for learner in learners(baselines=True)[0]:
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
        self._canvas, self._stack = FigureCanvasQTAgg(Figure(dpi=72)), QStackedWidget()
        self._stack.addWidget(self.message)
        self._plots = QScrollArea(widgetResizable=True)
        self.table = dressed(QTreeWidget(), rootIsDecorated=False)
        self.table.setHeaderLabels(["Method", "mAP", "Precision at 10"])
        self._canvas.setMinimumHeight(190)
        page = QWidget()
        page.setLayout(column(self.table, self._canvas))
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

        def measure(project: Project) -> Steps[list[Report]]:
            named = [replace(t, features=project.manifest.features) for t in trials or [Trial()]]
            return evaluate(labelled(project, folder), named, catalogue=project.catalogue)

        if self._session.project:
            self._say("Measuring…")
            self._session.run(measure, self._show, failed=self._say, purpose="evaluate")

    def _say(self, text: str) -> None:
        self.message.setText(text)
        self._stack.setCurrentWidget(self.message)

    def _show(self, reports: list[Report]) -> None:
        self.reports, rows = reports, figures(reports)
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem(list(cells)) for cells in rows])
        self.table.resizeColumnToContents(0)
        heading = self.table.header().sizeHint().height() + 2 * self.table.frameWidth()
        self.table.setFixedHeight(heading + len(rows) * self.table.sizeHintForRow(0))
        ink, paper = self.palette().text().color().name(), self.palette().base().color().name()
        inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
        style: dict[Any, str] = dict.fromkeys(inked, ink) | {"axes.facecolor": paper}
        with rc_context(style):
            self._canvas.figure.set_facecolor(paper)
            draw(self._canvas.figure, reports)
        self._canvas.setMinimumWidth(180 * len(self._canvas.figure.axes))
        self._stack.setCurrentWidget(self._plots)
        self._canvas.draw_idle()
        self._save.setEnabled(True)

    def _export(self) -> None:
        reports = self.reports

        def write(path: Path) -> None:
            if path.suffix.lower() != ".json":
                return save_plot(path, reports)
            with writing(path) as draft:
                draft.write_text(json.dumps({"runs": reports}, indent=1), encoding="utf-8")
            return None

        if path := pick_target(
            self,
            self._session.export_folder,
            "Save the comparison",
            "evaluation",
            (".png", ".pdf", ".json"),
        ):
            done = self._session.done
            self._session.run(
                lambda _: write(path), lambda _: done.emit(f"Wrote {path}"), urgent=True
            )
