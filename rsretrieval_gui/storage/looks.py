"""What closer looks have computed, kept for the next search in one SQLite file of bounded size."""

import sqlite3
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

LIMIT_BYTES = 2 << 30
"""Past this, what was computed longest ago is dropped."""
_SCHEMA = """
    PRAGMA page_size = 32768;
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE looks (
        scene TEXT, name TEXT, written REAL, crc32 INTEGER, data BLOB, PRIMARY KEY (scene, name)
    );
"""
_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB

Key = tuple[str, str]
"""A scene's fingerprint, and a name for something computed from that scene."""


class LookCache:
    """All of it can be computed again, so a damaged file or a full disk costs only time.

    SQLite lets several programs share it, so a project that is open for reading adds to it too.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, keys: Iterable[Key]) -> dict[Key, bytes]:
        """Those that are there, and sound."""
        found = {}
        with self._survived(), self._opened("ro") as file:
            for key in keys:
                query = "SELECT crc32, data FROM looks WHERE scene = ? AND name = ?"
                for checksum, data in file.execute(query, key):
                    if isinstance(data, bytes) and zlib.crc32(data) == checksum:
                        found[key] = data
        return found

    def write(self, entries: Mapping[Key, bytes]) -> None:
        rows = [(*key, time.time(), zlib.crc32(data), data) for key, data in entries.items()]
        with self._survived(), self._opened("rwc") as file:
            file.execute("PRAGMA synchronous = OFF")
            if not file.execute("PRAGMA table_info(looks)").fetchall():
                file.executescript(_SCHEMA)
            file.executemany("INSERT OR REPLACE INTO looks VALUES (?, ?, ?, ?, ?)", rows)
            if self.path.stat().st_size + sum(map(len, entries.values())) > LIMIT_BYTES:
                file.execute(
                    "DELETE FROM looks WHERE rowid IN (SELECT rowid FROM (SELECT rowid,"
                    " sum(length(data)) OVER (ORDER BY written DESC, rowid DESC) AS newer"
                    " FROM looks) WHERE newer > ?)",
                    (0.8 * LIMIT_BYTES,),
                )

    def prune(self, scenes: Collection[str]) -> None:
        """Drop all that is of other scenes than those with these fingerprints."""
        with self._survived(), self._opened("rw") as file:
            held = file.execute("SELECT DISTINCT scene FROM looks").fetchall()
            gone = [row for row in held if row[0] not in scenes]
            file.executemany("DELETE FROM looks WHERE scene = ?", gone)

    @contextmanager
    def _opened(self, mode: str) -> Iterator[sqlite3.Connection]:
        """For one transaction. Nothing stays open, which would hold the folder on Windows."""
        if self.path.is_symlink() or self.path.parent.is_symlink():
            raise OSError("A link could lead out of the project.")
        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode={mode}", uri=True)) as file, file:
            yield file

    @contextmanager
    def _survived(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                with suppress(OSError):
                    self.path.unlink()
