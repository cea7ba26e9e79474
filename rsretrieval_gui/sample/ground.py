"""Any window of the ground, as imagery, as land cover and as the objects on it.

Pixels are made in blocks of a fixed grid, so each is the same whichever window asks for it.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image, ImageDraw

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.sample import countryside, layout, sensors
from rsretrieval_gui.sample.chance import dice
from rsretrieval_gui.sample.drawing import GRASS, Shapes, fill, merged, rasterise
from rsretrieval_gui.sample.geometry import pieces, xy
from rsretrieval_gui.sample.industry import industry
from rsretrieval_gui.sample.layout import CLASSES, Cell
from rsretrieval_gui.sample.ships import ships
from rsretrieval_gui.sample.suburb import suburb
from rsretrieval_gui.sample.textures import textures_in

BLOCK = 512
DEPTHS = (0, 1.5, 3, 5, 7, 9, 12, 15, 19, 24, 30, 38, 50)
"""Distances from the shore at which water gets a shade darker."""
FURNISH = {
    "forest": countryside.forest,
    "field": countryside.fields,
    "suburb": suburb,
    "industry": industry,
}


class Landscape(NamedTuple):
    optical: Bytes
    """(3, row, col) red, green and blue."""
    sar: Floats
    """(row, col) float32 linear power."""
    cover: Bytes
    """(row, col) indices into CLASSES."""


class SampleObject(NamedTuple):
    """Something that can be counted."""

    name: str
    """Its class: tank or ship."""
    box: Box


def render(box: Box, seed: int = 0) -> Landscape:
    """Both images of a window, and its land cover."""
    optical = np.empty((3, box.height, box.width), np.uint8)
    sar = np.empty((box.height, box.width), np.float32)
    for block in blocks(box):
        padded = block.padded(sensors.HALO)
        land = sensors.Landscape(
            rasterise(_drawing(padded, seed), padded), textures_in(padded, seed)
        )
        radar = sensors.speckle(sensors.echo(land), dice(seed, "speckle", block.col, block.row))
        target, source = _overlap(box, block, padded)
        optical[:, *target], sar[target] = sensors.photograph(land)[:, *source], radar[source]
    return Landscape(optical, sar, land_cover(box, seed))


def land_cover(box: Box, seed: int = 0) -> Bytes:
    """(row, col) indices into CLASSES. A road counts as whatever it runs through."""
    cover = np.empty((box.height, box.width), np.uint8)
    for block in blocks(box):
        target, source = _overlap(box, block, block)
        cover[target] = _block_cover(block, seed)[source]
    return cover


def objects_in(box: Box, seed: int = 0) -> list[SampleObject]:
    """Those whose centres lie in the window. Their boxes may reach out of it."""
    found = []
    for cell in _cells(box, seed):
        for outlines, _, name in (*_furnished(seed, cell), *_afloat(seed, cell)):
            for corners in xy(outlines) if name else ():
                bounds = layout.bounds(shapely.Polygon(corners))
                col, row = bounds.centre
                if box.col <= col < box.right and box.row <= row < box.bottom:
                    found.append(SampleObject(name, bounds))
    return found


def blocks(box: Box) -> list[Box]:
    """The blocks of the fixed grid that the box touches, row by row."""
    rows = range(box.row // BLOCK * BLOCK, box.bottom, BLOCK)
    cols = range(box.col // BLOCK * BLOCK, box.right, BLOCK)
    return [Box(col, row, BLOCK, BLOCK) for row, col in product(rows, cols)]


def _overlap(box: Box, block: Box, source: Box) -> list[tuple[slice, slice]]:
    """Where the part of `block` within `box` lies in an array of `box`, and in one of `source`."""
    part = box.intersection(block)
    assert part
    return [
        np.s_[part.row - row : part.bottom - row, part.col - col : part.right - col]
        for col, row, _, _ in (box, source)
    ]


def _cells(box: Box, seed: int) -> list[Cell]:
    near = box.padded(2 * layout.BANK)
    return [
        cell for cell in layout.cells_near(near) if layout.touches(layout.outline(seed, cell), near)
    ]


def _waters(box: Box, seed: int) -> list[shapely.Polygon]:
    districts = (layout.district(seed, cell) for cell in _cells(box, seed))
    lakes = [district.room for district in districts if district.name == "water"]
    return lakes + [river.water for river in layout.rivers(seed, box)]


@lru_cache(maxsize=16)
def _block_cover(block: Box, seed: int) -> Bytes:
    districts = (layout.district(seed, cell) for cell in _cells(block, seed))
    # A lake lies in a wood.
    areas = [(outline, "forest" if name == "water" else name) for name, outline, _ in districts]
    areas += [(water, "water") for water in _waters(block, seed)]
    sheet = Image.new("L", (block.width, block.height), CLASSES.index("forest"))
    for area, name in areas:
        for piece in pieces(area):
            corners = np.floor(shapely.get_coordinates(piece.exterior)) - (block.col, block.row)
            ink = CLASSES.index(name)
            ImageDraw.Draw(sheet).polygon(corners.ravel().tolist(), ink)
    return np.asarray(sheet)


def _drawing(box: Box, seed: int) -> Iterator[Shapes]:
    """Everything in the box, from the bottom layer up."""
    cells = _cells(box, seed)
    for cell in cells:
        yield from fill(
            layout.outline(seed, cell).buffer(1, quad_segs=1), GRASS._replace(trees=0.3)
        )
    for cell in cells:
        yield from _furnished(seed, cell)
    for layer in zip(*map(_water_layers, _waters(box, seed)), strict=True):
        for shapes in layer:
            yield from shapes
    for cell in cells:
        yield from _afloat(seed, cell)
    for line in layout.highways(seed, box):
        yield from countryside.highway(line)


@lru_cache(maxsize=48)
def _furnished(seed: int, cell: Cell) -> list[Shapes]:
    name, outline, room = layout.district(seed, cell)
    if name == "water":
        return list(fill(outline, countryside.WOOD))
    return merged(FURNISH[name](room, dice(seed, name, *cell)))


@lru_cache(maxsize=48)
def _afloat(seed: int, cell: Cell) -> list[Shapes]:
    name, _, lake = layout.district(seed, cell)
    return list(ships(lake, dice(seed, "ships", *cell))) if name == "water" else []


@lru_cache(maxsize=16)
def _water_layers(water: shapely.Polygon) -> list[list[Shapes]]:
    """Banks, then each depth: drawn layer by layer, a river and a lake merge where they meet."""
    return [list(countryside.banks(water)), *(list(countryside.depths(water, d)) for d in DEPTHS)]
