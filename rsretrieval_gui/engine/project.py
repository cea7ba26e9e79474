"""The project: scenes, their index, the analyst's work and trained models, in one folder."""

import threading
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Basis, Query
from rsretrieval_gui.core.steps import Progress, Steps, run
from rsretrieval_gui.core.work import Offset, Work
from rsretrieval_gui.engine import saved_searches, scenes
from rsretrieval_gui.engine.closer.look import CloserLook
from rsretrieval_gui.engine.index.build import IndexReport, build
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.lazy import LazyDevice
from rsretrieval_gui.engine.model_store import ModelStore
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.engine.replacement import grown_sheets, work_on_its_ground
from rsretrieval_gui.engine.scene_list import merged
from rsretrieval_gui.engine.scenes import Status
from rsretrieval_gui.engine.sensors import mappings
from rsretrieval_gui.imagery import Scene, check_source, discover
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.imagery.scene import Bands, SourceFingerprint
from rsretrieval_gui.imagery.urls import hold_access
from rsretrieval_gui.storage.documents import to_json
from rsretrieval_gui.storage.folder import Manifest, NotWritableError, ProjectFolder, is_project
from rsretrieval_gui.storage.models import ModelCard, SavedModel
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
        self.device = LazyDevice(device)
        self._closer = CloserLook(self.device, self.folder.looks)
        self._statuses: dict[tuple[str, SourceFingerprint], Status] = {}
        self._indexes: dict[tuple[str, Tiling], Index] = {}
        self._ground: tuple[object, Ground] = None, Ground(())
        self._lock, self._saving = threading.RLock(), threading.Lock()
        try:
            self.manifest, self._work = self.folder.read(Manifest), self.folder.read(Work)
            self._models = ModelStore(self.folder, self.device)
            self.notes = self._models.notes
            """What was found amiss with its documents and models."""
            self.notes += self.folder.restored
            self._follow_move()
            if (pinned := self._work.with_basis(self.basis)) is not self._work:
                self._work = pinned  # Format 1 did not record what its searches rested on.
                if not read_only:
                    self.save_work()
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, path: str | Path, **options: Any) -> Self:
        """For writing if it can be, and otherwise for reading, with the reason in `notes`."""
        try:
            return cls(path, **options)
        except NotWritableError as error:
            if not is_project(Path(path).expanduser()):
                raise
            project = cls(path, read_only=True, device=options.get("device"))
            project.notes.append(f"{error} It can be searched, but nothing will be saved.")
            return project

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
        self._work = work.with_images(hold_access).with_basis(self.basis)

    def save_work(self) -> None:
        with self._saving:
            self.folder.write(self._work)

    def save_search(self, name: str, query: Query, *, overwrite: bool = False) -> Query:
        """Save `query` as `prepare_search` gives it, and return that."""
        query = self.prepare_search(name, query, overwrite=overwrite)
        self.work = self.work.with_search(name, query, overwrite=True)
        return query

    def prepare_search(self, name: str, query: Query, *, overwrite: bool = False) -> Query:
        """`query` as `Work.continued` gives it, with a basis, and its image in the project."""
        self.folder.require_writable()
        query = replace(query, image=query.image and hold_access(query.image))
        kept = saved_searches.with_image_kept(query, self.folder.examples)
        saved = self.work.searches.get(name)
        compared = query if saved and saved.image == query.image else kept  # It may have no copy.
        query = self.work.continued(name, compared, overwrite=overwrite)
        return replace(query, image=kept.image, basis=query.basis or self.basis)

    # Scenes

    @property
    def scenes(self) -> Ground:
        """By name, with the offsets between them: the analyst's, or else the measured ones."""
        state = self.manifest.scenes, self.work.offsets, self.models
        known, ground = self._ground
        if known != state:
            measured = (offset for model in self.models for offset in model.card.offsets)
            self._ground = state, (ground := Ground(state[0], (*state[1], *measured)))
        return ground

    def scene(self, name: str) -> Scene:
        return self.scenes.named(name)

    def offset(self, first: str, second: str) -> Offset | None:
        return self.scenes.offset(first, second)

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
            self.notes += self._save_scenes(every)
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
        scene = self.scene(name)
        readable = check_source(scene) == "ok"
        return saved_searches.without_scene(
            work, scene, self.current_index, self.scenes, cut_out if readable else lambda _: None
        )

    # Indexing and searching

    def configure(self, features: str | None = None, tiling: Tiling | None = None) -> None:
        """Choose the extractor or the tile size. Saved searches keep the ones that they have."""
        key = features or self.manifest.features, tiling or self.manifest.tiling
        self._models.extractor(*key)
        if key != (self.manifest.features, self.manifest.tiling):
            self._indexes.pop(key, None)  # Its maps may have been filled under another tile size.
        self._save(features=key[0], tiling=key[1])

    @property
    def basis(self) -> Basis:
        """What a new search rests on."""
        manifest = self.manifest
        return Basis(manifest.features, manifest.tiling, tuple(s.name for s in manifest.scenes))

    @property
    def current_index(self) -> Index:
        """The one by the project's own features."""
        return self._index(self.manifest.features, self.manifest.tiling)

    def index(self, scheduler: str | None = None) -> Steps[IndexReport]:
        """Index whatever is new, unfinished, changed or damaged, then `align`.

        That is done for the project's features, and then for any others that saved searches use. It
        can be closed at any step, and goes on from there the next time. A scene that fails is
        reported, and the rest are still indexed. `scheduler` is the address of a Dask cluster.
        """
        self.folder.require_writable()
        report, own = IndexReport(), (self.manifest.features, self.manifest.tiling)
        yield from self._refresh(report)
        yield from self._complete(self.basis, scheduler, report)
        self._indexes = {key: index for key, index in self._indexes.items() if key == own}
        saved = (query.basis for query in self.work.searches.values() if query.basis)
        for key, basis in {(b.features, b.tiling): b for b in saved}.items():
            try:
                if key != own:
                    yield from self._complete(basis, scheduler, report)
            except RetrievalError as error:
                report.notes.append(f"Saved searches on {basis.features} lack new scenes. {error}")
        maps = self.current_index.maps.values()
        report.tiles = sum(one.tile_count for one in maps if one.shards.complete)
        return report

    def align(
        self, scheduler: str | None = None, basis: Basis | None = None
    ) -> Steps[list[ModelCard]]:
        """Learn the mapping between each two sensors whose scenes overlap, unless it is current."""
        features = (basis or self.basis).features
        return (
            yield from mappings.align(self.snapshot(basis), features, self.save_model, scheduler)
        )

    def snapshot(self, basis: Basis | None = None) -> Snapshot:
        """Leaves out a model that turns out to be damaged, and says so in `notes`."""
        index = self._index(basis.features, basis.tiling) if basis else self.current_index
        models = self._models.checked(index.extractor)
        statuses = {scene.name: self.status(scene) for scene in self.manifest.scenes}
        stale, absent = (
            [name for name, status in statuses.items() if status == wanted]
            for wanted in ("changed", "missing")
        )
        return Snapshot(
            self.path,
            index,
            self.scenes,
            self.manifest.batches,
            self.work,
            models,
            stale,
            absent,
            self.device.chosen,
        )

    def search(self, query: Query) -> Results:
        """Rank the tiles of whatever is indexed so far: the finished result of `searching`."""
        return run(self.searching(query))

    def searching(self, query: Query) -> Steps[Results]:
        """A search as long work. Where a better ranking follows, the first is a step's `interim`.

        That happens where the example is one thing, which gets a closer look; and in a writable
        project whose index is damaged, or lacks the example's scale.
        """
        saved_searches.check_runnable(query, self.work, self.scenes)
        take = partial(self.snapshot, query.basis)
        return (yield from self._closer.search(take, query, not self.folder.read_only))

    # Models

    @property
    def models(self) -> tuple[SavedModel, ...]:
        """Oldest first."""
        return self._models.models

    def save_model(self, card: ModelCard, arrays: Arrays) -> SavedModel:
        """Takes the place of a model of the same name, except in saved searches that use that."""
        if (work := self._models.spare_searches(old := self.work, card)) is not old:
            self.work = work
        model = self._models.save(card, arrays)
        self._indexes = {key: one for key, one in self._indexes.items() if key[0] != card.name}
        return model

    def model(self, name: str) -> SavedModel:
        return self._models[name]

    def export_model(self, name: str, path: str | Path, *, overwrite: bool = False) -> None:
        self._models.export(name, Path(path), overwrite)

    def import_model(self, path: str | Path) -> ModelCard:
        return self._models.adopt(Path(path), self.current_index.extractor)

    def remove_model(self, name: str) -> None:
        self._models.remove(name, self.manifest.features, self.work)

    def _index(self, features: str, tiling: Tiling) -> Index:
        with self._lock:
            if (key := (features, tiling)) not in self._indexes:
                extractor = self._models.extractor(*key)
                self._indexes[key] = Index(extractor, tiling, self.folder.features, self.device)
            self._indexes[key].follow(self.manifest.scenes)
            return self._indexes[key]

    def _complete(self, basis: Basis, scheduler: str | None, report: IndexReport) -> Steps[None]:
        index = self._index(basis.features, basis.tiling)
        self._models.check_features(basis.features, index.extractor)
        yield from build(index, list(index.maps.values()), scheduler, report)
        self._prune()
        try:
            yield from self.align(scheduler, basis)
        except RetrievalError as error:
            report.notes.append(str(error))

    def _save(self, **changes: object) -> None:
        with self._lock:
            manifest = replace(self.manifest, location=str(self.path), **changes)
            if manifest != self.manifest:
                self.folder.write(manifest)
                self.manifest = manifest

    def _put(self, scene: Scene) -> None:
        with self._lock:
            every = (scene if old.name == scene.name else old for old in self.manifest.scenes)
            self.notes += self._save_scenes(every)

    def _save_scenes(self, every: Iterable[Scene]) -> list[str]:
        """The work follows any scene that has been replaced. Returns what to say of that."""
        every, known, notes = tuple(every), self.scenes, []
        for new in every:
            if (old := known.get(new.name)) and old is not new:
                before = None
                while before is not self.work:  # Another thread may edit it meanwhile.
                    before = self.work
                    work, said = work_on_its_ground(before, self.current_index, old, new)
                if work is not before:
                    self.work = work
                notes += said
        batches = self.manifest.batches
        latest = max(batches.values(), default=0) + 1
        numbers = {s.name: batches.get(s.name, 0) if s.name in known else latest for s in every}
        self._save(scenes=every, batches=numbers)
        return notes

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
        renewed |= (grown := grown_sheets(renewed))
        earlier = {old.name: self.current_index.map_of(old) for old in grown}
        with self._lock:
            report.notes += self._save_scenes(renewed.get(s, s) for s in self.manifest.scenes)
        for name in earlier.keys() & self.scenes.keys():
            self.current_index[name].inherit(earlier[name])
