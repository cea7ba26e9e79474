"""Where an export may be written."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rsretrieval_gui.core.errors import ExistsError, RetrievalError
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.paths import is_url, on_disk, resolve
from rsretrieval_gui.imagery.sources import is_chip_file

NAME_BYTES = 120


def require_free(path: Path, overwrite: bool) -> None:
    if os.path.isdir(path):  # noqa: PTH112 - unlike pathlib, it never raises
        raise RetrievalError(f"Could not write {path}: it is a folder.")
    if os.path.lexists(path) and not overwrite:
        raise ExistsError(f"{path} already exists.")


def spare_sources(paths: Sequence[Path], scenes: Iterable[Scene]) -> None:
    """Refuse to replace a scene's file, by whatever name, or to add to a folder of chips."""
    files: dict[object, str] = {}
    folders: dict[object, str] = {}
    for scene in scenes:
        if scene.chips:
            folders[_identity(Path(scene.path))] = scene.name
        elif not is_url(scene.path):
            for file in (*scene.layers, *scene.stamp.files):
                files[_identity(on_disk(resolve(scene.path, file)))] = scene.name
    for path in paths:
        parents = Path(os.path.realpath(path)).parents if is_chip_file(path.name) else ()
        owners = [files.get(_identity(path)), *(folders.get(_identity(p)) for p in parents)]
        for name in filter(None, owners):
            raise RetrievalError(
                f"Could not write {path}: that would change the scene {name}. Choose another place."
            )


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return path.absolute()
    return status.st_dev, status.st_ino


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """Each name as part of a file name on any system, distinct even where case is ignored."""
    safe: dict[str, str] = {}
    taken = set()
    for name in dict.fromkeys(names):
        stem = re.sub(r"[^\w-]+", "_", name).encode()[:NAME_BYTES].decode(errors="ignore")
        safe[name], copy = stem, 1
        while safe[name].casefold() in taken:
            copy += 1
            safe[name] = f"{stem}_{copy}"
        taken.add(safe[name].casefold())
    return safe
