"""Training codes and features, and putting them to use."""

from typing import Any, Literal, get_args, get_origin

import msgspec
import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QPushButton, QWidget

from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.answers.class_layer import class_layers
from rsretrieval_gui.engine.choices import Learner
from rsretrieval_gui.engine.jobs import Job
from rsretrieval_gui.engine.learning.train import train_codes, train_features
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.storage.models import ModelCard
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.dialogs import fill_in
from rsretrieval_gui.ui.images import rgba_image
from rsretrieval_gui.ui.layers.overlays import Overlay
from rsretrieval_gui.ui.layers.stack import Layers
from rsretrieval_gui.ui.panels.examples import ExamplesChoice
from rsretrieval_gui.ui.panels.models import ModelList
from rsretrieval_gui.ui.panels.plot import plot
from rsretrieval_gui.ui.parts import Choice, column, dressed, label, named, row
from rsretrieval_gui.ui.session import Session


class TrainingPanel(QWidget):
    def __init__(
        self, session: Session, layers: Layers, offered: list[Learner], skipped: list[str]
    ) -> None:
        """`skipped` says why any plugin is not among those `offered`."""
        super().__init__()
        self._session, self._layer = session, layers.scores
        self._job: Job[ModelCard] | None = None
        self._settings: dict[Learner, dict[str, str]] = {}
        self.method = Choice("What to train", [(one.title, one) for one in offered], width=18)
        self.examples = ExamplesChoice()
        self.train = dressed(QPushButton("Train"), clicked=self._start_or_cancel)
        self.message = label("\n".join(skipped), "hint")
        self.loss = plot("loss at each step")
        self._curve = self.loss.plot(pen=theme.HIT.darker(130))
        self.models = ModelList(session, ("codes", "features"), "Trained models are listed here.")
        self.use = dressed(QPushButton("Search with it"), clicked=self._use)
        self.classify = dressed(QCheckBox("Class layer"), toggled=self._classify)
        self.classify.setToolTip("Label each tile by the majority class in its hash bucket")
        self.models.buttons.addWidget(self.classify)
        self.models.buttons.addWidget(self.use)
        form = QFormLayout()
        form.addRow("Method", self.method)
        form.addRow("From", self.examples)
        buttons = row(dressed(QPushButton("Settings…"), clicked=self._configure), self.train)
        self.setLayout(
            layout := row(
                column(form, buttons, self.message, None), self.loss, self.models, margin=6
            )
        )
        for place, share in enumerate((3, 3, 4)):
            layout.setStretch(place, share)
        self._timer = dressed(QTimer(self), interval=200, timeout=self._follow)
        self.models.moved.connect(self._allow)
        self._allow()

    def hideEvent(self, _: QHideEvent) -> None:
        self.classify.setChecked(False)

    def _configure(self) -> None:
        learner = self.method.value
        chosen, fields = self._settings.get(learner, {}), dict[str, Any]()
        for field in msgspec.structs.fields(learner.kind):
            value = chosen.get(field.name, str(field.default))
            if get_origin(field.type) is Literal:
                fields[field.name] = Choice("", named(map(str, get_args(field.type))))
                fields[field.name].choose(value)
            else:
                fields[field.name] = QLineEdit(value)
        if fill_in(self, learner.title, [(name.capitalize(), f) for name, f in fields.items()]):
            self._settings[learner] = {
                name: field.value if isinstance(field, Choice) else field.text().strip()
                for name, field in fields.items()
            }

    def _start_or_cancel(self) -> None:
        if self._job:
            self._session.jobs.cancel("training")
            self._ended("Cancelled.")  # At once, even if it was still waiting behind indexing.
        elif self._session.project:
            learner, folder = self.method.value, self.examples.value
            train = train_codes if learner.slot == "codes" else train_features
            settings = self._settings.get(learner, {})
            self.message.clear()
            self._job = self._session.jobs.run(
                lambda project: train(project, learner.name, settings, folder),
                self._trained,
                failed=self._ended,
                purpose="training",
            )
            self.train.setText("Cancel")
            self._timer.start()

    def _follow(self) -> None:
        if job := self._job:
            self._curve.setData(list(job.losses))

    def _ended(self, message: str) -> None:
        self._follow()
        self._job = None
        self._timer.stop()
        self.train.setText("Train")
        self.message.setText(message)

    def _trained(self, card: ModelCard) -> None:
        self._ended(f"Trained {card.name} in {card.scores['seconds']:.1f} s.")
        self._session.models_updated()
        self.models.select(card.name)
        if self._session.project and card.name == self._session.project.manifest.features:
            self._session.refresh()

    def _allow(self) -> None:
        card = self.models.card
        self.use.setEnabled(card is not None)
        self.classify.setEnabled(card is not None and card.slot == "codes")
        self._classify()

    def _use(self) -> None:
        card, query = self.models.card, self._session.work.query
        if card:
            codes = card.name if card.slot == "codes" else None
            self._session.ask(
                "Change the method", replace(query, method=replace(query.method, codes=codes))
            )
            if not codes:
                self._session.change(lambda project: project.configure(card.name))

    def _classify(self) -> None:
        card = self.models.card
        self._session.jobs.cancel("classes")
        if card and card.slot == "codes" and self.classify.isChecked():
            self._session.jobs.run(
                lambda project: _class_overlays(project, card.name),
                self._show_classes,
                failed=self.message.setText,
                purpose="classes",
            )
        elif not self._layer.legend:
            self._layer.overlays = {}

    def _show_classes(self, overlays: dict[str, Overlay]) -> None:
        self._layer.overlays, self._layer.legend = overlays, None


def _class_overlays(project: Project, codes: str) -> Steps[dict[str, Overlay]]:
    snapshot = project.snapshot()
    colours = [theme.class_colour(n).getRgb() for n in range(len(snapshot.work.classes))]
    table = np.array([*colours, (0, 0, 0, 0)], np.uint8)  # The last is for no class.
    surfaces = yield from class_layers(snapshot, codes)
    return {
        s.scene: Overlay(s.box, rgba_image(table[np.nan_to_num(s.values, nan=-1).astype(int)]))
        for s in surfaces
    }
