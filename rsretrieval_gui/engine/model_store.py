"""The trained models that a project keeps."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.learning.model_check import check_model, trained_extractor
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.engine.scenes import free_name
from rsretrieval_gui.export.targets import require_free
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import EXTRACTORS, Extractor
from rsretrieval_gui.features.trainable import TRAINABLES
from rsretrieval_gui.storage.folder import ProjectFolder
from rsretrieval_gui.storage.models import ModelCard, SavedModel, write_model


class ModelStore:
    def __init__(self, folder: ProjectFolder, device: Callable[[], Device]) -> None:
        self._folder, self._device = folder, device
        self._checked: set[Path] = set()
        self.notes: list[str] = []
        """Why models were left out."""
        self.models: tuple[SavedModel, ...] = ()
        """Oldest first."""
        paths = folder.models.glob("*.safetensors")
        for path in sorted(paths, key=lambda path: path.lstat().st_mtime_ns):
            try:
                self.models += (SavedModel.open(path),)
            except RetrievalError as error:
                self.notes.append(str(error))

    def __getitem__(self, name: str) -> SavedModel:
        for model in self.models:
            if model.card.name == name:
                return model
        known = "; ".join(model.card.name for model in self.models) or "none yet"
        raise RetrievalError(f"The project has no model '{name}'. Its models: {known}.")

    def save(self, card: ModelCard, arrays: Arrays) -> SavedModel:
        """Takes the place of a model of the same name."""
        self._folder.require_writable()
        model = SavedModel(card, self._folder.model_path(card.name))
        write_model(model.path, card, arrays)
        self._checked.discard(model.path)
        self.models = (*self._without(card.name), model)
        return model

    def spare_searches(self, work: Work, new: ModelCard) -> Work:
        """Keep the codes or features that `new` would take from saved searches, under another name.

        Returns the work in which those searches use that name.
        """
        searches, kept = dict(work.searches), dict[str, str]()

        def spared(old: SavedModel) -> str:
            if old.card.name == new.name and not kept:
                taken = [model.card.name for model in self.models]
                kept[new.name] = free_name(f"{new.name}, earlier", taken)
                self.save(replace(old.card, name=kept[new.name]), old.arrays())
            return kept.get(old.card.name, old.card.name)

        models = self.models
        for name, query in work.searches.items():
            method, basis = query.method, query.basis
            if new.slot == "codes" and method.codes in (new.name, new.method):
                for old in TrainedCodes.named(models, str(method.codes))[-1:]:
                    searches[name] = replace(query, method=replace(method, codes=spared(old)))
            elif new.slot == "features" and basis and (found := self._features(basis.features)):
                searches[name] = replace(query, basis=replace(basis, features=spared(found)))
        return work if searches == work.searches else replace(work, searches=searches)

    def adopt(self, path: Path, extractor: Extractor) -> ModelCard:
        """Under a name of its own. One for other features is kept until the project uses those."""
        model = SavedModel.open(path)
        if model.card.slot == "features" or model.card.takes(extractor.fingerprint):
            check_model(model, extractor, self._device)
        name = model.card.name
        # Or a mapping learned here later would take its place, or it that of built-in features.
        if model.card.slot == "transfer" or name in EXTRACTORS:
            name += ", imported"
        name = free_name(name, [other.card.name for other in self.models])
        return self.save(replace(model.card, name=name, inputs="", offsets=()), model.arrays()).card

    def export(self, name: str, path: Path, overwrite: bool) -> None:
        model = self[name]
        if path.suffix.lower() != ".safetensors":  # So it can never replace imagery or the work.
            raise RetrievalError(f"Could not write {path}: a model's file ends in .safetensors.")
        require_free(path, overwrite)
        write_model(path, model.card, model.arrays())

    def remove(self, name: str, features: str, work: Work) -> None:
        """Unless it makes the project's `features`, or those of a saved search."""
        if name == features:
            raise RetrievalError(f"'{name}' makes this project's features. Choose others first.")
        for search, query in work.searches.items():
            if query.basis and query.basis.features == name:
                raise RetrievalError(f"'{name}' makes the features of the saved search '{search}'.")
        self._folder.require_writable()
        self[name].path.unlink(missing_ok=True)
        self.models = self._without(name)

    def checked(self, extractor: Extractor) -> tuple[SavedModel, ...]:
        """The models, less any for `extractor` that turn out to be damaged."""
        for model in self.models:
            if model.card.takes(extractor.fingerprint):
                try:
                    self._check(model, extractor)
                except RetrievalError as error:
                    self.notes.append(str(error))
                    self.models = self._without(model.card.name)
        return self.models

    def extractor(self, name: str, tiling: Tiling) -> Extractor:
        """The features of that name, trained here or installed."""
        if model := self._features(name):
            return trained_extractor(model, tiling)
        if name in TRAINABLES:
            raise RetrievalError(f"The features '{name}' must be trained in this project first.")
        return EXTRACTORS[name](tiling)

    def check_features(self, name: str, extractor: Extractor) -> None:
        """Raise if they were trained here, and their model is damaged."""
        if model := self._features(name):
            self._check(model, extractor)

    def _check(self, model: SavedModel, extractor: Extractor) -> None:
        if model.path not in self._checked:
            check_model(model, extractor, self._device)
            self._checked.add(model.path)

    def _features(self, name: str) -> SavedModel | None:
        found = (m for m in self.models if (m.card.slot, m.card.name) == ("features", name))
        return next(found, None)

    def _without(self, name: str) -> tuple[SavedModel, ...]:
        return tuple(model for model in self.models if model.card.name != name)
