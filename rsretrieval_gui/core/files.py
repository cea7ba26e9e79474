"""Writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rsretrieval_gui.core.errors import RetrievalError

DRAFT_PREFIX = ".draft-"


@contextmanager
def writing(path: Path, *, parents: bool = False) -> Iterator[Path]:
    """Yield a draft path with the same file name; on success, sync it and move it to `path`."""
    try:
        if parents:
            path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise RetrievalError(f"Could not write {path}: {cause}.") from error
