"""The controls that shape a query: its image, where it looks, and by which method."""

from concurrent.futures import Future
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QDate, QObject, QSettings
from PySide6.QtWidgets import QCheckBox, QDateEdit, QSizePolicy, QWidget

from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.ui.dialogs import fill_in, pick_file
from rsretrieval_gui.ui.indexer import SCHEDULER
from rsretrieval_gui.ui.method import MethodForm, SlotChoices, survey_slots
from rsretrieval_gui.ui.parts import Action, Choice, dressed, label, row
from rsretrieval_gui.ui.session import Session
from rsretrieval_gui.ui.workers import WorkerPool

ISO = "yyyy-MM-dd"


class QueryControls(QObject):
    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self._session, self._window = session, window
        self._workers = WorkerPool(self, "plugins")
        action = partial(Action, window)
        self.by_image = action(
            "Query by image…",
            "image-search-outline",
            "Ctrl+I",
            "Use an image file as the example",
            self._image,
        )
        self.clear = action(
            "Clear query", "selection-remove", "Ctrl+L", "Start afresh", self._clear
        )
        self.filter = action("Filter…", "filter-outline", "Ctrl+F", "By date or area", self._filter)
        self.method = action(
            "Method…", "cog-outline", "Ctrl+M", "Features and ranking", self._method
        )
        self.within = Choice("Which scenes to search", width=11)
        self.within.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.within.activated.connect(self._narrow)
        session.scenes_changed.connect(self._follow)
        session.work_changed.connect(self._follow)
        self._follow()

    @property
    def _query(self) -> Query:
        return self._session.work.query

    def _follow(self) -> None:
        scenes, scope, modalities = (
            self._session.scenes,
            self._query.scope,
            self._session.modalities,
        )
        options: list[tuple[str, object]] = [("all scenes", ((), ()))]
        options += [(f"all {m}", ((), (m,))) for m in modalities if len(modalities) > 1]
        options += [(name, ((name,), ())) for name in scenes]
        if (chosen := (scope.scenes, scope.modalities)) not in [value for _, value in options]:
            options.append((", ".join(scope.scenes + scope.modalities), chosen))
        self.within.offer(options)
        self.within.choose(chosen)
        self.within.setMaximumWidth(max(self.within.full_width, self.within.sizeHint().width()))
        self.within.setEnabled(bool(scenes))
        self.filter.setText(
            "Filter (on)…" if scope.since or scope.until or scope.area else "Filter…"
        )
        for action in (self.by_image, self.clear, self.filter, self.method):
            action.allow(scenes, "Open a scene first")

    def _image(self) -> None:
        if path := pick_file(self._window, "The example"):
            self._session.ask_anew("Query by image", image=str(path))

    def _clear(self) -> None:
        self._session.ask_anew("Clear the query")

    def _narrow(self) -> None:
        scenes, modalities = self.within.value
        self._rescope(replace(self._query.scope, scenes=scenes, modalities=modalities))

    def _rescope(self, scope: Scope) -> None:
        self._session.ask("Change where to search", replace(self._query, scope=scope))

    def _filter(self) -> None:
        scope, scenes = self._query.scope, self._session.scenes.values()
        dates = sorted(scene.date[:10] for scene in scenes if scene.date) or [""]
        by_date = dressed(QCheckBox("Only scenes from"), checked=bool(scope.since or scope.until))
        since, until = (
            dressed(
                QDateEdit(QDate.fromString(day, ISO) if day else QDate.currentDate()),
                calendarPopup=True,
                displayFormat=ISO,
            )
            for day in (scope.since or dates[0], scope.until or dates[-1])
        )
        by_area = dressed(
            QCheckBox("Only inside the drawn area"),
            checked=bool(scope.area),
            enabled=bool(scope.area),
        )
        hint = label(
            "Press L and drag on the map to draw an area. Undated scenes match no dates.", "hint"
        )
        if fill_in(
            self._window,
            "Filter",
            [("", row(by_date, since, "to", until)), ("", by_area), ("", hint)],
        ):
            first, last = (
                e.date().toString(ISO) if by_date.isChecked() else None for e in (since, until)
            )
            self._rescope(
                replace(
                    scope, since=first, until=last, area=scope.area if by_area.isChecked() else None
                )
            )

    def _method(self) -> None:
        self._workers.forget_all()  # One form, however often it was asked for.
        self._workers.run(survey_slots, self._choose_method)

    def _choose_method(self, surveys: Future[list[SlotChoices]]) -> None:
        if project := self._session.project:
            form = MethodForm(project, surveys.result())
            if fill_in(self._window, "Method", form.rows):
                before, scheduler = QSettings().value(SCHEDULER, ""), form.scheduler.text().strip()
                QSettings().setValue(SCHEDULER, scheduler)
                self._session.ask("Change the method", form.applied_to(self._query))
                features, tiling = form.features.value, form.tiling
                if form.changes_features:
                    self._session.change(lambda project: project.configure(features, tiling))
                elif scheduler != before:
                    self._session.index_wanted.emit()
