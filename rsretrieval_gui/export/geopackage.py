"""A GeoPackage is a database of layers: writing one layer leaves all else in it as it is."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from rsretrieval_gui.core.errors import ExistsError, RetrievalError
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.export.targets import require_free

SQLITE = b"SQLite format 3\0"
ORIGIN = "rsretrieval search "
"""Starts the description of a layer that holds the results of a search."""


def is_geopackage(path: Path) -> bool:
    """Whether there is one at `path` already."""
    try:
        with path.open("rb") as file:
            return path.suffix.lower() == ".gpkg" and file.read(len(SQLITE)) == SQLITE
    except OSError:
        return False


def claim_layer(path: Path, name: str, overwrite: bool, origin: str = "") -> str:
    """The name under which a layer may be written to a vector file of any format.

    In a GeoPackage, a name that the results of another search have is given a number.
    """
    if not is_geopackage(path):
        require_free(path, overwrite)
        return name
    with _connected(path, path) as database:
        taken = dict.fromkeys(_tables(database), "")
        rows = database.execute("SELECT table_name, description FROM gpkg_contents")
        taken |= {table.lower(): description or "" for table, description in rows}
    for number in count(1):
        free = name if number == 1 else f"{name}_{number}"
        description = taken.get(free.lower())
        if description in (None, ORIGIN + origin) or not description.startswith(ORIGIN):
            break
    if description is not None and not overwrite:
        raise ExistsError(f"The layer '{free}' in {path} already exists.")
    return free


@contextmanager
def updating(path: Path) -> Iterator[Path]:
    """Yield a copy of the GeoPackage, or a path for a new one. On success it replaces `path`."""
    # Not beside `path`, since pyogrio takes a '!' or ';' in a folder's name for part of a URL.
    with TemporaryDirectory() as folder:
        copy = Path(folder, "copy.gpkg")
        if exists := is_geopackage(path):
            _copy(path, copy, path)
        with _keeping_layers(copy, path) if exists else nullcontext():
            yield copy
        if exists and Path(f"{path}-wal").exists():
            # A GIS has it open, and its log would corrupt another file that took this name.
            _copy(copy, path, path)
        else:
            with writing(path) as draft:
                shutil.copyfile(copy, draft)


@contextmanager
def _keeping_layers(copy: Path, path: Path) -> Iterator[None]:
    """pyogrio starts a file afresh if GDAL can't open it."""
    with _connected(copy, path) as database:
        before = _layers(database)
    yield
    with _connected(copy, path) as database:
        if not before <= _layers(database):
            raise RetrievalError(f"Could not write {path}: it is a damaged GeoPackage.")


def _copy(source: Path, target: Path, path: Path) -> None:
    """In one transaction, and with the edits that are still in the log of `source`."""

    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("another program is writing to it")

    with _connected(source, path) as old, _connected(target, path) as new:
        old.backup(new, progress=give_up_if_locked)


def _tables(database: sqlite3.Connection) -> set[str]:
    rows = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    return {name.lower() for (name,) in rows}


def _layers(database: sqlite3.Connection) -> set[str]:
    return {name.lower() for (name,) in database.execute("SELECT table_name FROM gpkg_contents")}


@contextmanager
def _connected(file: Path, path: Path) -> Iterator[sqlite3.Connection]:
    """Errors are put down to `path`, the file that the user named."""
    try:
        with closing(sqlite3.connect(file)) as database:
            yield database
    except sqlite3.Error as error:
        raise RetrievalError(f"Could not add a layer to {path}: {error}.") from error
