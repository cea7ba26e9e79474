"""Polygons that carry a surface, and the raster of surfaces that they make."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from shapely import Geometry

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.sample.geometry import Points, pieces, points_of, xy

SUBPIXELS = 2
"""Pillow draws hard edges, so shapes are drawn this much finer and averaged."""


class Material(NamedTuple):
    red: float
    green: float
    blue: float
    backscatter: float
    """In dB, before walls and shadows."""
    height: float = 0
    """In metres."""
    mottle: float = 0.15
    """From 0 for even paint to 1 for patchy, rough ground."""
    trees: float = 0
    """The chance that a tree grows wherever one could."""
    ripple: float = 0
    """1 on open water."""


# Each property is drawn as one byte, which spans this range.
_LOW = np.array(Material(0, 0, 0, -35, height=0, mottle=0, trees=0, ripple=0), np.float32)
_HIGH = np.array(Material(255, 255, 255, 16, height=25, mottle=1, trees=1, ripple=1), np.float32)
_STEP = (_HIGH - _LOW) / 255

ASPHALT = Material(84, 86, 86, -21, mottle=0.25)
CONCRETE = Material(156, 155, 146, -18, mottle=0.4)
GRASS = Material(92, 108, 68, -13, mottle=0.8)
HEDGE = Material(52, 70, 44, -11, height=2, mottle=1, trees=0.8)
VEHICLES = np.array(
    [
        Material(*colour, 1, height=1)
        for colour in [(228, 228, 226), (186, 190, 194), (40, 42, 48), (142, 58, 52), (58, 78, 116)]
    ]
)


class Shapes(NamedTuple):
    """Polygons with the same number of corners, drawn in order."""

    outlines: Points
    """(polygon, corner)."""
    inks: Bytes
    """(polygon, property of Material)."""
    name: str = ""
    """The class of object, if each polygon is the whole outline of one that can be counted."""

    def turned(self, heading: complex) -> Self:
        return self._replace(outlines=self.outlines * heading)


def paint(outlines: Points, surface: ArrayLike, tone: ArrayLike = 1) -> Shapes:
    """Give one surface to all outlines, or one to each. `tone` multiplies the colour."""
    values = np.empty((len(outlines), len(Material._fields)))
    values[:] = surface
    values[:, :3] *= np.reshape(tone, (-1, 1))
    return Shapes(outlines, ((values - _LOW) / _STEP).round().clip(0, 255).astype(np.uint8))


def fill(area: Geometry, surface: ArrayLike, tone: float = 1) -> Iterator[Shapes]:
    """Paint an area, holes included."""
    for piece in pieces(area):
        yield paint(points_of(piece.exterior)[None], surface, tone)


def merged(drawing: Iterable[Shapes]) -> list[Shapes]:
    """The same drawing in fewer, longer batches, which rasterise faster."""
    batches = []
    for (_, name), run in groupby(drawing, lambda shapes: (shapes.outlines.shape[1], shapes.name)):
        outlines, inks, _ = zip(*run, strict=True)
        batches.append(Shapes(np.concatenate(outlines), np.concatenate(inks), name))
    return batches


def rasterise(drawing: Iterable[Shapes], box: Box) -> Floats:
    """(property of Material, row, col) float32."""
    size = box.width * SUBPIXELS, box.height * SUBPIXELS
    # CMYK is Pillow's mode of four independent bytes: RGBA would weigh the average by its alpha.
    sheets = Image.new("CMYK", size), Image.new("CMYK", size)
    first, second = map(ImageDraw.Draw, sheets)
    for outlines, inks, _ in drawing:
        corners = np.floor(xy(outlines) * SUBPIXELS) - (box.col * SUBPIXELS, box.row * SUBPIXELS)
        seen = ((corners.max(axis=1) >= 0) & (corners.min(axis=1) < size)).all(axis=1)
        polygons = corners[seen].reshape(-1, 2 * outlines.shape[1])
        for polygon, ink in zip(polygons.tolist(), inks[seen].tolist(), strict=True):
            first.polygon(polygon, tuple(ink[:4]))
            second.polygon(polygon, tuple(ink[4:]))
    bands = np.array([band for sheet in sheets for band in sheet.reduce(SUBPIXELS).split()])
    planes = bands * _STEP[:, None, None]
    planes += _LOW[:, None, None]
    return planes
