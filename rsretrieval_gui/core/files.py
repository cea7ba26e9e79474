"""Writing a file so that it is either whole or absent."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rsretrieval_gui.core.errors import RetrievalError

DRAFT_PREFIX = ".draft-"
_RETRY_SECONDS = (0.01, 0.04, 0.15, 0.3, 0.5)


@contextmanager
def writing(path: Path, *, parents: bool = False) -> Iterator[Path]:
    """Yield a draft path with the same file name; on success, sync it and move it to `path`."""
    try:
        if parents:
            path.parent.mkdir(parents=True, exist_ok=True)
        with _draft_folder(path.parent) as folder:
            draft = folder / path.name
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            _replace(draft, path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise RetrievalError(f"Could not write {path}: {cause}.") from error


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """A short-lived folder that inherits the permissions of `parent`.

    One from `tempfile` is private to its maker, and on Windows so is a file moved out of it.
    """
    folder = parent / f"{DRAFT_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open, so wait a little."""
    for pause in _RETRY_SECONDS:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)
