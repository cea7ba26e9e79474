"""Neighbourhoods of houses along curving streets."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from shapely import Geometry, Polygon

from rsretrieval_gui.sample.chance import wander
from rsretrieval_gui.sample.drawing import (
    ASPHALT,
    CONCRETE,
    GRASS,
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
    inside,
    lattice,
    parcels,
    points_of,
    rectangles,
    ribbon,
    strokes,
    turned,
)
from rsretrieval_gui.sample.sensors import SUN

ROOFS = np.array(
    [
        Material(*colour, -8, height=5.5)
        for colour in [
            (160, 106, 84),
            (142, 100, 84),
            (172, 130, 106),
            (124, 122, 122),
            (98, 98, 104),
            (156, 152, 146),
            (132, 116, 102),
            (196, 192, 184),
        ]
    ]
)
GARDENS = np.array(
    [
        GRASS._replace(trees=0.25),
        Material(78, 100, 60, -12, mottle=0.9, trees=0.65),
        Material(122, 122, 86, -14, mottle=1, trees=0.3),
    ]
)
POOL = Material(92, 172, 190, -22)
STREET_WIDTH = 4.6


def suburb(room: Geometry, rng: Generator) -> Iterator[Shapes]:
    yield from fill(room, GRASS._replace(trees=0.5))
    areas = list(parcels(room.buffer(-5), rng, 310, skew=0.3))
    for area in areas:
        yield from _neighbourhood(area, rng)
    for area in areas:
        avenue = points_of(area.exterior.simplify(1))
        yield paint(ribbon(avenue, STREET_WIDTH + 1), ASPHALT, 1.2)


def _neighbourhood(area: Polygon, rng: Generator) -> Iterator[Shapes]:
    """Lay out a grid of lots and streets, then bend it and turn it."""
    heading = any_heading(rng)
    centre, size = extent(turned(area, 1 / heading))
    frontage, block = rng.uniform(11.5, 14.5), rng.uniform(42, 50)
    grid = lattice(0, size + 90 + 140j, complex(frontage, block))
    number = np.floor(grid.real / frontage + 0.25) + 4 * (np.floor(grid.imag / block + 0.25) // 2)
    crossing = number % rng.integers(9, 14) == 0
    curve, bend = rng.integers(2**32), rng.uniform(0, 20)

    def place(points: Points) -> Points:
        sway = wander(np.random.default_rng(curve), points.real, (420, bend))
        return (centre + points + 1j * sway) * heading

    start, end = place(grid - frontage / 2), place(grid + frontage / 2)
    kerb, along = (start + end) / 2, (end - start) / abs(end - start)
    kerb, along = np.tile(kerb, 2), np.concatenate([along, -along])
    built = np.tile(~crossing, 2) & inside(area.buffer(-8), kerb + 11j * along)
    built &= inside(area, kerb) & (rng.random(len(kerb)) < 0.97)
    yield from _lots(kerb[built], along[built], frontage, block / 2, rng)

    lanes = place(grid[crossing, None] + 1j * np.linspace(0, block, 6))
    start = np.concatenate([start, lanes[:, :-1].ravel()])
    end = np.concatenate([end, lanes[:, 1:].ravel()])
    paved = inside(area.buffer(2), (start + end) / 2)
    yield paint(strokes(start[paved], end[paved], STREET_WIDTH + 2), CONCRETE, 0.92)
    yield paint(
        strokes(start[paved], end[paved], STREET_WIDTH - 0.6), ASPHALT, rng.uniform(1, 1.35)
    )


def _lots(
    kerb: Points, along: Points, frontage: float, depth: float, rng: Generator
) -> Iterator[Shapes]:
    """A house and garden to the right of each point of a street, which runs `along`."""
    count = len(kerb)

    def plot(offset: Points | complex, length: ArrayLike, width: ArrayLike) -> Points:
        return rectangles(kerb + along * offset, along, length, width)

    garden = plot(0.5j * depth, frontage, depth)
    yield paint(garden, rng.choice(GARDENS, count), rng.uniform(0.85, 1.15, count))
    pool = plot(rng.uniform(-3, 3, count) + 1j * (depth - 4), 3.5, 1.8)
    yield paint(pool[rng.random(count) < 0.1], POOL)

    length, width = frontage * rng.uniform(0.58, 0.78, count), rng.uniform(5.2, 7.2, count)
    house = rng.uniform(-0.7, 0.7, count) + 1j * rng.uniform(10, 12, count)
    side = rng.choice([-0.3, 0.3], count) * length
    yield paint(plot(house - 2j, frontage, 13), GRASS, rng.uniform(0.85, 1.25, count))
    yield paint(plot(side + 6j, 2.2, 7), CONCRETE, rng.uniform(0.85, 1.15, count))
    parked = rng.random(count) < 0.35
    yield paint(plot(side + 5j, 0.8, 2.4)[parked], rng.choice(VEHICLES, parked.sum()))

    fashion = rng.dirichlet(np.full(len(ROOFS), 1.2))
    roof, tone = rng.choice(ROOFS, count, p=fashion), rng.uniform(0.88, 1.12, count)
    wing = house - side + 1j * rng.choice([-3, 3], count)
    yield paint(plot(wing, length * 0.42, 4.5), roof, tone)
    for slope in (-1j, 1j):
        sunlit = 1 + 0.2 * (slope * along / SUN).real
        yield paint(plot(house + slope * width / 4, length, width / 2), roof, tone * sunlit)
