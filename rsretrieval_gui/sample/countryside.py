"""Fields, forest, water, and the highways that cross them."""

from collections.abc import Iterator

import numpy as np
import shapely
from numpy.random import Generator
from shapely import Geometry, Polygon

from rsretrieval_gui.sample.drawing import (
    ASPHALT,
    CONCRETE,
    GRASS,
    HEDGE,
    VEHICLES,
    Material,
    Shapes,
    fill,
    paint,
)
from rsretrieval_gui.sample.geometry import (
    Points,
    any_heading,
    extent,
    lattice,
    parcels,
    pieces,
    points_of,
    rectangles,
    ribbon,
    strokes,
    turned,
    xy,
)
from rsretrieval_gui.sample.layout import BANK, HIGHWAY_WIDTH

CROPS = np.array(
    [
        Material(84, 106, 68, -11.5, mottle=0.55),  # maize
        Material(106, 122, 80, -13, mottle=0.6),  # young cereal
        Material(70, 94, 66, -10, mottle=0.5),  # beet
        Material(124, 130, 90, -15, mottle=0.9),  # hay
        Material(172, 158, 120, -14.5, mottle=0.45),  # ripe wheat
        Material(178, 168, 140, -17, mottle=0.5),  # stubble
        Material(144, 128, 106, -12, mottle=0.8),  # dry soil
        Material(114, 102, 86, -10.5, mottle=0.8),  # ploughed soil
        Material(146, 142, 102, -12.5, mottle=0.6),  # barley
    ]
)
WOOD = Material(44, 58, 40, -13, height=4, mottle=1, trees=1)
SCRUB = Material(78, 94, 58, -12, mottle=1, trees=0.55)
SHORE = Material(138, 134, 106, -15, mottle=1)
SHALLOWS = Material(66, 88, 78, -23, mottle=0.5, ripple=1)
DEEP = Material(28, 52, 60, -24, mottle=0.25, ripple=1)


def fields(room: Geometry, rng: Generator) -> Iterator[Shapes]:
    heading = any_heading(rng)
    for parcel in parcels(turned(room, 1 / heading), rng, rng.uniform(105, 140), skew=0.07):
        for shapes in _field(parcel, rng):
            yield shapes.turned(heading)


def _field(parcel: Polygon, rng: Generator) -> Iterator[Shapes]:
    crop, tone = rng.choice(CROPS), rng.uniform(0.9, 1.08)
    yield from fill(parcel.buffer(-1), crop, tone * 0.96)
    worked = parcel.buffer(-5)
    if not worked.is_empty:
        yield from fill(worked, crop, tone)
        rows = _rows(worked, rng.choice([3, 4, 6, 12]))
        contrast = rng.choice([-0.2, -0.12, 0.13])
        yield paint(rows, crop, tone * (1 + contrast * rng.uniform(0.5, 1.3, len(rows))))
    border = points_of(parcel.exterior.segmentize(12))
    hedged = np.sin(np.arange(len(border) - 1) / 6 + rng.uniform(0, 7)) > rng.uniform(-0.4, 1)
    yield paint(ribbon(border, 2.2)[hedged], HEDGE)


def _rows(area: Geometry, spacing: float) -> Points:
    """(n, 4) corners of crop rows along the area's longer side."""
    centre, size = extent(area)
    run, across = (size.real, 1j) if size.real > size.imag else (1j * size.imag, 1)
    ends = lattice(centre, size, run + across * spacing)[:, None] + run * np.array([-1, 1])
    rows = shapely.get_parts(shapely.intersection(shapely.linestrings(xy(ends)), area))
    rows = rows[shapely.length(rows) > 1]
    start, end = (points_of(shapely.get_point(rows, index)) for index in (0, -1))
    return strokes(start, end, spacing**0.5 / 2.5)


def forest(room: Geometry, rng: Generator) -> Iterator[Shapes]:
    yield from fill(room, SCRUB)
    for stand in parcels(room.buffer(-4), rng, 150, skew=0.5):
        yield from fill(stand, WOOD._replace(height=rng.uniform(3, 6)), rng.uniform(0.85, 1.25))
        if rng.random() < 0.12:
            glade = stand.buffer(-44).buffer(20)
            yield from fill(glade.buffer(8), SCRUB)
            yield from fill(glade, GRASS._replace(trees=0.08))


def banks(water: Geometry) -> Iterator[Shapes]:
    yield from fill(water.buffer(BANK, quad_segs=2), SCRUB._replace(trees=0.85))
    yield from fill(water.buffer(1.5, quad_segs=2), SHORE)


def depths(water: Geometry, depth: float) -> Iterator[Shapes]:
    """The water from `depth` px off the shore outwards, darker the farther out that is."""
    murk = np.exp(-depth / 16)
    surface = murk * np.array(SHALLOWS) + (1 - murk) * np.array(DEEP)
    for piece in pieces(water.buffer(-depth, quad_segs=3)):
        yield from fill(piece, surface)


def highway(line: Points) -> Iterator[Shapes]:
    yield paint(ribbon(line, HIGHWAY_WIDTH), CONCRETE)
    yield paint(ribbon(line, HIGHWAY_WIDTH - 2.5), ASPHALT, 1.1)
    yield paint(ribbon(line, 0.9), CONCRETE._replace(backscatter=-8))
    middle, heading = (line[1:] + line[:-1]) / 2, np.exp(1j * np.angle(np.diff(line)))
    for lane in (-5.3, -2.8, 2.8, 5.3):
        # Traffic is a hash of the position, since each window sees another stretch of the road.
        luck = (abs(middle) * (977 + lane)).astype(int) % 41
        busy = luck < len(VEHICLES)
        cars = rectangles(middle + heading * (luck * 2 + 1j * lane), heading, 2.8, 0.8)
        yield paint(cars[busy], VEHICLES[luck[busy]])
