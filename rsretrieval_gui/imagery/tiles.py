"""Finding the files that are adjacent tiles of one image, and where each lies in it."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.band_names import POLARISATIONS, find_mask
from rsretrieval_gui.imagery.dates import find_date
from rsretrieval_gui.imagery.gdal import metadata_of, open_dataset, reading
from rsretrieval_gui.imagery.georef import crs_of
from rsretrieval_gui.imagery.headers import Header
from rsretrieval_gui.imagery.mosaic import extent
from rsretrieval_gui.imagery.sensors import named_kind, words
from rsretrieval_gui.imagery.sources import (
    Source,
    folder_of,
    grouped,
    name_pattern,
    single,
    spread,
    stem_of,
)

TIMESTAMP = re.compile(r"(?<!\d)(?:19|20)\d{6}[T_-]?\d{6}(?!\d)", re.IGNORECASE)
MANY_NAMED = 4
"""Fewer files than this that the user names are whole scenes, unless their names say otherwise."""
LARGE_SIDE = 2048
SAMPLED_TILES = 32
PIXEL_TOLERANCE = 2e-5
"""Pixels whose sizes differ by this share drift apart by one in 50,000."""


class GridFile(NamedTuple):
    """A file on a map grid, which may turn out to have neighbours."""

    source: Source
    header: Header
    family: Hashable
    """Equal for the tiles of one image: its map, bands, kind and time."""

    def fits(self, other: "GridFile") -> bool:
        """Whether they are of one family and have the same pixels, but for rounded corners."""
        own, others = (np.take(tile.header.grid, (0, 1, 3, 4)) for tile in (self, other))
        alike = np.abs(own - others).max() <= PIXEL_TOLERANCE * np.abs(own).max()
        return self.family == other.family and bool(alike)

    def box_beside(self, anchor: "GridFile", box: Box) -> Box:
        """Its place, to the nearest pixel, in a mosaic in which `anchor` fills `box`."""
        col, row = ~anchor.header.grid @ (self.header.grid @ (0, 0))
        width, height = self.header.width, self.header.height
        return Box(box.col + round(col), box.row + round(row), width, height)


def read_tile(source: Source) -> GridFile | None:
    """None for a file that has no map grid, or does not open."""
    path = source.layers[0]
    with suppress(RetrievalError, UnicodeError), reading(path), closing(open_dataset(path)) as data:
        header = Header.of(data)
        if header.grid:
            name, crs = source.name, crs_of(data)
            time = find_date(metadata_of(data), name), tuple(TIMESTAMP.findall(name))
            kind = named_kind(words(Path(path).parent.name, name))
            polarisations = tuple(word for word in words(name).split() if word in POLARISATIONS)
            masks = tuple(found.band for m in source.masks if (found := find_mask(stem_of(m))))
            content = header.layout, kind, polarisations, masks
            return GridFile(source, header, (crs and crs.to_wkt(), time, content))
    return None


def find_mosaics(
    sources: Iterable[Source],
    by_kind: Callable[[list[Source]], list[list[Source]]],
    *,
    named: bool,
) -> list[Source]:
    """The mosaics that some of `sources` make up. `named` says that the user picked each file.

    `by_kind` parts SAR from optical tiles where neither their names nor their bands do.
    """
    tiles = {s.path: tile for s in sources if s.is_plain_image and (tile := read_tile(s))}
    mosaics: list[Source] = []
    for family in _families(tiles.values()):
        for coverage in _coverages(family) if family[1:] else ():
            for joined in _adjacent(coverage, named):
                for alike in by_kind([tile.source for tile in joined]):
                    parts = _adjacent([tiles[source.path] for source in alike], named)
                    mosaics += map(_mosaic, parts)
    return mosaics


def may_be_tiles(images: Sequence[Source]) -> bool:
    """Judges by a sample, since opening every chip of a large collection would take long.

    Tiles are neighbours in the order of their names, or else are about as many as fill their span.
    """
    tiles = [tile for image in spread(images, SAMPLED_TILES) if (tile := read_tile(image))]
    if not tiles or len(images) <= 8 * SAMPLED_TILES:
        return bool(tiles)
    family = max(_families(tiles), key=len)
    boxes = _boxes(family)
    span = extent(boxes)
    area = sum(box.width * box.height for box in boxes) * len(images) / len(tiles)
    if len(family) > 2 and 0.2 < area / (span.width * span.height) < 8:
        return True
    run = images[len(images) // 2 :][:SAMPLED_TILES]
    mosaics = find_mosaics(run, lambda sources: [sources], named=False)
    return sum(len(mosaic.layers) for mosaic in mosaics) > SAMPLED_TILES / 2


def grown(mosaic: Source, candidates: Sequence[Source]) -> Source:
    """`mosaic`, or a single tile, with those of `candidates` that adjoin it.

    Its pixels keep their columns and rows, so it can't take a tile above it or to its left.
    """
    first = mosaic.layers[0]
    anchor = read_tile(single(first)._replace(masks=mosaic.masks[:1]))
    if not anchor:
        return mosaic
    boxes = [*mosaic.tiles] or _boxes([anchor])
    waiting = [
        (tile, box)
        for tile in filter(None, map(read_tile, candidates))
        if tile.fits(anchor) and min(box := tile.box_beside(anchor, boxes[0])) >= 0
    ]
    every = boxes + [box for _, box in waiting]
    pairs, _, repeated = _contacts(every)
    repeats = pairs[:, repeated].max(0)
    component = _components(pairs[:, ~np.isin(pairs, repeats).any(0)], len(every))
    held = set(component[: len(boxes)])
    new = [pair for n, pair in enumerate(waiting, len(boxes)) if component[n] in held]
    if not new:
        return mosaic
    return mosaic._replace(
        layers=(*mosaic.layers, *(tile.source.path for tile, _ in new)),
        masks=(*mosaic.masks, *(mask for tile, _ in new for mask in tile.source.masks)),
        tiles=(*boxes, *(box for _, box in new)),
    )


def placed_again(mosaic: Source) -> Source:
    """`mosaic`, if its files still lie where they did."""
    tiles = [read_tile(single(file)) for file in mosaic.layers]
    for file, tile, box in zip(mosaic.layers, tiles, mosaic.tiles, strict=True):
        if not (tile and tiles[0]) or tile.box_beside(tiles[0], mosaic.tiles[0]) != box:
            raise RetrievalError(f"{file} is damaged, or no longer fits its place among the tiles.")
    return mosaic


def _families(tiles: Iterable[GridFile]) -> list[list[GridFile]]:
    """The sets of tiles that fit each other, each in the order of their paths."""
    families: list[list[GridFile]] = []
    for alike in grouped(tiles, lambda tile: tile.family):
        for tile in sorted(alike, key=lambda tile: tile.header.grid.determinant):
            if families and tile.fits(families[-1][0]):
                families[-1].append(tile)
            else:
                families.append([tile])
    return [sorted(family, key=lambda tile: tile.source.path) for family in families]


def _boxes(tiles: Sequence[GridFile]) -> list[Box]:
    """Their places in a mosaic that just holds them all."""
    boxes = [tile.box_beside(tiles[0], Box(0, 0, 0, 0)) for tile in tiles]
    left, top = min(box.col for box in boxes), min(box.row for box in boxes)
    return [box._replace(col=box.col - left, row=box.row - top) for box in boxes]


def _contacts(boxes: Sequence[Box]) -> tuple[Ints, Bools, Bools]:
    """The pairs (2, n) of boxes that share an edge or overlap; which of them only share an edge;
    and which overlap so far that they are two pictures of the same ground."""
    import shapely

    starts, sizes = np.hsplit(np.array(boxes), 2)
    ends = starts + sizes
    # Rounding to whole pixels may leave a gap or an overlap of one.
    shapes = shapely.box(*starts.T, *(ends + 1).T)
    pairs = shapely.STRtree(shapes).query(shapes)
    pairs = pairs[:, pairs[0] < pairs[1]]
    overlap = ends[pairs].min(0) - starts[pairs].max(0)
    pairs, overlap = pairs[:, overlap.max(1) > 1], overlap[overlap.max(1) > 1]
    repeated = overlap.clip(0).prod(1) > 0.5 * sizes.prod(1)[pairs].min(0)
    return pairs, overlap.min(1) <= 1, repeated


def _components(pairs: Ints, count: int) -> Ints:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _coverages(tiles: list[GridFile]) -> list[list[GridFile]]:
    """Parts the tiles so that no part shows any ground twice.

    What tells two coverages apart is their folder, the form of their names, or one word in them,
    such as a year. Where nothing does, the tiles that repeat each other are left out.
    """
    pairs, _, repeated = _contacts(_boxes(tiles))
    if not repeated.any():
        return [tiles]
    names = [words(tile.source.name).split() for tile in tiles]
    traits = [
        [folder_of(tile.source.path) for tile in tiles],
        [name_pattern(tile.source.name) for tile in tiles],
        *([" ".join(name[n : n + 1]) for name in names] for n in range(max(map(len, names)))),
    ]
    repeats = pairs[:, repeated].T.tolist()
    telling = [trait for trait in traits if any(trait[a] != trait[b] for a, b in repeats)]
    best = min(telling, key=lambda trait: len(set(trait)), default=None)
    if best is None or len(set(best)) > len(tiles) / 2:  # It is only each tile's own number.
        twice = set(pairs[:, repeated].ravel())
        return [[tile for n, tile in enumerate(tiles) if n not in twice]]
    parts = grouped(range(len(tiles)), best.__getitem__)
    return [found for part in parts if part[1:] for found in _coverages([tiles[n] for n in part])]


def _adjacent(tiles: list[GridFile], named: bool) -> Iterator[list[GridFile]]:
    """Each set of two or more tiles that hang together.

    Tiles that overlap must be named alike, or they are whole scenes that happen to be neighbours.
    """
    if len(tiles) < 2:
        return
    pairs, abutting, _ = _contacts(_boxes(tiles))
    patterns = np.array([name_pattern(tile.source.name) for tile in tiles])
    linked = patterns[pairs[0]] == patterns[pairs[1]]
    if not named or len(tiles) >= MANY_NAMED:
        linked |= abutting
    elif min(max(tile.header.width, tile.header.height) for tile in tiles) > LARGE_SIDE:
        linked &= np.char.count(patterns[pairs[0]], "#") >= 2  # A row and a column.
    component = _components(pairs[:, linked], len(tiles))
    for members in grouped(range(len(tiles)), component.__getitem__):
        if len(members) > 1:
            yield [tiles[n] for n in members]


def _mosaic(tiles: list[GridFile]) -> Source:
    """Named by the words with which the names of all its tiles begin, or else by their folder."""
    files = tuple(tile.source.path for tile in tiles)
    folder = os.path.commonpath(files)
    shared = os.path.commonprefix([tile.source.name for tile in tiles])  # noqa: RUF071
    name = re.sub(r"[\W_]*[^\W_]*$", "", shared)
    name = re.sub(r"([\W_]+(0+|\d{1,3}))+$", "", name)  # The row of a mosaic that has only one.
    masks = tuple(mask for tile in tiles for mask in tile.source.masks)
    name = name if len(name) > 2 else Path(folder).stem
    return Source(folder, name, files, masks, tuple(_boxes(tiles)))
