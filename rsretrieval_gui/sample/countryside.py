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
    Shapes,
    Surface,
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
        Surface(82, 110, 62, -10, mottle=0.55),  # maize
        Surface(104, 126, 74, -13, mottle=0.6),  # young cereal
        Surface(68, 98, 62, -8.5, mottle=0.5),  # beet
        Surface(124, 134, 84, -15, mottle=0.9),  # hay
        Surface(178, 162, 116, -14.5, mottle=0.45),  # ripe wheat
        Surface(186, 174, 140, -17, mottle=0.5),  # stubble
        Surface(148, 124, 98, -12, mottle=0.8),  # dry soil
        Surface(116, 98, 80, -9.5, mottle=0.8),  # ploughed soil
        Surface(150, 146, 96, -12.5, mottle=0.6),  # barley
    ]
)
TRACK = Surface(168, 156, 128, -18, mottle=0.7)
WOOD = Surface(38, 52, 36, -11, height=6, mottle=1, trees=1)
SCRUB = Surface(78, 94, 58, -12, mottle=1, trees=0.55)
SHORE = Surface(138, 134, 106, -15, mottle=1)
SHALLOWS = Surface(70, 98, 90, -23, mottle=0.5, ripple=1)
DEEP = Surface(30, 58, 72, -25, mottle=0.25, ripple=1)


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
        contrast = rng.choice([-0.13, -0.08, 0.09])
        yield paint(rows, crop, tone * (1 + contrast * rng.uniform(0.5, 1.3, len(rows))))
    border = points_of(parcel.exterior.segmentize(12))
    hedged = np.sin(np.arange(len(border) - 1) / 6 + rng.uniform(0, 7)) > rng.uniform(-0.4, 1)
    yield paint(ribbon(border, 2.2)[hedged], HEDGE)


def _rows(area: Geometry, spacing: float) -> Points:
    """(n, 4) corners of crop rows along the area's longer side."""
    centre, size = extent(area)
    wide = size.real > size.imag
    step = complex(size.real, spacing) if wide else complex(spacing, size.imag)
    ends = lattice(centre, size, step)[:, None] + (
        size.real if wide else 1j * size.imag
    ) * np.array([-1, 1])
    rows = shapely.get_parts(shapely.intersection(shapely.linestrings(xy(ends)), area))
    rows = rows[shapely.length(rows) > 1]
    return strokes(
        *(points_of(shapely.get_point(rows, end)) for end in (0, -1)), spacing**0.5 / 2.5
    )


def forest(room: Geometry, rng: Generator) -> Iterator[Shapes]:
    yield from fill(room, SCRUB)
    for stand in parcels(room.buffer(-4), rng, 150, skew=0.5):
        yield from fill(stand, WOOD._replace(height=rng.uniform(5, 7)), rng.uniform(0.85, 1.25))
        if rng.random() < 0.2:
            glade = stand.buffer(-44).buffer(20)
            yield from fill(glade.buffer(8), SCRUB)
            yield from fill(glade, GRASS._replace(trees=0.08))
    for part in parcels(room, rng, 330, skew=0.5):
        track = points_of(part.exterior.segmentize(10))
        yield paint(ribbon(track, 1.5), TRACK, 0.75)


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
