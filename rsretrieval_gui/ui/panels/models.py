"""A project's trained models of some kinds, and moving them between projects."""

from collections.abc import Callable

from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.storage.models import ModelCard
from rsretrieval_gui.ui.dialogs import confirm, pick_file, pick_target
from rsretrieval_gui.ui.panels.list_panel import Entry, ListPanel
from rsretrieval_gui.ui.parts import Action
from rsretrieval_gui.ui.session import Session


class ModelList(ListPanel):
    def __init__(self, session: Session, slots: tuple[str, ...], empty: str) -> None:
        super().__init__(empty)
        self._session, self._slots = session, slots
        self.view.setUniformItemSizes(False)
        self.view.setWordWrap(True)
        load = Action(
            self, "Import…", "import", "", "Take a model from another project", self._load
        )
        self._of_one = (
            Action(self, "Export…", "export", "", "Save the model for another project", self._save),
            Action(self, "Remove", "minus", "", "Delete the model", self._remove),
        )
        self.add_actions(load, *self._of_one)
        self.moved.connect(self._allow)
        session.models_changed.connect(self._fill)
        self._fill()

    @property
    def card(self) -> ModelCard | None:
        return next((card for card in self._cards() if card.name == self.name), None)

    def _cards(self) -> list[ModelCard]:
        project = self._session.project
        return [m.card for m in project.models if m.card.slot in self._slots] if project else []

    def _fill(self) -> None:
        cards, icons = self._cards(), {True: "check-circle-outline", False: "alert-outline"}
        self.fill([Entry(c.name, f"{c.name}\n{c.verdict}", icons[c.works]) for c in cards])
        if self.name is None and cards:
            self.select(cards[-1].name)

    def _allow(self) -> None:
        for action in self._of_one:
            action.allow(self.name, "Select a model first")

    def _change(self, work: Callable[[Project], object]) -> None:
        self._session.jobs.run(work, lambda _: self._session.models_updated(), urgent=True)

    def _load(self) -> None:
        if path := pick_file(self, "Import a model", "Models (*.safetensors)"):
            self._change(lambda project: project.import_model(path))

    def _save(self) -> None:
        if (name := self.name) and (
            path := pick_target(
                self, self._session.export_folder, "Export", "model", [".safetensors"]
            )
        ):
            self._session.export(path, lambda p: p.export_model(name, path, overwrite=True))

    def _remove(self) -> None:
        if (name := self.name) and confirm(self, f"Delete the model {name}?"):
            self._change(lambda project: project.remove_model(name))
