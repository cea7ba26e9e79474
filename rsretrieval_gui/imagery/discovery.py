"""From what the user dropped to scenes."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.chip_folders import (
    MANY_CHIPS,
    chips_by_kind,
    describe_chips,
    find_chips,
    is_labelled,
)
from rsretrieval_gui.imagery.description import describe_source
from rsretrieval_gui.imagery.file_groups import group
from rsretrieval_gui.imagery.likeness import GuessedImage, outvoted, tiles_by_kind
from rsretrieval_gui.imagery.paths import (
    ARCHIVE,
    FolderContents,
    explained,
    is_url,
    joined,
    relative_to,
)
from rsretrieval_gui.imagery.scene import Bands, Choices, Kind, Scene
from rsretrieval_gui.imagery.source_finder import Locator, contents_of
from rsretrieval_gui.imagery.sources import (
    VOLUME,
    Source,
    folder_of,
    grouped,
    is_chip_file,
    is_header,
    is_sidecar,
)
from rsretrieval_gui.imagery.tiles import find_mosaics, may_be_tiles
from rsretrieval_gui.imagery.urls import public_url, trying_access

MAX_ARCHIVED_SCENES = 100


def describe(
    path: str | Path, *, kind: Kind | None = None, rgb_bands: Bands | None = None
) -> Scene:
    """Open one scene: a file, a product's folder, an archive, a URL, or tiles or chips."""
    chosen = Choices(kind, rgb_bands)
    with trying_access(_normalised(path)) as path, explained(path):
        contents = contents_of(path)
        sources = [s for s in Locator().sources(path, contents) if s.path == path or not s.is_text]
        if len(sources) > 1:
            chips = find_chips(path, contents, sources, few=True) if contents else []
            sources = _with_mosaics(path, sources, chips)
            if chips and not any(source.tiles for source in sources):
                return describe_chips(path, contents, chips, chosen).scene
        if contents and len(sources) == 1 and ARCHIVE.search(sources[0].path):
            return describe(sources[0].path, kind=kind, rgb_bands=rgb_bands)
        return describe_source(sole_source(path, sources), chosen).scene


def sole_source(path: str, sources: list[Source]) -> Source:
    """The one scene that `path` was expected to hold."""
    if not sources:
        raise RetrievalError(f"Could not open {path}: it holds no imagery.")
    if len(sources) > 1:
        _refuse_crowded_archive(path, sources)
        names = ", ".join(relative_to(path, source.layers[0]) for source in sources[:3])
        raise RetrievalError(
            f"{path} holds {len(sources)} scenes, such as {names}. Name one of them."
        )
    return sources[0]._replace(path=path)


def discover(paths: Iterable[str | Path]) -> tuple[list[Scene], list[str]]:
    """Every scene in these files and folders, and a message for each thing that was skipped."""
    dropped = sorted(dict.fromkeys(map(_normalised, paths)), key=is_sidecar)
    search = _Search([path for path in dropped if not is_url(path) and Path(path).is_file()])
    for path in dropped:
        with search.reporting(path), trying_access(path) as public:
            if not search.came_along(public):
                search.visit(public)
    search.settle_kinds()
    return list(search.scenes.values()), search.skipped


class _Search:
    """What one call of `discover` has found so far. No file gives a scene twice."""

    def __init__(self, named: list[str]) -> None:
        self.scenes: dict[object, Scene] = {}
        self.skipped: list[str] = []
        self._locator = Locator()
        self._frames: list[GuessedImage] = []
        self._seen: set[str] = set()
        self._mosaics: dict[str, Source] = {}
        if len(named) > 1:
            self._seen = {file for s in group(named) for file in s.extras.difference(s.layers)}
            images = [file for file in named if is_chip_file(file) and file not in self._seen]
            sources = map(self._locator.source_of, images)
            mosaics = find_mosaics(sources, tiles_by_kind, named=True)
            self._mosaics = {file: mosaic for mosaic in mosaics for file in mosaic.layers}

    @contextmanager
    def reporting(self, path: str) -> Iterator[None]:
        try:
            with explained(public_url(path)):
                yield
        except RetrievalError as error:
            self.skipped.append(str(error))

    def came_along(self, path: str) -> bool:
        """Whether `path` is a sidecar that stands for no scene, and was selected with imagery."""
        if not (self.scenes and is_sidecar(path) and Path(path).is_file()):
            return False
        return not is_header(Path(path).name) and self._locator.source_of(path).layers == (path,)

    def visit(self, path: str) -> None:
        if path in self._seen:
            return
        contents = contents_of(path)
        if not (sources := self._locator.sources(path, contents)):
            raise RetrievalError(f"Could not open {path}: it holds no imagery.")
        if is_url(path):  # Not left to `_add`, since a failure must reach `trying_access`.
            self.scenes[path] = describe_source(sources[0], Choices()).scene
            return
        if len(sources) > 1:
            sources = self._arrange(path, contents, sources)
        imagery = [source for source in sources if not source.is_text]
        if len(imagery) == 1 and ARCHIVE.search(path):
            sources = [imagery[0]._replace(path=path)]
        for source in _named_apart(path, sources):
            with self.reporting(source.path):
                if contents and ARCHIVE.search(source.layers[0]):
                    self.visit(source.path)
                else:
                    self._add(self._mosaics.get(source.layers[0], source))

    def settle_kinds(self) -> None:
        for source, kind in outvoted(self._frames):
            with self.reporting(source.path):
                self.scenes[source.layers] = describe_source(source, Choices(kind)).scene

    def _arrange(self, path: str, contents: FolderContents, sources: list[Source]) -> list[Source]:
        """Joins the tiles among `sources` and adds their chips as sheets. Returns the rest."""
        imagery = [source for source in sources if not source.is_text]
        chips = find_chips(path, contents, imagery, few=False) if contents else []
        sources = _with_mosaics(path, sources, chips)
        if not chips or any(source.tiles for source in sources):
            _refuse_crowded_archive(path, sources)
            return sources
        for kind, files in (sheets := chips_by_kind(path, chips)).items():
            sheet = describe_chips(path, contents, files, Choices(kind)).scene
            name = f"{sheet.name} {kind}" if len(sheets) > 1 else sheet.name
            self.scenes[path, kind] = replace(sheet, name=name)
        taken = {joined(path, name) for name in chips}
        return [source for source in imagery if source.layers[0] not in taken]

    def _add(self, source: Source) -> None:
        if self._seen.issuperset(source.layers):
            return
        self._seen.update(source.layers)
        description = describe_source(source, Choices())
        self.scenes[source.layers] = description.scene
        if frame := GuessedImage.of(source, description):
            self._frames.append(frame)


def _with_mosaics(folder: str, sources: list[Source], chips: list[str]) -> list[Source]:
    """`sources` with adjacent tiles joined. Chips that are scattered or in classes stay apart."""
    images = [source for source in sources if source.is_plain_image]
    labelled = is_labelled(folder, chips or [relative_to(folder, image.path) for image in images])
    if chips and (labelled or not may_be_tiles(images)):
        return sources
    parts = grouped(images, lambda image: folder_of(image.path)) if labelled else [images]
    mosaics = [m for part in parts for m in find_mosaics(part, tiles_by_kind, named=False)]
    tiled = {file for mosaic in mosaics for file in mosaic.layers}
    strays = sum(joined(folder, name) not in tiled for name in chips)
    few = max(2, math.sqrt(len(chips)))
    if chips and (len(mosaics) > few or strays > min(len(chips) / 2, max(few, MANY_CHIPS))):
        return sources
    rest = [source for source in sources if source.layers[0] not in tiled]
    if len(mosaics) == 1 and all(source.is_text for source in rest):
        mosaics = [mosaics[0]._replace(name=Path(folder).stem)]
    return sorted(mosaics + rest, key=lambda source: source.layers)


def _named_apart(folder: str, sources: list[Source]) -> list[Source]:
    """Scenes of one name in different subfolders get those subfolders' names before their own."""
    counts = Counter(source.name for source in sources)

    def qualified(source: Source) -> Source:
        subfolders = Path(source.layers[0]).parent.relative_to(folder).parts
        return source._replace(name="_".join(dict.fromkeys([*subfolders, source.name])))

    return [qualified(source) if counts[source.name] > 1 else source for source in sources]


def _refuse_crowded_archive(path: str, sources: list[Source]) -> None:
    if len(sources) > MAX_ARCHIVED_SCENES and not Path(path).is_dir():
        raise RetrievalError(
            f"{path} holds {len(sources):,} files. Unpack it, and open the folder as chips."
        )


def _normalised(path: str | Path) -> str:
    """A URL or an absolute path. The file that lists a folder's products means that folder."""
    if is_url(str(path)):
        return str(path)
    file = Path(path).expanduser().absolute()
    # Links are not followed: sidecars and sibling bands lie beside the name that was given.
    return os.path.normpath(file.parent if VOLUME.fullmatch(file.name) and file.is_file() else file)
