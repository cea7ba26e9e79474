"""Industrial estates: warehouses, tank farms, container yards and car parks."""

from collections.abc import Iterator

import numpy as np
import shapely
from numpy.random import Generator
from shapely import Geometry, Polygon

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
    any_heading,
    discs,
    extent,
    halves,
    lattice,
    parcels,
    pieces,
    points_of,
    rectangles,
    ribbon,
    turned,
)

YARDS = np.array(
    [CONCRETE, Material(116, 117, 114, -19, mottle=0.55), Material(140, 136, 122, -15, mottle=0.7)]
)
ROOFS = [
    (226, 226, 222),
    (208, 208, 204),
    (214, 208, 194),
    (184, 188, 190),
    (168, 168, 164),
    (142, 146, 150),
    (104, 106, 112),
    (140, 156, 170),
    (156, 134, 120),
]
CONTAINERS = np.array(
    [
        Material(*colour, 0, height=4)
        for colour in [
            (146, 78, 64),
            (70, 96, 134),
            (204, 204, 200),
            (176, 118, 74),
            (84, 116, 108),
        ]
    ]
)
TRAILER = Material(222, 222, 218, 1, height=3.5)
TANK = Material(222, 222, 216, -7, height=13)
NARROWEST_TANK, WIDEST_TANK = 18, 45
"""A lot that is too narrow for that gets smaller tanks."""
GRAVEL = Material(150, 140, 122, -14, mottle=0.8)


def industry(room: Geometry, rng: Generator) -> Iterator[Shapes]:
    yield from fill(room, GRASS._replace(trees=0.4), 1.1)
    heading = any_heading(rng)
    for shapes in _estate(turned(room.buffer(-6), 1 / heading), rng):
        yield shapes.turned(heading)


def _estate(area: Geometry, rng: Generator) -> Iterator[Shapes]:
    for block in parcels(area, rng, 170):
        yield from fill(block, GRASS._replace(trees=0.2), 1.2)
        yield paint(ribbon(points_of(block.exterior.simplify(1)), 6), ASPHALT, 1.1)
        for lot in parcels(block.buffer(-5.5, join_style="mitre"), rng, 115):
            yield from fill(lot, rng.choice(YARDS), rng.uniform(0.88, 1.08))
            yield from _lot(lot, rng)


def _lot(lot: Polygon, rng: Generator) -> Iterator[Shapes]:
    """Build on the largest upright rectangle that a few tries find, then on what is left."""
    centre, size = extent(lot)
    if min(size.real, size.imag) < 16 or lot.area < 600:
        return
    trims = rng.uniform(0, 0.45, (40, 4)) * (rng.random((40, 4)) < 0.55) + 0.01
    sites = shapely.box(*(lot.bounds + trims * [size.real, size.imag, -size.real, -size.imag]).T)
    shapely.prepare(lot)
    sites = sites[shapely.contains(lot, sites)]
    if len(sites):
        site = sites[shapely.area(sites).argmax()]
        rest = pieces((lot - site).buffer(-6, join_style="mitre").buffer(6, join_style="mitre"))
        centre, size = extent(site)
        # Builders work with the longer side across.
        heading = 1 if size.real > size.imag else 1j
        size = complex(max(size.real, size.imag), min(size.real, size.imag))
        build = rng.choice(4, p=[0.68, 0.11, 0.1, 0.11])
        for shapes in (_warehouse, _tanks, _containers, _car_park)[build](
            centre / heading, size, rng
        ):
            yield shapes.turned(heading)
    else:
        rest = halves(lot, rng)
    for part in rest:
        yield from _lot(part, rng)


def _warehouse(centre: complex, size: complex, rng: Generator) -> Iterator[Shapes]:
    apron = 15 if size.imag > 42 else 0
    length, width = size.real * rng.uniform(0.8, 0.92), (size.imag - apron) * rng.uniform(0.76, 0.9)
    front = rng.choice([-1j, 1j])
    centre -= front * apron / 2
    if apron:
        docks = lattice(centre + front * (width / 2 + 5), complex(length, 1), 3 + 1j)
        yield paint(rectangles(docks[rng.random(len(docks)) < 0.5], 1j, 8.5, 1.2), TRAILER)

    red, green, blue = rng.choice(ROOFS)
    roof = Material(red, green, blue, rng.uniform(-17, -5), rng.uniform(7, 12), mottle=0.22)
    yield paint(rectangles(centre, 1, length, width), roof, 0.9)
    spans = max(2, round(width / rng.choice([5, 9, 40])))
    slopes = centre + 1j * ((np.arange(spans) + 0.5) / spans - 0.5) * (width - 1)
    tone = 1 - np.arange(spans) % 2 * rng.uniform(0.03, 0.13)
    yield paint(rectangles(slopes, 1, length - 1.5, (width - 1) / spans), roof, tone)

    top = complex(length - 4, width - 4)
    if rng.random() < 0.55:
        skylights = lattice(centre, top, complex(*rng.uniform(6, 11, 2)))
        yield paint(
            rectangles(skylights, 1j, rng.uniform(1, 3), 0.8), roof, rng.choice([0.75, 1.2])
        )
    spots = lattice(centre, top, 5 + 5j)
    vents = spots[rng.random(len(spots)) < rng.uniform(0.01, 0.09)]
    plant = Material(150, 152, 154, 5, roof.height + 2.5)
    yield paint(rectangles(vents, 1, rng.uniform(1, 3, len(vents)), 1.5), plant)


def _tanks(centre: complex, size: complex, rng: Generator) -> Iterator[Shapes]:
    pitch = size.imag / max(1, round(size.imag / rng.uniform(20, 32))) * 0.98
    bunds = lattice(centre, size, pitch * (1 + 1j))
    yield paint(rectangles(bunds, 1, pitch, pitch), CONCRETE._replace(backscatter=-6), 1.1)
    yield paint(rectangles(bunds, 1, pitch - 2, pitch - 2), GRAVEL, rng.uniform(0.8, 1, len(bunds)))
    tanks = bunds[rng.random(len(bunds)) < 0.92]
    lid = TANK._replace(height=rng.choice([10, 13]), backscatter=-12)
    tones = rng.uniform(0.72, 1.03, len(tanks))

    (sizing,) = rng.spawn(1)
    touching = sizing.random() < 0.35
    widths = pitch * sizing.uniform(1 if touching else 0.66, 1 if touching else 0.88, len(tanks))
    widths = widths.clip(NARROWEST_TANK, WIDEST_TANK).clip(max=pitch)
    if size.imag > 2 * pitch and sizing.random() < 0.7:  # A large tank takes the place of four.
        corner = bunds[0] + pitch * (0.5 + 0.5j)
        yield paint(rectangles(corner, 1, 2 * pitch - 2, 2 * pitch - 2), GRAVEL, 0.9)
        kept, large = (
            abs(tanks - corner) > pitch,
            min(WIDEST_TANK, pitch * sizing.uniform(1.4, 1.8)),
        )
        tanks, widths = np.append(tanks[kept], corner), np.append(widths[kept], large)
        tones = np.append(tones[kept], sizing.uniform(0.72, 1.03))
    yield paint(discs(tanks, widths / 2), TANK)._replace(name="tank")
    yield paint(discs(tanks, widths / 2 - 1), lid, tones)
    yield paint(discs(tanks, 0.6), lid._replace(backscatter=4), 0.7)


def _containers(centre: complex, size: complex, rng: Generator) -> Iterator[Shapes]:
    stacks = lattice(centre, size - 2 - 2j, 9.5 + 15j)
    slots = (stacks[:, None] + 1.9j * np.arange(-2, 3)).ravel()
    slots = slots[rng.random(len(slots)) < 0.78]
    yield paint(rectangles(slots, 1, 7.8, 1.3), rng.choice(CONTAINERS, len(slots)))


def _car_park(centre: complex, size: complex, rng: Generator) -> Iterator[Shapes]:
    yield paint(rectangles(centre, 1, size.real - 2, size.imag - 2), ASPHALT, rng.uniform(1, 1.25))
    bays = (lattice(centre, size - 6 - 2j, 2 + 12j)[:, None] + np.array([-1.8j, 1.8j])).ravel()
    cars = bays[rng.random(len(bays)) < rng.uniform(0.4, 0.8)]
    yield paint(rectangles(cars, 1j, 2.4, 0.7), rng.choice(VEHICLES, len(cars)))
