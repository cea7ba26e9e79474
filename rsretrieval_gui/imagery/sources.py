"""Which files, in a folder or an archive, belong together as one scene."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery import pictures
from rsretrieval_gui.imagery.gdal import files_of, open_dataset, reading

T = TypeVar("T")

CHIP_SUFFIXES = (*pictures.SUFFIXES, ".tif", ".tiff", ".jp2")
# The file that GDAL opens for a product that fills a folder, best first.
PRODUCTS = (
    re.compile(r"MTD_MSIL\w+\.xml|S2._\w+_MTD_SAFL\w+\.xml", re.I),
    re.compile(r"manifest\.safe|product\.xml|DIM_.+\.xml|METADATA\.DIM|T[SD]X1_SAR.+\.xml", re.I),
)
MOSAICS = (".til", ".vrt")
SIDECAR = re.compile(
    r"(\.(xml|ovr|msk|aux|rrd|prj|wld|(tf|jg|pg|j2|gf|bp|tiff?|png|jpg)w|hdr|imd|rpb|rpc|att|eph|geo"
    r"|ste|man|md5|sta|stx|shx|dbf|cpg|qix|qml|properties)"
    r"|_(mtl|ang|rpc|readme|stac)\.(txt|json)|-(browse|layout)\.jpg|_layout\.jpg"
    r"|_thumb_\w+\.jpeg|_(pixel|order|product|strip|tile)_shape\.shp)$",
    re.I,
)
LANDSAT = r"L[COTE]0?\d\w{16,}?"
# A file that is one band of a scene: the scene's name, then the band's.
BAND_FILES = (
    re.compile(rf"({LANDSAT})(?:_SR)?_(B[1-7])\.tiff?", re.I),
    re.compile(r"((?:S2|T\d\d[A-Z]{3}_|HLS).*)[_.](B0[2348])(?:_10m)?\.(?:tiff?|jp2)", re.I),
    re.compile(r"(.+)[_-]([HV][HV])\.tiff?", re.I),
)
LANDSAT_EXTRA = re.compile(rf"({LANDSAT})_(?!B8\.)(?:B|QA|S[RT]_|[SV][AZ]A|MTL)", re.I)


class Source(NamedTuple):
    """The files to open for one scene."""

    path: str
    """Opening this leads to the same source again."""
    name: str
    layers: tuple[str, ...]
    """One file, or one for each band."""


def is_chip_file(name: str) -> bool:
    return name.lower().endswith(CHIP_SUFFIXES)


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced from the first to the last."""
    if len(items) <= count:
        return list(items)
    return [items[i * (len(items) - 1) // (count - 1)] for i in range(count)]


def group(files: Iterable[str]) -> list[Source]:
    """The scenes that these files may make up. Sidecars and the parts of a product make none."""
    names = {file: file.rpartition(os.sep)[2] for file in sorted(files)}
    products: dict[str, Source] = {}
    others = [file for file, name in names.items() if not is_chip_file(name)]
    for pattern in PRODUCTS:
        for file in others:
            if pattern.fullmatch(names[file]):
                folder = Path(file).parent
                products.setdefault(f"{folder}{os.sep}", Source(str(folder), folder.stem, (file,)))
    inside = tuple(products)
    parts = {part for file in others if file.lower().endswith(MOSAICS) for part in _parts(file)}

    bands: dict[tuple[str, str], list[str]] = defaultdict(list)
    singles = []
    for file, name in names.items():
        if file.startswith(inside) or file in parts or SIDECAR.search(name):
            continue
        if scene := _scene_of_band(name):
            bands[file.removesuffix(name), scene].append(file)
        else:
            singles.append(file)
    sources = list(products.values())
    for (_, scene), layers in bands.items():
        name = scene if len(layers) > 1 else Path(layers[0]).stem
        sources.append(Source(layers[0], name, tuple(layers)))
    stacked = {scene for _, scene in bands}
    for file in singles:
        if not (extra := LANDSAT_EXTRA.match(names[file])) or extra[1] not in stacked:
            sources.append(Source(file, names[file].rpartition(".")[0] or names[file], (file,)))
    return sorted(sources)


def source_of(file: str, siblings: Iterable[str]) -> Source:
    """The scene that is meant by one file: a header, a band or a tile stands for all of it."""
    path = Path(file)
    own = Source(file, path.stem, (file,))
    if any(pattern.fullmatch(path.name) for pattern in PRODUCTS):
        return own._replace(name=path.parent.stem)
    landsat = LANDSAT_EXTRA.match(path.name)
    header = SIDECAR.search(path.name)
    if scene := _scene_of_band(path.name) or (header and landsat and landsat[1]):
        layers = tuple(sorted(s for s in siblings if _scene_of_band(Path(s).name) == scene))
        return Source(file, scene, layers) if len(layers) > 1 else own
    if header:
        prefix = str(path.with_suffix("")).removesuffix(".aux")
        alike = [
            s
            for s in siblings
            if prefix in (s, s.rpartition(".")[0]) or s.startswith(prefix + "_R")
        ]
        # An ENVI data file may have any suffix or none, so only plain text is ruled out.
        data = [s for s in group(alike) if not s.path.lower().endswith((".txt", ".json"))]
        return data[0]._replace(path=file) if data else own
    if re.search(r"R\d+C\d+", path.name):
        for mosaic in siblings:
            if mosaic.lower().endswith(".til") and file in _parts(mosaic):
                return Source(file, Path(mosaic).stem, (mosaic,))
    return own


def _scene_of_band(name: str) -> str | None:
    return next((match[1] for form in BAND_FILES if (match := form.fullmatch(name))), None)


def _parts(mosaic: str) -> set[str]:
    """The files that a mosaic draws on; none if it is broken, so that they open by themselves."""
    with suppress(RetrievalError), reading(mosaic), closing(open_dataset(mosaic)) as dataset:
        return {os.path.normpath(file) for file in files_of(dataset)} - {mosaic}
    return set()
