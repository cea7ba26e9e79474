"""The project folder: its documents, its lock and the places of everything else."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from filelock import FileLock, Timeout
from msgspec import Meta, Struct

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import DRAFT_PREFIX, writing
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.urls import keep_access
from rsretrieval_gui.storage.documents import to_json
from rsretrieval_gui.storage.examples import ExampleStore
from rsretrieval_gui.storage.history import HISTORY, Version, add_version, keep_damaged, versions_of
from rsretrieval_gui.storage.looks import LookCache
from rsretrieval_gui.storage.migrations import FORMAT, upgrade

MANIFEST, WORK = "project.json", "work.json"
_MALFORMED = msgspec.DecodeError, UnicodeDecodeError, RetrievalError
_AFRESH = {
    MANIFEST: "starts with no scenes: add them again, and the work on them is kept",
    WORK: "starts with no searches, marks or patches, and keeps the scenes and their index",
}

Document = TypeVar("Document", bound=Struct)


class NotWritableError(RetrievalError):
    """The project can be read and searched, but not changed."""


class DamagedProjectError(RetrievalError):
    """A document is missing or unreadable. Opening the project with `restore=True` mends it."""

    def __init__(self, message: str, project: Path) -> None:
        super().__init__(message)
        self.project = project


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    location: str = ""
    """Where the folder was when this was written, which finds imagery that moved along with it."""
    features: str = DEFAULT_EXTRACTOR
    tiling: Tiling = Tiling()
    scenes: tuple[Scene, ...] = ()
    batches: dict[str, int] = {}
    """For each scene, the number of the addition that brought it. Those from format 1 have 0."""


class PaneView(NamedTuple):
    scene: str
    col: float
    row: float
    width: float
    height: float


class View(Struct, frozen=True):
    """How the window was left."""

    panes: tuple[PaneView, ...] = ()
    switches: tuple[str, ...] = ()


class _Version(Struct):
    format: Annotated[int, Meta(ge=1)]


_FILES: dict[type[Struct], str] = {
    _Version: MANIFEST,
    Manifest: MANIFEST,
    Work: WORK,
    View: "view.json",
}


def is_project(path: Path) -> bool:
    """It is one even if its manifest is lost, as long as that can be restored."""
    return (path / MANIFEST).is_file() or bool(versions_of(path / MANIFEST))


def find_damage(path: Path) -> DamagedProjectError | None:
    """The damage to a project's documents that keeps it from opening, if there is any."""
    try:
        folder = ProjectFolder(path, create=False, read_only=True)
        folder.read(Manifest)
        folder.read(Work)
    except RetrievalError as error:
        return error if isinstance(error, DamagedProjectError) else None
    return None


class ProjectFolder:
    def __init__(self, path: Path, *, create: bool, read_only: bool, restore: bool = False) -> None:
        self.path, self.read_only = path, read_only
        self.features, self.models = path / "features", path / "models"
        self.looks = LookCache(self.features / "looks.sqlite")
        self.pyramids, self.examples = path / "pyramids", ExampleStore(path)
        self.restored: list[str] = []
        """What `restore` did, in plain words."""
        self._lock = FileLock(path / "lock", timeout=0, thread_local=False)
        self._format = FORMAT
        exists = is_project(path)
        if exists:
            try:
                self._format = self._saved_format()
            except DamagedProjectError:
                if read_only or not restore:
                    raise
        elif not create:
            cause = (
                "name its folder before any scene" if path.is_file() else f"it holds no {MANIFEST}"
            )
            raise RetrievalError(f"{path} is not a project: {cause}.")
        elif path.is_file() or any(map(_is_foreign, path.glob("*"))):
            raise RetrievalError(f"{path} is not a project, nor an empty folder to make one in.")
        if not read_only:
            self._take()
            try:
                if not exists:
                    self.write(Manifest(location=str(path)))
                if restore:
                    self._restore()
                if self._format < FORMAT:
                    self._upgrade()
                if self.examples.path.exists():
                    self._prune_examples()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._lock.release()

    def read(self, kind: type[Document]) -> Document:
        path = self.path / _FILES[kind]
        if not path.is_file():
            if versions_of(path):
                raise self._damage(kind, "it is missing")
            return kind()
        try:
            return self._decode(path.read_bytes(), kind)
        except OSError as error:
            raise RetrievalError(f"{path} can't be read: {error.strerror}.") from error
        except _MALFORMED as error:
            cause = str(error).rstrip(".") if path.stat().st_size else "it is empty"
            raise self._damage(kind, cause) from error

    def write(self, document: Struct) -> None:
        self.require_writable()
        if isinstance(document, Work):
            document = document.with_images(self.examples.to_saved)
        path = self.path / _FILES[type(document)]
        text = msgspec.json.format(to_json(document), indent=1)
        with writing(path) as draft:
            draft.write_bytes(text)
        if not isinstance(document, View):
            add_version(path, text)

    def require_writable(self) -> None:
        if self.read_only:
            raise NotWritableError(f"{self.path} is open for reading only, so nothing is saved.")

    def model_path(self, name: str) -> Path:
        """A model's name is the user's text, so it never becomes part of a path."""
        return self.models / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.safetensors"

    def prune(self, scenes: set[str]) -> None:
        """Remove the features and pyramids of all scenes but those with these fingerprints."""
        self.looks.prune(scenes)
        for folder in (*self.features.glob("*/*"), *self.pyramids.glob("*")):
            if folder.name not in scenes:
                shutil.rmtree(folder, ignore_errors=True)

    def _decode(self, text: bytes, kind: type[Document]) -> Document:
        if self._format < FORMAT and kind is not _Version:
            text = upgrade(text, self._format)
        document = msgspec.json.decode(text, type=kind)
        if isinstance(document, Work):
            return document.with_images(self.examples.from_saved)
        return document

    def _last_good(self, kind: type[Struct]) -> Version | None:
        for version in versions_of(self.path / _FILES[kind]):
            with suppress(OSError, *_MALFORMED):
                self._decode(version.path.read_bytes(), Manifest if kind is _Version else kind)
                return version
        return None

    def _damage(self, kind: type[Struct], cause: str) -> RetrievalError:
        problem = f"{self.path / _FILES[kind]} can't be read: {cause}."
        if kind is View:
            return RetrievalError(problem)
        if version := self._last_good(kind):
            remedy = f"Restoring brings back the version saved on {version.time:%Y-%m-%d at %H:%M}."
        else:
            remedy = f"There is no earlier version, so restoring {_AFRESH[_FILES[kind]]}."
        return DamagedProjectError(f"{problem} {remedy}", self.path)

    def _restore(self) -> None:
        """The manifest comes first, since it says which format the work has."""
        for kind in (Manifest, Work):
            try:
                self._format = self._saved_format()
                self.read(kind)
            except DamagedProjectError:
                self.restored.append(self._restore_one(kind))

    def _restore_one(self, kind: type[Manifest | Work]) -> str:
        path, version = self.path / _FILES[kind], self._last_good(kind)
        kept = f" The damaged file is kept as {keep_damaged(path).name}." if path.is_file() else ""
        # Without a manifest the format is unknown, and the first is the safe guess.
        blank = Manifest(format=1, location=str(self.path)) if kind is Manifest else Work()
        with writing(path) as draft:
            draft.write_bytes(version.path.read_bytes() if version else to_json(blank))
        if version:
            return (
                f"Restored {path.name} as it was saved on {version.time:%Y-%m-%d at %H:%M}.{kept}"
            )
        return f"{path.name} had no earlier version, so a new one {_AFRESH[path.name]}.{kept}"

    def _upgrade(self) -> None:
        """The manifest comes last, since it says which format all the documents have."""
        work, manifest = self.read(Work), self.read(Manifest)
        for scene in manifest.scenes:
            keep_access(scene.path)
        for version in (*versions_of(self.path / WORK), *versions_of(self.path / MANIFEST)):
            with writing(version.path) as draft:
                draft.touch()  # One that is damaged can't be upgraded, and is left empty.
                with suppress(*_MALFORMED):
                    draft.write_bytes(upgrade(version.path.read_bytes(), self._format))
        self.write(work)
        self.write(manifest)
        self._format = FORMAT

    def _prune_examples(self) -> None:
        self.read(Work)  # Only sound work says which examples are in use.
        versions = (version.path for version in versions_of(self.path / WORK))
        with suppress(OSError):
            self.examples.prune([*self.path.glob(f"{WORK}*"), *versions])

    def _saved_format(self) -> int:
        if (version := self.read(_Version).format) > FORMAT:
            raise RetrievalError(
                f"{self.path} was saved by a newer release (format {version}; this one reads "
                f"{FORMAT}). Update rsretrieval to open it."
            )
        return version

    def _take(self) -> None:
        """Become the only writer, and clear away what a killed one left half written."""
        folders = []
        kept = self.examples.path, self.path / HISTORY
        for top in (self.features, self.models, self.pyramids, *kept):
            folders += [top, *(Path(at, name) for at, names, _ in os.walk(top) for name in names)]
        for path in (*folders, Path(self._lock.lock_file)):
            if path.is_symlink():
                raise RetrievalError(
                    f"{path} is a link, which could lead out of the project. Remove it."
                )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise NotWritableError(
                f"{self.path} is open in another rsretrieval window or command. Close that first."
            ) from None
        except OSError as error:
            raise NotWritableError(f"{self.path} can't be written to: {error.strerror}.") from error
        for folder in (*folders, *self.path.iterdir()):
            if folder.name.startswith(DRAFT_PREFIX):
                shutil.rmtree(folder, ignore_errors=True)


def _is_foreign(path: Path) -> bool:
    return path.name != "lock" and not path.name.startswith(".")
