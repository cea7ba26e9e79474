"""The project's scenes: how each was read, and how far it is indexed."""

from functools import partial

from PySide6.QtWidgets import QComboBox, QLayout, QLineEdit, QSpinBox, QWidget

from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.export.cards import counted
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.ui.dialogs import confirm, fill_in, pick_file, pick_folder
from rsretrieval_gui.ui.indexer import Indexer
from rsretrieval_gui.ui.panels.list_panel import Entry, ListPanel
from rsretrieval_gui.ui.parts import Action, label, row
from rsretrieval_gui.ui.session import Notice, Session

ICONS = {"optical": "image-outline", "sar": "radar", "other": "layers-outline"}
MOST_EFFECTS = 8


class ScenesPanel(ListPanel):
    def __init__(self, session: Session, indexer: Indexer, add: Action) -> None:
        super().__init__("Drop imagery on the window.")
        self._session, self._indexer = session, indexer
        self.edit = Action(
            self,
            "Bands, modality and date…",
            "tune",
            "",
            "See or change how the scene is read",
            self._edit,
        )
        self.locate = Action(
            self,
            "Locate…",
            "file-find-outline",
            "",
            "Say where the scene has moved to",
            self._locate,
        )
        self.remove = Action(
            self, "Remove", "minus", "", "Take the scene out of the project", self._remove
        )
        self.add_actions(add, self.remove, self.edit, self.locate)
        self.view.doubleClicked.connect(self._edit)
        self.moved.connect(self._allow)
        session.scenes_changed.connect(self._fill)
        indexer.advanced.connect(self._fill)
        indexer.scene_missing.connect(self._offer_to_locate)

    def _fill(self) -> None:
        self.fill([self._entry(scene) for scene in self._session.scenes.values()])

    def _entry(self, scene: Scene) -> Entry:
        problem = self._indexer.problems.get(scene.name)
        share = self._indexer.shares.get(scene.name, 1)
        state = problem or (f"{share:.0%} indexed" if share < 1 else _size(scene))
        icon = "alert-outline" if problem else ICONS[scene.kind]
        tip = "\n".join(filter(None, [_facts(scene), problem]))
        facts = filter(None, [scene.modality, state, (scene.date or "")[:10]])
        text = f"{scene.name}\n{', '.join(facts)}"
        return Entry(scene.name, text, icon, tip)

    def _allow(self) -> None:
        for action in (self.edit, self.locate, self.remove):
            action.allow(self.name, "Select a scene first")

    def _offer_to_locate(self, name: str) -> None:
        remedy = "Locate…", partial(self._locate, name)
        self._session.noticed.emit(Notice(self._indexer.problems[name], (remedy,), "index"))

    def _edit(self) -> None:
        if not (scene := self._session.scenes.get(self.name or "")):
            return
        modality = QComboBox(editable=True)
        modality.addItems(list(dict.fromkeys(["optical", "sar", *self._session.modalities])))
        modality.setCurrentText(scene.modality)
        bands = [QSpinBox(minimum=1, maximum=scene.bands, value=band) for band in scene.rgb_bands]
        date = QLineEdit(scene.date or "", placeholderText="Unknown; write it as 2023-05-13")
        hint = "The search sees these three bands: to search by infrared, make it one of them."
        rows: list[tuple[str, QWidget | QLayout]] = [
            ("", label(_facts(scene))),
            ("Modality", modality),
            ("Date", date),
            ("Red, green, blue", row(*bands)),
            ("", label(hint, "hint")),
        ]
        if fill_in(self, "Bands, modality and date", rows):
            chosen = bands[0].value(), bands[1].value(), bands[2].value()
            text, new = modality.currentText(), None if chosen == scene.rgb_bands else chosen
            day = None if date.text() == (scene.date or "") else date.text()
            self._session.change(
                lambda p: p.change_scene(scene.name, modality=text, rgb_bands=new, date=day)
            )

    def _locate(self, name: str | None = None) -> None:
        if scene := self._session.scenes.get(name or self.name or ""):
            is_folder = scene.chips or (
                scene.layers != (".",) and not scene.layers[0].startswith("..")
            )
            if path := (pick_folder if is_folder else pick_file)(self, f"Where is {scene.name}?"):
                self._session.change(lambda project: project.relocate(scene.name, path))

    def _remove(self) -> None:
        if name := self.name:
            ask = partial(self._confirm_removal, name)
            self._session.jobs.run(lambda p: p.removal_effects(name), ask, urgent=True)

    def _confirm_removal(self, name: str, foreseen: list[str]) -> None:
        session = self._session

        def remove(project: Project) -> None:
            effects = project.remove_scene(name)
            session.tell(*(effect for effect in effects if effect not in foreseen))

        question = (
            f"Remove {name} from the project, with the patches, marks and notes on it? "
            "This can't be undone. Its files are not touched."
        )
        listed = foreseen[:MOST_EFFECTS]
        if more := len(foreseen) - len(listed):
            listed.append(f"Saved searches that are affected besides: {more:,}.")
        if confirm(self, "\n\n".join([question, *listed])):
            session.history.clear()
            session.change(remove)


def _size(scene: Scene) -> str:
    if scene.chips:
        return f"{scene.chips.count:,} chips"
    if metres := Scale.of(scene).resolution:
        return f"{metres:.2g} m" if metres < 10 else f"{metres:,.0f} m"
    return "no position"


def _facts(scene: Scene) -> str:
    shape = (
        f"{scene.width:,} x {scene.height:,} px, {counted(scene.bands, 'band')} of {scene.dtype}"
    )
    lines = (scene.path, f"{shape}, {_size(scene)}", scene.date, *scene.notes)
    return "\n".join(filter(None, lines))
