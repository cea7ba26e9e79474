"""Which files, in a folder or an archive, belong together as one scene."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.band_names import (
    POLARISATIONS,
    find_band,
    image_bands,
    plain_words,
    spectral_order,
)
from rsretrieval_gui.imagery.companions import best_mask, with_companions
from rsretrieval_gui.imagery.gdal import files_of, open_dataset, reading
from rsretrieval_gui.imagery.headers import read_header
from rsretrieval_gui.imagery.sensors import sensors_named, words
from rsretrieval_gui.imagery.sources import (
    BAND_SUFFIXES,
    HEADERS,
    Source,
    folder_of,
    is_chip_file,
    is_sidecar,
    single,
    stem_of,
)

MOSAICS = (".til", ".vrt")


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
    return sorted(products + with_companions(mosaics + stacks + singles))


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
        masks = best_mask(file for file in sorted(held) if file.lower().endswith(BAND_SUFFIXES))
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
        if layers := image_bands({file: stem_of(file) for file in images}) or images:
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
