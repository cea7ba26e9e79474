"""From what the user dropped to scenes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.chip_folders import describe_chips, find_chips
from rsretrieval_gui.imagery.dates import find_date
from rsretrieval_gui.imagery.gdal import files_of, reading
from rsretrieval_gui.imagery.georef import read_georef
from rsretrieval_gui.imagery.paths import (
    ARCHIVE,
    Listing,
    is_url,
    members,
    on_disk,
    relative_to,
    walk,
)
from rsretrieval_gui.imagery.raster import Raster
from rsretrieval_gui.imagery.scene import Bands, Chips, Kind, Scene, Stamp
from rsretrieval_gui.imagery.sources import SIDECAR, Source, group, source_of
from rsretrieval_gui.imagery.stamps import hash_text, stamp_files
from rsretrieval_gui.imagery.survey import choose_part, decide, survey
from rsretrieval_gui.imagery.urls import lasting_part, public_url, trying_access, without_secrets

SAMPLE_SIDE = 512
MAX_ARCHIVED_SCENES = 100
TEXT = (".txt", ".md", ".csv", ".json", ".geojson", ".html", ".pdf", ".yaml", ".yml")


def describe(
    path: str | Path, *, kind: Kind | None = None, rgb_bands: Bands | None = None
) -> Scene:
    """Open one scene: a file, a product's folder, an archive, a URL or a folder of chips."""
    with trying_access(_absolute(path)) as path, _explained(path):
        listing = _listing(path)
        sources = [s for s in _sources(path, listing) if s.path == path or not _is_text(s)]
        if len(sources) > 1 and listing and (chips := find_chips(path, listing, sources, few=True)):
            return describe_chips(path, listing, chips, kind, rgb_bands)
        if not sources:
            raise RetrievalError(f"Could not open {path}: it holds no imagery.")
        if len(sources) > 1:
            names = ", ".join(relative_to(path, source.path) for source in sources[:3])
            raise RetrievalError(
                f"{path} holds {len(sources)} scenes, such as {names}. Name one of them."
            )
        return _describe_source(sources[0]._replace(path=path), kind, rgb_bands)


def describe_sheet(
    folder: str, known: Chips, *, kind: Kind | None = None, rgb_bands: Bands | None = None
) -> Scene:
    """A folder of chips as it is now, with the chips that are `known` in their old slots."""
    with _explained(folder):
        listing = walk(folder)
        sources = [source for source in _sources(folder, listing) if not _is_text(source)]
        files = {*find_chips(folder, listing, sources, few=True), *(listing.keys() & known.files)}
        return describe_chips(folder, listing, sorted(files), kind, rgb_bands, known)


def discover(paths: Iterable[str | Path]) -> tuple[list[Scene], list[str]]:
    """Every scene in these files and folders, and a message for each thing that was skipped."""
    scenes: list[Scene] = []
    skipped: list[str] = []
    seen: set[tuple[str, ...]] = set()

    @contextmanager
    def reporting(path: str) -> Iterator[None]:
        try:
            with _explained(public_url(path)):
                yield
        except RetrievalError as error:
            skipped.append(str(error))

    def visit(path: str) -> None:
        listing = _listing(path)
        sources = _sources(path, listing)
        if is_url(path):
            scenes.append(_describe_source(sources[0], None, None))
            return
        if not sources:
            raise RetrievalError(f"Could not open {path}: it holds no imagery.")
        imagery = [source for source in sources if not _is_text(source)]
        if listing and (chips := find_chips(path, listing, imagery, few=False)):
            if (path,) not in seen:
                seen.add((path,))
                scenes.append(describe_chips(path, listing, chips))
            taken = {_joined(path, name) for name in chips}
            sources = [source for source in imagery if source.layers[0] not in taken]
        elif len(imagery) == 1 and ARCHIVE.search(path):
            sources = [imagery[0]._replace(path=path)]
        for source in sources:
            if source.layers not in seen:
                seen.add(source.layers)
                with reporting(source.path):
                    if listing and ARCHIVE.search(source.path):
                        visit(source.path)
                    else:
                        scenes.append(_describe_source(source, None, None))

    # Selecting all the files of a folder brings its sidecars along. They come last, and quietly.
    dropped = sorted(dict.fromkeys(map(_absolute, paths)), key=lambda p: bool(SIDECAR.search(p)))
    for path in dropped:
        beside = (Path(scene.path).parent == Path(path).parent for scene in scenes)
        quiet = SIDECAR.search(path) and any(beside) and Path(path).exists()
        failures = suppress(RetrievalError, OSError) if quiet else reporting(path)
        with failures, trying_access(path) as public:
            visit(public)
    return scenes, skipped


def _absolute(path: str | Path) -> str:
    # Links are not followed: sidecars and sibling bands lie beside the name that was given.
    return str(path) if is_url(str(path)) else os.path.normpath(Path(path).expanduser().absolute())


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RetrievalError(f"Could not open {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise RetrievalError(f"Could not open {path!r}: its name or tags are not UTF-8.") from error


def _listing(path: str) -> Listing:
    """Empty unless `path` is a folder."""
    return walk(path) if not is_url(path) and Path(path).is_dir() else {}


def _joined(folder: str, name: str) -> str:
    """By text alone: for a large collection, a `Path` for each file would take seconds."""
    return f"{folder.rstrip(os.sep)}{os.sep}{name.replace('/', os.sep)}"


def _is_text(source: Source) -> bool:
    return source.layers[0].lower().endswith(TEXT)


def _sources(path: str, listing: Listing) -> list[Source]:
    """The scenes that `path` may hold. `listing` has its files, if it is a folder."""
    if is_url(path):
        return [Source(path, Path(unquote(urlsplit(path).path)).stem, (path,))]
    file, holder = Path(path), on_disk(path)
    if file.is_dir():
        return group(_joined(path, name) for name in listing)
    if not holder.is_file():
        raise RetrievalError(f"Could not open {without_secrets(path)}: there is no such file.")
    if not ARCHIVE.search(holder.name):
        return [source_of(path, _siblings(file))]
    files = members(holder)
    if path in files:
        return [source_of(path, [name for name in files if Path(name).parent == file.parent])]
    sources = group(name for name in files if Path(name).is_relative_to(file))
    if len(sources) > MAX_ARCHIVED_SCENES:
        raise RetrievalError(
            f"{path} holds {len(sources):,} files. Unpack it, and open the folder as chips."
        )
    return sources


def _siblings(file: Path) -> Iterator[str]:
    """Lists the folder only if asked to, since most files stand alone."""
    yield from map(str, file.parent.iterdir())


def _describe_source(source: Source, kind: Kind | None, chosen: Bands | None) -> Scene:
    path, first = source.path, source.layers[0]
    part, notes = choose_part(first)
    with closing(Raster(source.layers, part)) as raster:
        with reading(first):
            georef, doubts = read_georef(raster.first)
            files = [file for dataset in raster.datasets for file in files_of(dataset)]
        # The black of a photograph is a shadow or the sky.
        collar = georef.kind != "none" or raster.first.driver != "JPEG"
        name = source.name if len(source.layers) > 1 else f"{source.name} {Path(first).stem}"
        found = survey(
            raster, source.name if is_url(path) else name, chosen, SAMPLE_SIDE, collar=collar
        )
    kind, rgb_bands, scaling = decide(found, path, kind, chosen)
    if not found.valid_fraction:
        notes += ("The scene seems to hold no valid pixels.",)
    if is_url(path):
        stamp = Stamp((), hash_text(lasting_part(path) + found.values.tobytes().hex()), "")
    else:
        stamp = stamp_files(path, source.layers, files)
    return Scene(
        name=source.name,
        path=path,
        kind=kind,
        modality=kind,
        width=raster.box.width,
        height=raster.box.height,
        bands=found.band_count,
        dtype=found.dtype,
        rgb_bands=rgb_bands,
        valid_fraction=found.valid_fraction,
        scaling=scaling,
        stamp=stamp,
        missing=found.missing,
        layers=tuple(relative_to(path, layer) for layer in source.layers),
        part=part,
        date=find_date(found.tags, source.name),
        georef=georef,
        notes=tuple(map(without_secrets, notes + doubts)),
    )
