"""The files of one scene, and what the name of a file says of it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import pictures
from rsretrieval_gui.imagery.sensors import TABLE

T = TypeVar("T")

CHIP_SUFFIXES = (*pictures.SUFFIXES, ".tif", ".tiff", ".jp2")
BAND_SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".nc")
TEXT = tuple(".txt .md .log .csv .json .geojson .kml .kmz .html .pdf .yaml .yml".split())  # noqa: SIM905
SIDECAR = re.compile(f"(?:{TABLE.any_sensor.sidecars})$", re.IGNORECASE | re.VERBOSE)
HEADERS = [re.compile(name, re.IGNORECASE) for sensor in TABLE.sensors for name in sensor.headers]
"""Best first: a Sentinel-2 product has a manifest too."""
VOLUME = re.compile(TABLE.any_sensor.volumes, re.IGNORECASE)
RESOLUTION_FOLDER = re.compile(r"R[126]0m")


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
