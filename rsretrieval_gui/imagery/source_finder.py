"""From a path that the user gave to the sources that it stands for."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.band_names import find_mask, may_name_part
from rsretrieval_gui.imagery.file_groups import group
from rsretrieval_gui.imagery.paths import (
    ARCHIVE,
    FolderContents,
    exists,
    is_url,
    is_zarr,
    joined,
    members,
    on_disk,
    walk,
)
from rsretrieval_gui.imagery.sources import (
    BAND_SUFFIXES,
    Source,
    folder_of,
    is_header,
    is_sidecar,
    single,
    stem_of,
)
from rsretrieval_gui.imagery.urls import without_secrets

TILE_OF_PRODUCT = re.compile(r"R\d+C\d+")


def contents_of(path: str) -> FolderContents:
    """Empty unless `path` is an ordinary folder."""
    return walk(path) if not is_url(path) and Path(path).is_dir() and not is_zarr(path) else {}


class Locator:
    """Remembers the folders that it has looked through, since files are often named in hundreds."""

    def __init__(self) -> None:
        self._listed: dict[tuple[str, bool], list[str]] = {}
        self._masks: dict[str, list[str]] = {}
        self._owners: dict[tuple[str, bool], dict[str, Source]] = {}

    def sources(self, path: str, contents: FolderContents) -> list[Source]:
        """The scenes that `path` may hold. `contents` has its files, if it is a folder."""
        if is_url(path):
            return [Source(path, Path(unquote(urlsplit(path).path)).stem, (path,))]
        file, holder = Path(path), on_disk(path)
        if file.suffix == ".data" and exists(header := str(file.with_suffix(".dim"))):
            return [self.source_of(header)]
        if file.is_dir():
            return [single(path)] if is_zarr(path) else group(joined(path, n) for n in contents)
        if not holder.is_file():
            raise RetrievalError(f"Could not open {without_secrets(path)}: there is no such file.")
        if not ARCHIVE.search(holder.name) or path in members(holder):
            return [self.source_of(path)]
        return group(name for name in members(holder) if Path(name).is_relative_to(file))

    def source_of(self, file: str) -> Source:
        """The scene that one file means: a header, a band, a tile or a mask stands for it all."""
        path = Path(file)
        if is_header(path.name):
            products = group(self._files(str(path.parent), deep=True))
            own = [source for source in products if file in source.layers]
            found = own or [source for source in products if file in source.extras]
        elif is_sidecar(file):
            found = self._described_by(file)
        elif file.lower().endswith((*BAND_SUFFIXES, ".dim", ".ntf")):
            found = [owner] if (owner := self._owner(file)) else []
        else:
            found = []
        return found[0]._replace(path=file) if found else single(file)

    def _owner(self, file: str) -> Source | None:
        """Groups only those neighbours that can matter, since a folder may hold a great many."""
        path = Path(file)
        if path.suffix == ".dim" or path.parent.suffix == ".data":
            header = path if path.suffix == ".dim" else path.parent.with_suffix(".dim")
            if exists(str(header)):
                data = self._files(str(header.with_suffix(".data")), deep=True)
                return _by_file(group([str(header), *data])).get(file)
        if granules := [folder for folder in path.parents if folder.name == "GRANULE"]:
            key = str(granules[0].parent), True
        elif folder_of(file) != str(path.parent):
            key = folder_of(file), True
        elif may_name_part(path.stem) or TILE_OF_PRODUCT.search(path.name):
            key = str(path.parent), False
        else:
            return _by_file(group([file, *self._masks_in(str(path.parent))])).get(file)
        if key not in self._owners:  # A VRT that lies beside a file is not what the user named.
            files = (name for name in self._files(*key) if not name.lower().endswith(".vrt"))
            self._owners[key] = _by_file(group(files))
        return self._owners[key].get(file)

    def _described_by(self, sidecar: str) -> list[Source]:
        prefix = str(Path(sidecar).with_suffix("")).removesuffix(".aux")
        product = prefix.rpartition("_")[0]  # Landsat's x_MTL.txt goes with x_B1.TIF and the rest.
        siblings = self._files(str(Path(sidecar).parent))
        stacks = group(name for name in siblings if product and name.startswith(product))
        alike = [
            name
            for name in siblings
            if prefix in (name, name.rpartition(".")[0]) or name.startswith(prefix + "_R")
        ]
        # An ENVI data file may have any suffix or none, so only plain text is ruled out.
        named = [self.source_of(s.path) for s in group(alike) if not s.is_text]
        return named or [s for s in stacks if s.layers[1:] and s.name == Path(product).name]

    def _masks_in(self, folder: str) -> list[str]:
        if folder not in self._masks:
            stems = {file: stem_of(file) for file in self._files(folder)}
            self._masks[folder] = [f for f, s in stems.items() if may_name_part(s) and find_mask(s)]
        return self._masks[folder]

    def _files(self, folder: str, deep: bool = False) -> list[str]:
        """The files in a folder on disk or in an archive. With `deep`, those in subfolders too."""
        if (folder, deep) not in self._listed:
            if (holder := on_disk(folder + os.sep)).is_file():
                held = [name for name in members(holder) if name.startswith(folder + os.sep)]
                files = held if deep else [n for n in held if str(Path(n).parent) == folder]
            elif not os.access(folder, os.R_OK):
                files = []
            else:
                names = walk(folder) if deep else os.listdir(folder)  # noqa: PTH208
                files = [joined(folder, name) for name in names if not name.startswith(".")]
            self._listed[folder, deep] = files
        return self._listed[folder, deep]


def _by_file(sources: list[Source]) -> dict[str, Source]:
    """Of scenes that share a mask, the first is the one that the mask stands for."""
    return {file: s for s in reversed(sources) for file in (*s.layers, *s.members)}
