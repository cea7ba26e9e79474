"""The form for the choice in each slot. A first search needs none of it."""

from typing import Any, get_args

from msgspec.structs import replace
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QCheckBox, QLineEdit, QSpinBox, QWidget

from rsretrieval_gui.core.query import DEFAULT_TOP, Basis, Method, Metric, Query
from rsretrieval_gui.engine.choices import PRESETS, Preset
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.features.extractor import EXTRACTORS
from rsretrieval_gui.search.feedback import FEEDBACK
from rsretrieval_gui.search.transfer import TRANSFERS
from rsretrieval_gui.ui.indexer import SCHEDULER
from rsretrieval_gui.ui.parts import Choice, label, named

SlotChoices = tuple[dict[str, Any], list[str]]


def survey_slots() -> list[SlotChoices]:
    """This imports every plugin, so it is not for the UI thread."""
    return [slot.survey() for slot in (EXTRACTORS, FEEDBACK, TRANSFERS)]


class MethodForm:
    def __init__(self, project: Project, surveys: list[SlotChoices]) -> None:
        query = project.work.query
        self._basis = query.basis or project.basis
        extractors, feedback, transfers = (list(choices) for choices, _ in surveys)
        self._cards = [model.card for model in project.models]
        trained = {s: [c.name for c in self._cards if c.slot == s] for s in ("features", "codes")}
        now = Preset("Current settings", query.method, self._basis.features, self._basis.tiling)
        self.preset = Choice(
            "A paper's method, as published",
            [(p.title, p) for p in (now, *PRESETS.values())],
        )
        self.features = Choice(
            "Changing them indexes the scenes again", named(extractors + trained["features"])
        )
        self._slots = {
            "feedback": Choice("How marks change the ranking", named(feedback)),
            "transfer": Choice(
                "How to reach another modality", [("the best at hand", None), *named(transfers)]
            ),
            "class_name": Choice(
                "Whose modality difference to use",
                [("the nearest to the query", None), *named(project.work.classes)],
            ),
            "codes": Choice("Trained codes", [("none", None), *named(trained["codes"])]),
            "metric": Choice("How vectors are compared", named(get_args(Metric))),
        }
        self._whole_tiles = QCheckBox("Hits are whole tiles, whatever was drawn")
        self.top = QSpinBox(minimum=1, maximum=10_000, value=query.top or DEFAULT_TOP)
        self.scheduler = QLineEdit(str(QSettings().value(SCHEDULER, "")))
        self.scheduler.setPlaceholderText("This machine; or a Dask scheduler, tcp://host:8786")
        self._skipped = [message for _, skipped in surveys for message in skipped]
        self._hint = label(style="hint")
        self._show(now)
        self.preset.activated.connect(lambda: self._show(self.preset.value))
        titles = ("Feedback", "Transfer", "Class", "Codes", "Metric")
        self.rows: list[tuple[str, QWidget]] = [
            ("Preset", self.preset),
            ("Features", self.features),
            *zip(titles, self._slots.values(), strict=True),
            ("", self._whole_tiles),
            ("Hits", self.top),
            ("Index on", self.scheduler),
            ("", self._hint),
        ]

    def applied_to(self, query: Query) -> Query:
        choices = {name: choice.value for name, choice in self._slots.items()}
        method = Method(whole_tiles=self._whole_tiles.isChecked(), **choices)
        top = self.top.value()
        query = query.with_method(method, query.basis and self.basis)
        if self.changes_features:
            query = replace(query, threshold=None)
        return replace(query, top=None if top == DEFAULT_TOP else top)

    @property
    def basis(self) -> Basis:
        return replace(self._basis, features=self.features.value, tiling=self.tiling)

    @property
    def changes_features(self) -> bool:
        return self.basis != self._basis

    def _show(self, preset: Preset) -> None:
        method = preset.method_with(self._cards)
        self.tiling = preset.tiling
        self.features.choose(preset.features)
        for name, choice in self._slots.items():
            choice.choose(getattr(method, name))
        self._whole_tiles.setChecked(method.whole_tiles)
        wanted = (preset.features, self.features), (method.codes, self._slots["codes"])
        lacking = [
            f"Train {name} first, in the Training panel." for name, c in wanted if c.value != name
        ]
        self._hint.setText("\n".join(lacking + self._skipped))
