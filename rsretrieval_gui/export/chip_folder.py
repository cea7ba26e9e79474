"""The folder of an export of chips, which may hold an earlier export and the user's own files."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import DRAFT_PREFIX
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.export.targets import safe_names
from rsretrieval_gui.imagery.gdal import open_dataset, reading


def exported_chips(folder: Path) -> list[Path]:
    """The chips that an export wrote there: those whose tags agree with their names."""
    return list(filter(_is_exported, sorted(folder.glob("[0-9][0-9][0-9]*_*.tif"))))


@contextmanager
def replacing(folder: Path, old: Iterable[Path]) -> Iterator[Path]:
    """Yield a folder to write chips in. Only once all are written do they replace `old`."""
    drafts = folder / f"{DRAFT_PREFIX}{uuid4().hex[:8]}"
    try:
        drafts.mkdir(parents=True)
        yield drafts
        for path in old:
            path.unlink(missing_ok=True)
        for draft in list(drafts.iterdir()):
            draft.replace(folder / draft.name)
    except OSError as error:
        raise RetrievalError(f"Could not write chips into {folder}: {error.strerror}.") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _is_exported(file: Path) -> bool:
    path = str(file.absolute())
    with suppress(RetrievalError), reading(path), closing(open_dataset(path)) as dataset:
        if {"ID", "SCORE"} <= (tags := dataset.tags()).keys() and not file.is_symlink():
            scene = Tile.from_id(tags["ID"]).scene
            name = re.escape(safe_names([scene])[scene])
            return bool(re.fullmatch(rf"\d+_{name}(_\d+)?", file.stem))
    return False
