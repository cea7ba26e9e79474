"""Copies of a document as it was saved, from which a damaged one is restored."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from rsretrieval_gui.core.files import writing
from rsretrieval_gui.imagery.urls import without_secrets

HISTORY = "history"
KEPT_SAVES, KEPT_DAYS = 5, 10
TIME = "%Y%m%d-%H%M%S"


class Version(NamedTuple):
    number: int
    """Counts the saves, and so orders them even where the clocks of two machines disagree."""
    time: datetime
    path: Path


def versions_of(document: Path) -> list[Version]:
    """Newest first."""
    versions = []
    for path in (document.parent / HISTORY).glob(f"{document.stem}.*.json"):
        with suppress(ValueError):  # A file with any other name is not a version.
            _, number, time = path.stem.split(".")
            versions.append(Version(int(number), datetime.strptime(time, TIME), path))
    return sorted(versions, reverse=True)


def add_version(document: Path, text: bytes) -> None:
    """Keep `text`, the latest saves before it, and the last save of each recent day of work.

    The copy is not synced, which would double the time of a save. It is checked before use, and
    the document itself is safe by now, so a failure here is no failure to save.
    """
    now, earlier = datetime.now(), versions_of(document)
    number = earlier[0].number + 1 if earlier else 1
    path = document.parent / HISTORY / f"{document.stem}.{number}.{now:{TIME}}.json"
    days = {version.time.date(): version for version in reversed(earlier)}
    kept = {*earlier[: KEPT_SAVES - 1], *sorted(days.values())[-KEPT_DAYS:]}
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            file.write(text)
        for version in set(earlier) - kept:
            version.path.unlink()


def keep_damaged(document: Path) -> Path:
    """Copy a damaged document to a free name beside it, less the secrets of any URL in it."""
    number = 1
    while (path := document.with_name(f"{document.name}.damaged-{number}")).exists():
        number += 1
    with writing(path) as draft:
        strings = document.read_bytes().decode("latin-1").split('"')
        draft.write_bytes('"'.join(map(without_secrets, strings)).encode("latin-1"))
    return path
