"""Where a scene's files are. An archive counts as a folder: ``download.zip/a/scene.tif``."""

import functools
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rsretrieval_gui.core.errors import RetrievalError

ARCHIVE_SUFFIX = r"\.(zip|tar|tgz|tar\.gz)"
ARCHIVE = re.compile(f"{ARCHIVE_SUFFIX}$", re.IGNORECASE)
ARCHIVE_IN_PATH = re.compile(f"{ARCHIVE_SUFFIX}(?=[/{re.escape(os.sep)}])", re.IGNORECASE)
ZARR_MARKS = ".zgroup", ".zarray", "zarr.json"
JUNK = re.compile(r"\.|__MACOSX$|Thumbs\.db$|desktop\.ini$", re.IGNORECASE)


class FileStat(NamedTuple):
    size: int
    """In bytes."""
    modified: int
    """In nanoseconds."""


FolderContents = dict[str, FileStat]
"""The files under a folder, by relative POSIX path."""


def is_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def resolve(path: str, relative: str) -> str:
    """The file that `relative` names, seen from a scene's `path`, which may itself be a file."""
    return path if is_url(path) else os.path.normpath(Path(path, relative))


def joined(folder: str, name: str) -> str:
    """By text alone: for a large collection, a `Path` for each file would take seconds."""
    return f"{folder.rstrip(os.sep)}{os.sep}{name.replace('/', os.sep)}"


@contextmanager
def explained(path: str) -> Iterator[None]:
    """The system's errors while `path` is being opened leave it as a `RetrievalError`."""
    try:
        yield
    except OSError as error:
        raise RetrievalError(f"Could not open {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise RetrievalError(f"Could not open {path!r}: its name or tags are not UTF-8.") from error


def relative_to(path: str, file: str) -> str:
    """The inverse of `resolve`."""
    return "." if is_url(path) else Path(os.path.relpath(file, path)).as_posix()


def on_disk(path: str) -> Path:
    """The archive that holds `path`, or else `path` itself."""
    holders = (Path(path[: found.end()]) for found in ARCHIVE_IN_PATH.finditer(path))
    return next(filter(Path.is_file, holders), Path(path))


def is_zarr(path: str | Path) -> bool:
    """Whether `path` is a Zarr store, a folder that is opened as if it were one file."""
    return any(Path(path, name).is_file() for name in ZARR_MARKS)


def walk(folder: str) -> FolderContents:
    """Leaves out hidden files. A Zarr store in the folder is listed as one file."""
    contents = {}
    pending, seen = [""], set()
    while pending:
        prefix = pending.pop()
        # Collections are often put together from links, which may form a loop.
        if (real := Path(folder, prefix).resolve()) in seen:
            continue
        seen.add(real)
        with os.scandir(real) as entries:
            for entry in entries:
                if JUNK.match(entry.name):
                    continue
                if entry.is_file() or (os.access(entry, os.X_OK) and is_zarr(entry.path)):
                    stat = entry.stat()
                    contents[prefix + entry.name] = FileStat(stat.st_size, stat.st_mtime_ns)
                elif entry.is_dir() and os.access(entry, os.R_OK | os.X_OK):
                    pending.append(f"{prefix}{entry.name}/")
    return contents


def exists(path: str) -> bool:
    """Whether there is such a file, on disk or in an archive."""
    file = on_disk(path)
    if file == Path(path):
        return file.is_absolute() and (file.is_file() or (file.is_dir() and is_zarr(file)))
    return file.is_absolute() and path in members(file)


def read_bytes(path: str) -> bytes:
    """The content of a file on disk or in an archive. Raises `KeyError` if the archive lacks it."""
    if (archive := on_disk(path)) == Path(path):
        return archive.read_bytes()
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            return zipped.read({archive / n.lstrip("/"): n for n in zipped.namelist()}[Path(path)])
    with tarfile.open(archive) as tar:
        stream = tar.extractfile({archive / m.name.lstrip("/"): m for m in tar}[Path(path)])
        return stream.read() if stream else b""


def members(archive: Path) -> list[str]:
    """The full paths of the files in an archive, less hidden ones and any that lead out of it.

    A Zarr store is listed as one file, which may be the archive itself.
    """
    return _members(archive, archive.stat().st_mtime_ns)


@functools.lru_cache(maxsize=16)
def _members(archive: Path, _modified: int) -> list[str]:
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                names = [entry.filename for entry in zipped.infolist() if not entry.is_dir()]
        else:
            with tarfile.open(archive) as tar:
                names = [entry.name for entry in tar if entry.isfile()]
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        raise RetrievalError(f"Could not open {archive}: it is damaged or cut short.") from error
    inside = [Path(name.lstrip("/")) for name in names]
    if stores := {file.parent for file in inside if file.name in ZARR_MARKS}:
        inside = [next((p for p in reversed(f.parents) if p in stores), f) for f in inside]
    return sorted({str(archive / p) for p in inside if not any(map(JUNK.match, p.parts))})
