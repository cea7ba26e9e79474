"""Which files, in a folder or an archive, belong together as one scene."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import pictures
from rsretrieval_gui.imagery.band_names import (
    POLARISATIONS,
    BandName,
    find_band,
    find_companion,
    find_mask,
    plain_words,
    spectral_order,
)
from rsretrieval_gui.imagery.gdal import files_of, open_dataset, reading
from rsretrieval_gui.imagery.headers import read_header
from rsretrieval_gui.imagery.sensors import MASKS, TABLE, sensors_named, words

T = TypeVar("T")

CHIP_SUFFIXES = (*pictures.SUFFIXES, ".tif", ".tiff", ".jp2")
BAND_SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".nc")
MOSAICS = (".til", ".vrt")
TEXT = (".txt", ".md", ".csv", ".json", ".geojson", ".html", ".pdf", ".yaml", ".yml")
SIDECAR = re.compile(f"(?:{TABLE.any_sensor.sidecars})$", re.IGNORECASE | re.VERBOSE)
HEADERS = [re.compile(name, re.IGNORECASE) for sensor in TABLE.sensors for name in sensor.headers]
"""Best first: a Sentinel-2 product has a manifest too."""
RESOLUTION_FOLDER = re.compile(r"R[126]0m")
PRODUCT_ID_LENGTH = 20
"""Names that share so long a beginning are of one delivery, and not just of one place."""


class Source(NamedTuple):
    """The files to open for one scene."""

    path: str
    """What the scene's other paths are relative to."""
    name: str
    layers: tuple[str, ...]
    """One file, or one for each band, or one for each tile."""
    masks: tuple[str, ...] = ()
    """The provider's mask, if there is one. A mosaic has one for each tile."""
    tiles: tuple[Box, ...] = ()
    """Where the layers lie, if they are the tiles of a mosaic."""
    members: frozenset[str] = frozenset()
    """Other files that stand for the whole scene when they are opened."""
    extras: frozenset[str] = frozenset()
    """Browse pictures and the like, which came with the scene but are no part of it."""

    @property
    def is_text(self) -> bool:
        return self.layers[0].lower().endswith(TEXT)

    @property
    def is_plain_image(self) -> bool:
        """Whether it is one ordinary file, as a chip, a frame or a tile is."""
        return self.layers == (self.path,) and is_chip_file(self.path)


def is_chip_file(name: str) -> bool:
    return name.lower().endswith(CHIP_SUFFIXES)


def is_header(name: str) -> bool:
    """Whether a file of this name is the one to open for a product that fills its folder."""
    return any(pattern.fullmatch(name) for pattern in HEADERS)


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced from the first to the last."""
    if len(items) <= count:
        return list(items)
    return [items[i * (len(items) - 1) // (count - 1)] for i in range(count)]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def single(file: str) -> Source:
    return Source(file, stem_of(file), (file,))


def group(files: Iterable[str]) -> list[Source]:
    """The scenes that these files make up. Sidecars, masks and browse pictures make none."""
    files = sorted(files)
    products = _products(files) + _snap_products(files)
    mosaics = [
        single(file)._replace(members=_parts(file))
        for file in files
        if file.lower().endswith(MOSAICS)
    ]
    taken = {file for s in products + mosaics for file in (*s.layers, *s.members, *s.extras)}
    loose = [file for file in files if file not in taken and not is_sidecar(file)]
    stacks = _stacks(loose)
    taken = {file for stack in stacks for file in (*stack.members, *stack.extras)}
    singles = [single(file) for file in loose if file not in taken]
    return sorted(products + _with_companions(mosaics + stacks + singles))


def stem_of(file: str) -> str:
    """By text alone: for a large collection, a `Path` for each file would take seconds."""
    name = file.rpartition(os.sep)[2]
    return name.rpartition(".")[0] or name


def folder_of(file: str) -> str:
    """The folder of a file. Those of a Sentinel-2 granule's three resolutions count as one."""
    folder = file.rpartition(os.sep)[0]
    above, _, name = folder.rpartition(os.sep)
    return above if RESOLUTION_FOLDER.fullmatch(name) else folder


def name_pattern(name: str) -> str:
    """A name with # for each number and each quarter, which is all that sets tiles apart."""
    return re.sub(r"\d+|(?<![a-z])[ns][ew](?![a-z])", "#", name.lower())


def is_sidecar(file: str) -> bool:
    return bool(SIDECAR.search(file, file.rfind(os.sep, 0, file.rfind(os.sep)) + 1))


def _products(files: list[str]) -> list[Source]:
    """The products that GDAL opens by a header. Each owns every file in the header's folder."""
    headers: dict[Path, list[str]] = {}
    candidates = [Path(file) for file in files if not is_chip_file(file)]
    for pattern in HEADERS:
        matching = [file for file in candidates if pattern.fullmatch(file.name)]
        for file in matching:
            headers.setdefault(file.parent, [str(f) for f in matching if f.parent == file.parent])
    products = []
    for folder, found in headers.items():
        held = frozenset(file for file in files if file.startswith(f"{folder}{os.sep}"))
        # The finest Sentinel-2 mask sorts first.
        masks = _best_mask(file for file in sorted(held) if file.lower().endswith(BAND_SUFFIXES))
        for header in found:
            product = (
                Source(str(folder), folder.stem, (header,)) if not found[1:] else single(header)
            )
            bands = {file for file in held if _is_spectral_band(file)}
            members = frozenset({*bands, *masks, *_tiles_of(header, held)})
            products.append(product._replace(masks=masks, members=members, extras=held - members))
    return products


def _is_spectral_band(file: str) -> bool:
    return bool((found := find_band(stem_of(file))) and found.band not in POLARISATIONS)


def _tiles_of(header: str, files: Iterable[str]) -> list[str]:
    """DIM_x.XML joins IMG_x_R1C1.TIF and its like."""
    prefix = f"img {words(stem_of(header)).removeprefix('dim ')} "
    return [file for file in files if words(stem_of(file)).startswith(prefix)]


def _snap_products(files: list[str]) -> list[Source]:
    """SNAP's x.dim, whose bands are ENVI files in x.data. GDAL opens only those."""
    products = []
    for header in (file for file in files if file.endswith(".dim")):
        data = f"{header.removesuffix('.dim')}.data"
        held = frozenset(file for file in files if file.startswith(data + os.sep))
        images = sorted(f for f in held if f.endswith(".img") and folder_of(f) == data)
        named = {file: found.band for file in images if (found := find_band(stem_of(file)))}
        layers = sorted(named, key=lambda file: spectral_order(named[file])) or images
        if layers:
            members = held | {header}
            products.append(Source(header, stem_of(header), tuple(layers), members=members))
    return products


def _parts(mosaic: str) -> frozenset[str]:
    """The files that a mosaic draws on; none if it is broken, so that they open by themselves."""
    with suppress(RetrievalError), reading(mosaic), closing(open_dataset(mosaic)) as dataset:
        return frozenset(os.path.normpath(file) for file in files_of(dataset)) - {mosaic}
    return frozenset()


def _stacks(files: list[str]) -> list[Source]:
    """The scenes that have a file for each band. Their files are named alike but for the band."""
    alike: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for file in files:
        stem = stem_of(file)
        if file.lower().endswith(BAND_SUFFIXES) and (found := find_band(stem)):
            alike[folder_of(file), found.before, found.after][file] = found.band
    stacks = []
    for (folder, before, after), bands in alike.items():
        if len(bands) > 1 and (layers := _stacked(bands, f"{before} {after}")):
            name = _shared_name(layers) if before or after else Path(folder).stem
            kept = {bands[file] for file in layers}
            members = frozenset(file for file in bands if bands[file] in kept)
            stacks.append(Source(layers[0], name, layers, members=members))
    return stacks


def _stacked(bands: dict[str, str], clues: str) -> tuple[str, ...]:
    """Of files and their bands: the finest file of each band, if they all show the same ground.

    The finest bands come first, since the first sets the scene's grid.
    """
    left_out = {band for s in sensors_named(clues)[:1] for band in (*s.apart, *s.extras)}
    files = [file for file, band in bands.items() if band not in left_out]
    files.sort(key=lambda file: spectral_order(bands[file]))
    headers = {file: header for file in files if (header := read_header(file))}
    # One that is unreadable stays, so that the scene is refused and not shown without it.
    if len(headers) == len(files):
        finest = max((header.width for header in headers.values()), default=0)
        files.sort(key=lambda file: headers[file].width < finest)
        if not all(
            header.shows_same_ground(headers[files[0]])
            and (header.bands == 1 or bands[file] in POLARISATIONS)
            for file, header in headers.items()
        ):
            return ()
    best: dict[str, str] = {}
    for file in files:  # SNAP's real and imaginary parts are two files of one polarisation.
        best.setdefault(plain_words(stem_of(file)), file)
    return tuple(best.values()) if len(best) > 1 else ()


def _shared_name(layers: Sequence[str]) -> str:
    """The words of the first file's name that the names of the others have too."""
    first, *others = (re.findall(r"([\W_]*)([^\W_]*)", stem_of(file)) for file in layers)
    shared = set.intersection(*({word for _, word in name} for name in others))
    kept = (gap + word for gap, word in first if word in shared)
    return re.sub(r"^[\W_]+|_SR$|_[126]0m$", "", "".join(kept))


def _best_mask(files: Iterable[str]) -> tuple[str, ...]:
    ranks = {
        file: [*MASKS].index(found.band) for file in files if (found := find_mask(stem_of(file)))
    }
    return tuple(sorted(ranks, key=ranks.__getitem__)[:1])


def _with_companions(sources: list[Source]) -> list[Source]:
    """Gives masks and extras to the scenes that they are named after. The rest stay scenes."""
    roles = {
        s.path: found for s in sources if not s.layers[1:] and (found := find_companion(s.name))
    }
    if not roles:
        return sources
    by_prefix: dict[tuple[str, str], list[Source]] = defaultdict(list)
    for source in sources:
        name = plain_words(stem_of(source.layers[0])).split()
        for length in () if source.is_text else range(len(name) + 1):
            by_prefix[folder_of(source.path), " ".join(name[:length])].append(source)
    companions: dict[str, list[str]] = defaultdict(list)
    for file, role in roles.items():
        for owner in by_prefix[folder_of(file), role.before]:
            if _accompanies(role, owner, roles.get(owner.path)):
                companions[owner.path].append(file)

    def accompanied(source: Source) -> Source:
        files = frozenset(companions.get(source.path, ()))
        masks = sorted(file for file in files if roles[file].band in MASKS)
        members, extras = source.members.union(masks), files.difference(masks)
        return source._replace(masks=_best_mask(masks), members=members, extras=extras)

    taken = {file for files in companions.values() for file in files}
    return [accompanied(source) for source in sources if source.path not in taken]


def _accompanies(role: BandName, owner: Source, owners_role: BandName | None) -> bool:
    """Whether a file is the mask or an extra of a scene whose name begins as its own does."""
    stem = stem_of(owner.layers[0])
    name, band, clues = plain_words(stem), find_band(stem), words(owner.name, stem)
    exact = role.before == name or bool(band and role.before == band.before)
    if owners_role and owners_role.band in MASKS:
        return False
    if role.band in MASKS:  # What follows the mask's name may be a date.
        return (exact or bool(role.before)) and set(role.after.split()) <= set(clues.split())
    if owners_role and len(owners_role.before) <= len(role.before):
        return False
    sensors = sensors_named(clues) if role.before else TABLE.sensors
    listed = role.band in TABLE.any_sensor.extras or any(role.band in s.extras for s in sensors)
    return listed and (exact or len(role.before) >= PRODUCT_ID_LENGTH)
