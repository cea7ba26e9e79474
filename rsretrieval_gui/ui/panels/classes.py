"""The analyst's classes, and the training patches of each."""

from collections import Counter, defaultdict
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QWidget

from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine.answers.patch_columns import UnclearColumnError
from rsretrieval_gui.engine.answers.patch_files import read_patches, write_patches
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.export.vector_reader import SUFFIXES
from rsretrieval_gui.ui import theme
from rsretrieval_gui.ui.dialogs import ask_text, fill_in, pick_file, pick_target
from rsretrieval_gui.ui.layers.vectors import PatchLayer
from rsretrieval_gui.ui.panels.list_panel import Entry, ListPanel
from rsretrieval_gui.ui.parts import Action, Choice, button, dressed, label, row
from rsretrieval_gui.ui.session import Session

Imported = tuple[list[TrainingPatch], list[str]] | UnclearColumnError


class ClassesPanel(ListPanel):
    class_added = Signal()

    def __init__(self, session: Session, layer: PatchLayer, drawing: Choice) -> None:
        """`drawing` holds the class that new patches get."""
        super().__init__("Optional: name a class, then draw training patches of it.")
        self._session, self._layer, self._drawing = session, layer, drawing
        self.add = Action(self, "New class…", "plus", "Ctrl+Shift+N", "Name a new class", self._add)
        self.remove = Action(self, "Remove class", "minus", "", "With its patches", self._remove)
        self.rename = Action(
            self, "Rename…", "rename-outline", "", "Rename the class", self._rename
        )
        self.load = Action(
            self, "Import patches…", "import", "", "From a vector file or a CSV", self._import
        )
        self.save = Action(
            self, "Export patches…", "export", "", "As GeoJSON or GeoPackage", self._export
        )
        self.delete = Action(
            self, "Delete patch", "delete-outline", "Del", "Delete the selected patch", self._delete
        )
        self.add_actions(self.add, self.remove, self.rename, self.load, self.save)
        self.weight = dressed(QDoubleSpinBox(), maximum=100, singleStep=0.5, keyboardTracking=False)
        self.weight.setToolTip("How much the selected patch counts in its class")
        self._selected = QWidget()
        self._selected.setLayout(
            row("Weight", self.weight, button(self.delete, text=False), margin=3)
        )
        self.layout().addWidget(self._selected)  # type: ignore[union-attr]
        self.weight.valueChanged.connect(self._weigh)
        self.chosen.connect(drawing.choose)
        self.moved.connect(self._allow)
        self._count = 0
        session.work_changed.connect(self._fill)
        session.scenes_changed.connect(self._fill)
        layer.changed.connect(self._allow)

    def _fill(self) -> None:
        work, scenes, entries = self._session.work, self._session.scenes, []
        counts = defaultdict[str, Counter[str]](Counter)
        for patch in work.patches:
            if scene := scenes.get(patch.patch.scene):
                counts[patch.class_name][scene.modality] += 1
        for number, name in enumerate(work.classes):
            text = ", ".join(f"{count} {modality}" for modality, count in counts[name].items())
            text, colour = f"{name}\n{text or 'no patches yet'}", theme.class_colour(number).name()
            entries.append(Entry(name, text, "circle", colour=colour))
        if len(work.patches) != self._count:  # The selected place may now be another patch's.
            self._count = len(work.patches)
            self._layer.selected = None
        self.fill(entries)

    def _allow(self) -> None:
        work, number = self._session.work, self._layer.selected
        for action in (self.remove, self.rename):
            action.allow(self.name, "Select a class first")
        for action in (self.add, self.load):
            action.allow(self._session.scenes, "Open a scene first")
        self.save.allow(work.patches, "Draw a training patch first")
        self.delete.allow(number is not None, "Click a training patch on the map first")
        self._selected.setVisible(number is not None)
        if number is not None and number < len(work.patches):
            with QSignalBlocker(self.weight):
                self.weight.setValue(work.patches[number].weight)

    def _add(self) -> None:
        if name := ask_text(self, "New class", "The class's name"):
            work = self._session.work
            classes = tuple(dict.fromkeys((*work.classes, name)))
            self._session.edit("Add a class", replace(work, classes=classes))
            self.select(name)
            self._drawing.choose(name)
            self.class_added.emit()

    def _rename(self) -> None:
        if (old := self.name) and (new := ask_text(self, "Rename class", "Its new name", old)):
            self._session.edit("Rename a class", self._session.work.with_class_renamed(old, new))

    def _remove(self) -> None:
        self._session.edit("Remove a class", self._session.work.without_class(self.name or ""))

    def _delete(self) -> None:
        if (number := self._layer.selected) is not None:
            self._session.edit("Delete a patch", self._session.work.with_patch_replaced(number))

    def _weigh(self, weight: float) -> None:
        work = self._session.work
        if (number := self._layer.selected) is not None:
            weighed = replace(work.patches[number], weight=weight)
            self._session.edit("Weigh a patch", work.with_patch_replaced(number, weighed))

    def _import(self) -> None:
        kinds = " ".join(f"*{suffix}" for suffix in SUFFIXES)
        if path := pick_file(self, "Import patches", f"Vectors and tables ({kinds})"):
            self._read(path)

    def _read(self, path: Path, column: str | None = None) -> None:
        def read(project: Project) -> Imported:
            try:
                return read_patches(path, project.scenes, class_column=column)
            except UnclearColumnError as doubt:
                return doubt

        def take(found: Imported) -> None:
            if isinstance(found, UnclearColumnError):
                self._ask_column(path, found)
                return
            self._session.edit("Import patches", self._session.work.with_patches(found[0]))
            self._session.done.emit(f"Imported the training patches: {len(found[0])}")
            self._session.tell(*found[1])

        self._session.jobs.run(read, take, urgent=True)

    def _ask_column(self, path: Path, doubt: UnclearColumnError) -> None:
        columns = QComboBox()
        columns.addItems(doubt.columns)
        question = label(f"Which column of {path.name} holds the class?")
        if fill_in(self, "Import patches", [("", question), ("Column", columns)]):
            self._read(path, columns.currentText())

    def _export(self) -> None:
        if path := pick_target(
            self, self._session.export_folder, "Export patches", "patches", (".geojson", ".gpkg")
        ):
            self._session.export(
                path,
                lambda project: write_patches(
                    path, project.work.patches, project.scenes, overwrite=True
                ),
            )
