"""From what the user dropped to scenes."""

import math
import os
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.dates import find_date
from rsretrieval_gui.imagery.gdal import files_of, reading
from rsretrieval_gui.imagery.georef import read_georef
from rsretrieval_gui.imagery.paths import ARCHIVE, is_url, members, on_disk, relative_to, walk
from rsretrieval_gui.imagery.raster import Raster
from rsretrieval_gui.imagery.scaling import Scaling
from rsretrieval_gui.imagery.scene import Bands, Chips, Kind, Scene, Stamp
from rsretrieval_gui.imagery.sources import SIDECAR, Source, group, is_chip_file, source_of, spread
from rsretrieval_gui.imagery.stamps import hash_text, stamp_chips, stamp_files
from rsretrieval_gui.imagery.survey import Survey, choose_part, decide, survey

SAMPLE_SIDE = 512
MANY_CHIPS = 16
MAX_CHIP_SIDE = 1024
MAX_ARCHIVED_SCENES = 100
SAMPLED_CHIPS = 48
TEXT = (".txt", ".md", ".csv", ".json", ".geojson", ".html", ".pdf", ".yaml", ".yml")


def describe(
    path: str | Path, *, kind: Kind | None = None, rgb_bands: Bands | None = None
) -> Scene:
    """Open one scene: a file, a product's folder, an archive, a URL or a folder of chips."""
    path = _absolute(path)
    with _explained(path):
        sizes = walk(path) if not is_url(path) and Path(path).is_dir() else {}
        sources = [s for s in _sources(path, sizes) if s.path == path or not _is_text(s)]
        if len(sources) > 1 and sizes and (chips := _chip_files(path, sizes, sources, few=True)):
            return _describe_chips(path, sizes, chips, kind, rgb_bands)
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
        sizes = walk(folder)
        sources = [source for source in _sources(folder, sizes) if not _is_text(source)]
        files = {*_chip_files(folder, sizes, sources, few=True), *(sizes.keys() & known.files)}
        return _describe_chips(folder, sizes, sorted(files), kind, rgb_bands, known)


def discover(paths: Iterable[str | Path]) -> tuple[list[Scene], list[str]]:
    """Every scene in these files and folders, and a message for each thing that was skipped."""
    scenes: list[Scene] = []
    skipped: list[str] = []
    seen: set[tuple[str, ...]] = set()

    @contextmanager
    def reporting(path: str) -> Iterator[None]:
        try:
            with _explained(path):
                yield
        except RetrievalError as error:
            skipped.append(str(error))

    def visit(path: str) -> None:
        sizes = walk(path) if not is_url(path) and Path(path).is_dir() else {}
        sources = _sources(path, sizes)
        if not sources:
            raise RetrievalError(f"Could not open {path}: it holds no imagery.")
        imagery = [source for source in sources if not _is_text(source)]
        if sizes and (chips := _chip_files(path, sizes, imagery, few=False)):
            if (path,) not in seen:
                seen.add((path,))
                scenes.append(_describe_chips(path, sizes, chips, None, None))
            taken = {f"{path}{os.sep}{name.replace('/', os.sep)}" for name in chips}
            sources = [source for source in imagery if source.layers[0] not in taken]
        elif len(imagery) == 1 and ARCHIVE.search(path):
            sources = [imagery[0]._replace(path=path)]
        for source in sources:
            if source.layers not in seen:
                seen.add(source.layers)
                with reporting(source.path):
                    if sizes and ARCHIVE.search(source.path):
                        visit(source.path)
                    else:
                        scenes.append(_describe_source(source, None, None))

    # Selecting all the files of a folder brings its sidecars along. They come last, and quietly.
    dropped = sorted(map(_absolute, paths), key=lambda path: bool(SIDECAR.search(path)))
    for path in dropped:
        beside = (Path(scene.path).parent == Path(path).parent for scene in scenes)
        quiet = SIDECAR.search(path) and any(beside) and Path(path).exists()
        with suppress(RetrievalError, OSError) if quiet else reporting(path):
            visit(path)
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


def _is_text(source: Source) -> bool:
    return source.layers[0].lower().endswith(TEXT)


def _sources(path: str, sizes: dict[str, int]) -> list[Source]:
    """The scenes that `path` may hold. `sizes` lists its files, if it is a folder."""
    if is_url(path):
        return [Source(path, Path(unquote(urlsplit(path).path)).stem, (path,))]
    file, holder = Path(path), on_disk(path)
    if file.is_dir():
        return group(f"{path.rstrip(os.sep)}{os.sep}{name.replace('/', os.sep)}" for name in sizes)
    if not holder.is_file():
        raise RetrievalError(f"Could not open {path}: there is no such file.")
    if not ARCHIVE.search(holder.name):
        return [source_of(path, (str(sibling) for sibling in _siblings(file)))]
    files = members(holder)
    if path in files:
        return [source_of(path, [name for name in files if Path(name).parent == file.parent])]
    sources = group(name for name in files if Path(name).is_relative_to(file))
    if len(sources) > MAX_ARCHIVED_SCENES:
        raise RetrievalError(
            f"{path} holds {len(sources):,} files. Unpack it, and open the folder as chips."
        )
    return sources


def _siblings(file: Path) -> Iterator[Path]:
    """Lists the folder only if asked to, since most files stand alone."""
    yield from file.parent.iterdir()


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
        stamp = Stamp((), hash_text(path + found.values.tobytes().hex()), "")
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
        notes=notes + doubts,
    )


def _side(path: Path) -> int | None:
    with suppress(RetrievalError, UnicodeError), closing(Raster([str(path)])) as raster:
        return max(raster.box.width, raster.box.height)
    return None


def _chip_files(folder: str, sizes: dict[str, int], sources: list[Source], few: bool) -> list[str]:
    """The folder's chips, if it is a folder of chips. With `few`, any number will do."""
    start = len(folder.rstrip(os.sep)) + 1
    names = sorted(
        source.path[start:].replace(os.sep, "/")
        for source in sources
        if source.layers == (source.path,) and is_chip_file(source.path)
    )
    classes = {name.rpartition("/")[0] for name in names}
    if len(names) < (2 if few else MANY_CHIPS) or len(names) < 0.8 * len(sources):
        return []
    if not few and len(names) < 2 * len(classes):  # A folder for each image: deliveries.
        return []
    sides = [side for name in spread(names, 9) if (side := _side(Path(folder, name)))]
    labelled = few and len(classes) > 1 and len(names) >= 2 * len(classes)
    if not sides or (statistics.median(sides) > MAX_CHIP_SIDE and not labelled):
        return []
    # A whole scene may lie among the chips that were cut from it.
    limit = max(2 * MAX_CHIP_SIDE, 4 * statistics.median(sides))
    for name in sorted(names, key=sizes.__getitem__, reverse=True):
        if (_side(Path(folder, name)) or 0) <= limit:
            break
        names.remove(name)
    return names


def _describe_chips(
    folder: str,
    sizes: dict[str, int],
    files: Sequence[str],
    kind: Kind | None,
    chosen: Bands | None,
    known: Chips | None = None,
) -> Scene:
    path = Path(folder)
    surveys, sides = [], []
    for file in spread(files, SAMPLED_CHIPS):
        with suppress(RetrievalError, UnicodeError), closing(Raster([str(path / file)])) as raster:
            name = f"{path.name} {Path(files[0]).stem}"
            surveys.append(survey(raster, name, chosen, SAMPLE_SIDE // 8, collar=False))
            sides.append(max(raster.box.width, raster.box.height))
    if not surveys:
        raise RetrievalError(f"Could not open {folder}: its images are unreadable.")
    typical = _pooled(surveys)
    kind, rgb_bands, scaling = decide(typical, folder, kind, chosen)
    # 8-bit chips pass through whatever the scaling, so it is there for the deeper ones.
    if typical.dtype == "uint8":
        deep = [found for found in surveys if found.dtype != "uint8"]
        scaling = decide(_pooled(deep), folder, kind, None)[2] if deep else Scaling()
    size = min(statistics.median_high(sides), MAX_CHIP_SIDE)
    chips = (known or Chips((), size, math.ceil(math.sqrt(len(files))))).holding(files)
    rows = math.ceil(len(chips.files) / chips.columns)
    return Scene(
        name=path.name,
        path=folder,
        kind=kind,
        modality=kind,
        width=chips.columns * chips.size,
        height=rows * chips.size,
        bands=typical.band_count,
        dtype=typical.dtype,
        rgb_bands=rgb_bands,
        valid_fraction=round(typical.valid_fraction * len(files) / (rows * chips.columns), 4),
        scaling=scaling,
        stamp=stamp_chips(folder, sizes, chips),
        layers=(),
        chips=chips,
    )


def _pooled(surveys: list[Survey]) -> Survey:
    """One survey of all the chips that have the commonest bands and type."""
    layouts = [(found.band_count, found.dtype, tuple(found.bands)) for found in surveys]
    commonest = Counter(layouts).most_common(1)[0][0]
    alike = [found for found, layout in zip(surveys, layouts, strict=True) if layout == commonest]
    return alike[0]._replace(
        paletted=False,
        valid_fraction=statistics.fmean(found.valid_fraction for found in surveys),
        values=np.concatenate([found.values for found in alike], axis=1),
        windows=[window for found in alike for window in found.windows],
    )
