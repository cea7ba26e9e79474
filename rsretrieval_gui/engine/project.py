"""The project: scenes, their index, the analyst's work and trained models, in one folder."""

import threading
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import Offset, Work, find_offset
from rsretrieval_gui.engine import saved_searches, scenes
from rsretrieval_gui.engine.adding import merged
from rsretrieval_gui.engine.index.catalogue import Catalogue, unknown_scene
from rsretrieval_gui.engine.index.completing import IndexReport, complete
from rsretrieval_gui.engine.query.matching import Snapshot
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.searching import search
from rsretrieval_gui.engine.scenes import Status
from rsretrieval_gui.engine.sensors import aligning
from rsretrieval_gui.engine.shelf import Shelf
from rsretrieval_gui.export.targets import require_free
from rsretrieval_gui.features.device import Device, choose_device
from rsretrieval_gui.imagery import Scene, check_source, discover
from rsretrieval_gui.imagery.scene import Bands, SourceFingerprint
from rsretrieval_gui.imagery.urls import hold_access
from rsretrieval_gui.search.transfer import TRANSFERS
from rsretrieval_gui.storage.documents import to_json
from rsretrieval_gui.storage.folder import Manifest, ProjectFolder
from rsretrieval_gui.storage.models import ModelCard, SavedModel, write_model
from rsretrieval_gui.storage.shards import close_shards


class Project:
    """Every change is saved as it is made.

    Methods that return `Steps` do nothing until they are driven: see `core.steps.run`. `work` may
    be edited from any one thread while another indexes and searches.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        create: bool = False,
        read_only: bool = False,
        restore: bool = False,
        device: str | None = None,
    ) -> None:
        """Only one process at a time can open a project without `read_only`.

        A project whose documents are damaged raises `DamagedProjectError`. With `restore`, they
        are replaced by their last good versions, and `notes` says so.
        """
        self.path = Path(path).expanduser().absolute()
        self.folder = ProjectFolder(self.path, create=create, read_only=read_only, restore=restore)
        self.device_in_use: Device | None = None
        self._wanted_device = device
        self._statuses: dict[tuple[str, SourceFingerprint], Status] = {}
        self._catalogues: dict[tuple[str, Tiling], Catalogue] = {}
        self._lock, self._saving = threading.RLock(), threading.Lock()
        try:
            self.manifest, self._work = self.folder.read(Manifest), self.folder.read(Work)
            self._shelf = Shelf(self.folder, self.device)
            self.notes = self._shelf.notes
            """What was found amiss with its documents and models."""
            self.notes += self.folder.restored
            self._follow_move()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        close_shards()
        self.folder.close()

    @property
    def work(self) -> Work:
        return self._work

    @work.setter
    def work(self, work: Work) -> None:
        self.hold(work)  # First, so that an edit that can't be saved yet is saved with the next.
        self.save_work()

    def hold(self, work: Work) -> None:
        """Change `work` in memory only, for a thread that can't wait for the disk."""
        to_json(work)  # Or one edit that can never be saved would hold up all later ones.
        self._work = work.with_images(hold_access)

    def save_work(self) -> None:
        with self._saving:
            self.folder.write(self._work)

    def save_search(self, name: str, query: Query, *, overwrite: bool = False) -> Query:
        """Save `query` as `prepare_search` gives it, and return that."""
        query = self.prepare_search(name, query, overwrite=overwrite)
        self.work = self.work.with_search(name, query, overwrite=True)
        return query

    def prepare_search(self, name: str, query: Query, *, overwrite: bool = False) -> Query:
        """`query` as `Work.continued` gives it, with its image copied into the project."""
        self.folder.require_writable()
        query = replace(query, image=query.image and hold_access(query.image))
        kept = saved_searches.with_image_kept(query, self.folder.examples)
        saved = self.work.searches.get(name)
        compared = query if saved and saved.image == query.image else kept  # It may have no copy.
        return replace(self.work.continued(name, compared, overwrite=overwrite), image=kept.image)

    def device(self) -> Device:
        if self.device_in_use is None:
            self.device_in_use = choose_device(self._wanted_device)
        return self.device_in_use

    # Scenes

    @property
    def scenes(self) -> dict[str, Scene]:
        return {scene.name: scene for scene in self.manifest.scenes}

    def scene(self, name: str) -> Scene:
        if scene := self.scenes.get(name):
            return scene
        raise unknown_scene(name, self.scenes)

    def status(self, scene: Scene) -> Status:
        """Whether the scene's files are as they were. Looked up again by each `index`."""
        key = scene.path, scene.stamp
        if key not in self._statuses:
            self._statuses[key] = check_source(scene)
        return self._statuses[key]

    def add(self, *paths: str | Path) -> tuple[list[Scene], list[str]]:
        """Add the scenes in these files and folders. Returns them, and why anything was skipped."""
        found, skipped = discover(paths)
        return self.add_scenes(found), skipped

    def add_scenes(self, found: Iterable[Scene]) -> list[Scene]:
        with self._lock:
            every, added = merged(self.manifest.scenes, found)
            self._save(scenes=tuple(every))
        return added

    def change_scene(
        self,
        name: str,
        *,
        modality: str | None = None,
        rgb_bands: Bands | None = None,
        date: str | None = None,
    ) -> None:
        """Correct a guess. If that changes the scene's pixels, `index` will index it again.

        `date` is YYYY-MM-DD, or empty for the date that the scene's files give.
        """
        self._put(scenes.corrected(self.scene(name), modality, rgb_bands, date))

    def relocate(self, name: str, path: str | Path) -> None:
        """Say where a scene has moved to. Other missing scenes are looked for beside it."""
        old = self.scene(name)
        self._put(new := scenes.relocated(old, path))
        for scene in self.manifest.scenes:
            if self.status(scene) == "missing":
                self._put(scenes.followed(scene, Path(old.path).parent, Path(new.path).parent))

    def removal_effects(self, name: str) -> list[str]:
        """What `remove_scene` would do to the analyst's work, in plain words."""
        return self._without_scene(self.work, name, lambda _: name)[1]

    def remove_scene(self, name: str) -> list[str]:
        """Forget a scene, with its index and all that was drawn on it. Its files are left alone.

        Saved searches keep their examples and limits where they can. Returns what was affected.
        """
        self.folder.require_writable()
        cut_out = cache(
            partial(saved_searches.cut_out, scene=self.scene(name), store=self.folder.examples)
        )
        old = None
        while old is not self.work:  # Another thread may edit it while examples are cut out.
            work, effects = self._without_scene(old := self.work, name, cut_out)
        if work != old:
            self.work = work
        with self._lock:
            self._save(scenes=tuple(s for s in self.manifest.scenes if s.name != name))
        self._prune()
        return effects

    def _without_scene(
        self, work: Work, name: str, cut_out: saved_searches.CutOut
    ) -> tuple[Work, list[str]]:
        scene, others = self.scene(name), [s for s in self.manifest.scenes if s.name != name]
        readable = check_source(scene) == "ok"
        return saved_searches.without_scene(
            work, scene, others, cut_out if readable else lambda _: None
        )

    # Indexing and searching

    def configure(self, features: str | None = None, tiling: Tiling | None = None) -> None:
        """Choose the extractor or the tile size. What other extractors have indexed is kept."""
        features, tiling = features or self.manifest.features, tiling or self.manifest.tiling
        self._shelf.extractor(features, tiling)
        self._save(features=features, tiling=tiling)

    @property
    def catalogue(self) -> Catalogue:
        with self._lock:
            key = self.manifest.features, self.manifest.tiling
            if key not in self._catalogues:
                extractor, root = self._shelf.extractor(*key), self.folder.features
                self._catalogues = {key: Catalogue(extractor, key[1], root, self.device)}
            self._catalogues[key].follow(self.manifest.scenes)
            return self._catalogues[key]

    def index(self, scheduler: str | None = None) -> Steps[IndexReport]:
        """Index whatever is new, unfinished, changed or damaged, then `align`.

        It can be closed at any step, and goes on from there the next time. A scene that fails is
        reported, and the rest are still indexed. `scheduler` is the address of a Dask cluster.
        """
        self.folder.require_writable()
        report = IndexReport()
        yield from self._refresh(report)
        catalogue = self.catalogue
        indexes = list(catalogue.indexes.values())
        self._shelf.check_features(self.manifest.features, catalogue.extractor)
        yield from complete(catalogue, indexes, scheduler, report)
        self._prune()
        try:
            yield from self.align(scheduler)
        except RetrievalError as error:
            report.notes.append(str(error))
        report.tiles = sum(index.tile_count for index in indexes if not index.missing)
        return report

    def align(self, scheduler: str | None = None) -> Steps[list[ModelCard]]:
        """Learn the mapping between each two sensors whose scenes overlap, unless it is current."""
        catalogue, work, models, *_ = self.snapshot()
        cards, report = [], IndexReport()
        if reduced := aligning.reduced_indexes(catalogue, models):
            readable = [i for i in reduced if not i.missing or self.status(i.scene) == "ok"]
            yield from complete(catalogue, readable, scheduler, report)
        for pair in aligning.sensor_pairs(catalogue):
            wanted = pair.name, pair.inputs(catalogue, work)
            if current := [card for card, _ in models if (card.name, card.inputs) == wanted]:
                cards += current
            elif learned := (yield from aligning.learn(pair, catalogue, work)):
                cards.append(self.save_model(learned[0], learned[1].to_arrays()).card)
        if report.problems:
            raise RetrievalError(" ".join(report.problems.values()))
        return cards

    def offset(self, first: str, second: str) -> Offset | None:
        """Between two scenes: as the analyst has set it, or else as it was measured."""
        measured = (offset for model in self.models for offset in model.card.offsets)
        return find_offset((*self.work.offsets, *measured), first, second)

    def snapshot(self) -> Snapshot:
        """Leaves out a model that turns out to be damaged, and says so in `notes`."""
        catalogue = self.catalogue
        models = self._shelf.checked(catalogue.extractor)
        return Snapshot(catalogue, self.work, models, lambda: self.work, self.device_in_use)

    def search(self, query: Query) -> Results:
        """Rank the tiles of whatever is indexed so far."""
        _ = TRANSFERS[query.method.transfer or "none"]  # A wrong name fails even if none is needed.
        saved_searches.check_runnable(query, self.work, self.scenes)
        statuses = {scene.name: self.status(scene) for scene in self.manifest.scenes}
        stale = [name for name, status in statuses.items() if status == "changed"]
        return search(self.snapshot(), query, stale)

    # Models

    @property
    def models(self) -> tuple[SavedModel, ...]:
        """Oldest first."""
        return self._shelf.models

    def save_model(self, card: ModelCard, arrays: Arrays) -> SavedModel:
        """Takes the place of a model of the same name."""
        model = self._shelf.save(card, arrays)
        if card.name == self.manifest.features:
            self._catalogues = {}
        return model

    def model(self, name: str) -> SavedModel:
        return self._shelf[name]

    def export_model(self, name: str, path: str | Path, *, overwrite: bool = False) -> None:
        model, path = self.model(name), Path(path)
        if path.suffix.lower() != ".safetensors":  # So it can never replace imagery or the work.
            raise RetrievalError(f"Could not write {path}: a model's file ends in .safetensors.")
        require_free(path, overwrite)
        write_model(path, model.card, model.arrays())

    def import_model(self, path: str | Path) -> ModelCard:
        return self._shelf.adopt(Path(path), self.catalogue.extractor)

    def remove_model(self, name: str) -> None:
        if name == self.manifest.features:
            raise RetrievalError(f"'{name}' makes this project's features. Choose others first.")
        self._shelf.remove(name)

    def _save(self, **changes: object) -> None:
        with self._lock:
            manifest = replace(self.manifest, location=str(self.path), **changes)
            if manifest != self.manifest:
                self.folder.write(manifest)
                self.manifest = manifest

    def _put(self, scene: Scene) -> None:
        with self._lock:
            every = (scene if old.name == scene.name else old for old in self.manifest.scenes)
            self._save(scenes=tuple(every))

    def _prune(self) -> None:
        close_shards()
        self.folder.prune({scene.fingerprint for scene in self.manifest.scenes})

    def _follow_move(self) -> None:
        if (old := Path(self.manifest.location)) != self.path:
            moved = tuple(scenes.followed(scene, old, self.path) for scene in self.manifest.scenes)
            before, follow = self._work, saved_searches.followed_image
            self._work = before.with_images(partial(follow, old_folder=old, new_folder=self.path))
            if self.folder.read_only:
                self.manifest = replace(self.manifest, scenes=moved)
            else:
                if self._work is not before:  # First, while the manifest has the old location.
                    self.save_work()
                self._save(scenes=moved)

    def _refresh(self, report: IndexReport) -> Steps[None]:
        """Look at every source again."""
        renewed, self._statuses = {}, {}
        for done, scene in enumerate(every := self.manifest.scenes):
            try:
                renewed[scene], notes = scenes.refreshed(scene, self.status(scene))
                report.notes += notes
            except RetrievalError as error:
                report.problems[scene.name] = str(error)
            yield Progress("Checking the index", done, len(every))
        with self._lock:
            self._save(scenes=tuple(renewed.get(scene, scene) for scene in self.manifest.scenes))
