"""The record of an opened scene: all that a reader needs, and nothing that can run."""

import hashlib
from collections.abc import Collection
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box, Point
from rsretrieval_gui.imagery.georef import Georef, georef_of
from rsretrieval_gui.imagery.missing import Missing
from rsretrieval_gui.imagery.paths import resolve
from rsretrieval_gui.imagery.scaling import Scaling

Kind = Literal["optical", "sar", "other"]
Bands = tuple[int, int, int]
Positive = Annotated[int, Meta(gt=0)]

READING = 1
"""Raised whenever a guess is mended, so that projects describe their older scenes again."""


class Chips(Struct, frozen=True, omit_defaults=True):
    """A folder of small images laid out as a contact sheet, row by row."""

    files: tuple[str, ...]
    """The relative POSIX path of each slot's chip."""
    size: Positive
    """The side of a square slot. Each chip is resized to fill its slot."""
    columns: Positive
    holes: frozenset[int] = frozenset()
    """The slots whose files have been deleted. A file that comes back gets its slot again."""

    @property
    def count(self) -> int:
        return len(self.files) - len(self.holes)

    def holding(self, files: Collection[str]) -> Self:
        """The sheet of `files` on which no chip has moved, so that marks stay on their chips."""
        present = set(files)
        holes = frozenset(slot for slot, file in enumerate(self.files) if file not in present)
        return replace(self, files=(*self.files, *sorted(present - set(self.files))), holes=holes)

    def box(self, index: int) -> Box:
        row, col = divmod(index, self.columns)
        return Box(col * self.size, row * self.size, self.size, self.size)

    def at(self, col: float, row: float) -> int | None:
        """The chip under a point of the sheet."""
        across, down = int(col // self.size), int(row // self.size)
        index = down * self.columns + across
        inside = 0 <= across < self.columns and 0 <= index < len(self.files)
        return index if inside and index not in self.holes else None


class SourceFingerprint(Struct, frozen=True, omit_defaults=True):
    """What the source's files were like when the scene was described."""

    files: tuple[str, ...]
    """Relative to the scene's path; none for a URL or a folder of chips."""
    content: str
    """A hash of their sizes and bytes, which a copy keeps."""
    times: str
    """A hash of their sizes and times. While it holds, their bytes need no reading."""
    sidecars: str = ""
    """A hash of the files beside them that may say where the scene lies."""
    sampled: tuple[tuple[str, int], ...] = ()
    """For each file too large to hash whole: a hash of its path and inode, and its mtime in ns.
    A folder of chips counts as one such file, with a hash of its chips' mtimes."""
    edition: str = ""
    """Tells apart states of the scene that share `content` but can't share an index."""


class Choices(Struct, frozen=True, omit_defaults=True):
    """What was not left to a guess from the scene's own files. Describing it again keeps these."""

    kind: Kind | None = None
    """As the analyst set it, or as the like frames that were added with the scene settled it."""
    rgb_bands: Bands | None = None
    date: str | None = None


class Scene(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One raster, one mosaic of tiles, or one sheet of chips. Replacing `path` relocates it."""

    name: str
    path: str
    """The absolute path or URL that was opened. It may lead into an archive."""
    kind: Kind
    modality: str
    width: Positive
    height: Positive
    bands: Positive
    dtype: str
    rgb_bands: Bands
    """The bands, from 1, that are read as red, green and blue."""
    valid_fraction: float
    scaling: Scaling
    stamp: SourceFingerprint
    missing: Missing = Missing()
    layers: tuple[str, ...] = (".",)
    """The file to open, or one file per band or per tile, relative to `path`."""
    part: int | tuple[int, ...] | None = None
    """Which of a container's subdatasets is the image, or which are its bands."""
    masks: tuple[str, ...] = ()
    """The file of the provider's mask, or one per tile, relative to `path`."""
    tiles: tuple[Box, ...] = ()
    """Where each layer lies, if the scene is a mosaic."""
    date: str | None = None
    georef: Georef = Georef()
    notes: tuple[str, ...] = ()
    chips: Chips | None = None
    chosen: Choices = Choices()
    reading: int = 0
    """The version of the rules by which it was described. See `READING`."""

    @property
    def files(self) -> tuple[str, ...]:
        """The full paths of the layers."""
        return tuple(resolve(self.path, layer) for layer in self.layers)

    @property
    def mask_files(self) -> tuple[str, ...]:
        return tuple(resolve(self.path, mask) for mask in self.masks)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def fingerprint(self) -> str:
        """Changes when, and only when, the pixels that a reader returns or their size may."""
        source = self.stamp.content + self.stamp.edition, self.part, self.width, self.height
        recipe = msgspec.json.encode((source, self.rgb_bands, self.scaling, self.missing))
        if self.tiles:
            recipe += msgspec.json.encode(self.tiles)
        return hashlib.sha256(recipe).hexdigest()[:16]

    @property
    def center_lonlat(self) -> tuple[float, float] | None:
        """The position of the middle of the middle pixel. A sheet of chips has none."""
        if self.chips:
            return None
        return self.lonlat((self.width // 2 + 0.5, self.height // 2 + 0.5))

    def lonlat(self, point: Point) -> tuple[float, float] | None:
        """The position of (col, row), if known. On a sheet of chips this opens the chip."""
        georef = self.georef
        if self.chips and (index := self.chips.at(*point)) is not None:
            georef, slot = self.chip_georef(index), self.chips.box(index)
            point = (
                (point[0] - slot.col) / slot.width * 2 * georef.centre[0],
                (point[1] - slot.row) / slot.height * 2 * georef.centre[1],
            )
        return _positions(georef, [point])[0]

    def lonlats(self, points: Floats) -> list[tuple[float, float] | None]:
        """As `lonlat`, for (n, 2) points at once."""
        every = [(col, row) for col, row in points.tolist()]
        return list(map(self.lonlat, every)) if self.chips else _positions(self.georef, every)

    def chip_path(self, index: int) -> str:
        if not self.chips:
            raise RetrievalError(f"{self.name} is not a folder of chips.")
        return resolve(self.path, self.chips.files[index])

    def chip_georef(self, index: int) -> Georef:
        """A chip's georeferencing, in that file's own pixels; none if it can't be read."""
        path = self.chip_path(index)
        try:
            return georef_of(path)
        except RetrievalError:
            return Georef()


def _positions(georef: Georef, points: list[Point]) -> list[tuple[float, float] | None]:
    if not georef.located:
        return [None] * len(points)
    return [
        (lon, lat) if abs(lat) <= 90 else None for lon, lat in georef.to_lonlat(points).tolist()
    ]
