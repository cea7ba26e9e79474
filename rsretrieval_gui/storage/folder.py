"""The project folder: its documents, its lock and the places of everything else."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from filelock import FileLock, Timeout
from msgspec import Meta, Struct
from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import DRAFT_PREFIX, writing
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.urls import hold_access, keep_access
from rsretrieval_gui.storage.documents import to_json
from rsretrieval_gui.storage.migrations import FORMAT, upgrade

MANIFEST = "project.json"

Document = TypeVar("Document", bound=Struct)


class NotWritableError(RetrievalError):
    """The project can be read and searched, but not changed."""


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    location: str = ""
    """Where the folder was when this was written, which finds imagery that moved along with it."""
    features: str = DEFAULT_EXTRACTOR
    tiling: Tiling = Tiling()
    scenes: tuple[Scene, ...] = ()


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
    threshold: float | None = None
    scale: str = ""
    """The features, codes, metric and transfers that the threshold was set for."""


class _Version(Struct):
    format: Annotated[int, Meta(ge=1)]


_FILES: dict[type[Struct], str] = {
    _Version: MANIFEST,
    Manifest: MANIFEST,
    Work: "work.json",
    View: "view.json",
}


def is_project(path: Path) -> bool:
    return (path / MANIFEST).is_file()


class ProjectFolder:
    def __init__(self, path: Path, *, create: bool, read_only: bool) -> None:
        self.path, self.read_only = path, read_only
        self.features, self.models = path / "features", path / "models"
        self.pyramids = path / "pyramids"
        self._lock = FileLock(path / "lock", timeout=0, thread_local=False)
        self._format = FORMAT
        exists = is_project(path)
        if exists:
            self._format = self._saved_format()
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
                elif self._format < FORMAT:
                    self._upgrade()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._lock.release()

    def read(self, kind: type[Document]) -> Document:
        path = self.path / _FILES[kind]
        try:
            if not path.is_file():
                return kind()
            text = path.read_bytes()
            if self._format < FORMAT:
                text = upgrade(text, self._format)
            return msgspec.json.decode(text, type=kind)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError, RetrievalError) as error:
            raise RetrievalError(f"{path} can't be read: {str(error).rstrip('.')}.") from error

    def write(self, document: Struct) -> None:
        self.require_writable()
        if isinstance(document, Work):
            document = _without_secrets(document)
        with writing(self.path / _FILES[type(document)]) as draft:
            draft.write_bytes(msgspec.json.format(to_json(document), indent=1))

    def require_writable(self) -> None:
        if self.read_only:
            raise NotWritableError(f"{self.path} is open for reading only, so nothing is saved.")

    def model_path(self, name: str) -> Path:
        """A model's name is the user's text, so it never becomes part of a path."""
        return self.models / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.safetensors"

    def prune(self, scenes: set[str]) -> None:
        """Remove the features and pyramids of all scenes but those with these fingerprints."""
        for folder in (*self.features.glob("*/*"), *self.pyramids.glob("*")):
            if folder.name not in scenes:
                shutil.rmtree(folder, ignore_errors=True)

    def _upgrade(self) -> None:
        """The manifest comes last, since it says which format all the documents have."""
        work, manifest = self.read(Work), self.read(Manifest)
        for scene in manifest.scenes:
            keep_access(scene.path)
        self.write(work)
        self.write(replace(manifest, format=FORMAT))
        self._format = FORMAT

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
        for top in (self.features, self.models, self.pyramids):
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


def _without_secrets(work: Work) -> Work:
    """The secrets of example images that are URLs go to the user's own store."""

    def public(query: Query) -> Query:
        if not query.image:
            return query
        keep_access(image := hold_access(query.image))
        return replace(query, image=image)

    check = work.check and replace(work.check, query=public(work.check.query))
    return replace(work.with_queries(public), check=check)


def _is_foreign(path: Path) -> bool:
    return path.name != "lock" and not path.name.startswith(".")
