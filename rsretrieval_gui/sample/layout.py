"""Where things are on the endless ground: districts, lakes, rivers and highways.

Districts are the warped Voronoi cells of a jittered honeycomb. Each region of 3 x 4 of them is
dealt the same hand of classes, so that no scene of a region's size can lack one.
"""

import math
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry, LineString, Polygon

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.sample.chance import dice, wander
from rsretrieval_gui.sample.geometry import Points, inside, pieces, points_of, xy

CLASSES: tuple[str, ...] = ("water", "forest", "field", "suburb", "industry")

REGION = 1536
COLS, ROWS = 3, 4
PITCH = complex(REGION / COLS, REGION / ROWS)
JITTER = 90
REACH = 560
"""No district reaches farther from the middle of its place in the honeycomb."""
LAND = ("forest",) * 2 + ("field",) * 3 + ("suburb",) * 3 + ("industry",) * 3
"""A region's districts, besides its lake."""
HIGHWAY_SPACING = 1300
HIGHWAY_WIDTH = 17
BANK = 13
"""The width of the wooded strip beside a river."""

Cell = tuple[int, int]


class District(NamedTuple):
    name: str
    """One of CLASSES."""
    outline: Polygon
    room: Geometry
    """The part that highways and rivers leave free. In a water district, the lake."""


class River(NamedTuple):
    course: Points
    water: Polygon


def cells_near(box: Box) -> list[Cell]:
    """The cells whose districts may reach into the box."""
    near = box.padded(REACH)
    cols = range(math.floor(near.col / PITCH.real), math.ceil(near.right / PITCH.real))
    rows = range(math.floor(near.row / PITCH.imag), math.ceil(near.bottom / PITCH.imag))
    frame = shapely.box(near.col, near.row, near.right, near.bottom)
    return [cell for cell in product(cols, rows) if inside(frame, _middle(cell))]


@lru_cache(maxsize=256)
def outline(seed: int, cell: Cell) -> Polygon:
    col, row = cell
    around = product(range(col - 2, col + 3), range(row - 2, row + 3))
    sites = xy(np.array([_site(seed, other) for other in around]))
    regions = shapely.voronoi_polygons(shapely.multipoints(sites), ordered=True)
    border = points_of(regions.geoms[len(sites) // 2].segmentize(9))
    # Shears, one after the other, never fold a border over itself.
    rng = dice(seed, "warp")
    for heading in np.exp(1j * np.pi * np.array([0.1, 0.43, 0.77])):
        along = (border / heading).real
        border = border + 1j * heading * wander(rng, along, (830, 26), (290, 13), (105, 3))
    return Polygon(xy(border))


@lru_cache(maxsize=256)
def district(seed: int, cell: Cell) -> District:
    (region_col, col), (region_row, row) = divmod(cell[0], COLS), divmod(cell[1], ROWS)
    name = _deal(seed, (region_col, region_row))[col, row]
    whole = room = outline(seed, cell)
    box = bounds(whole)
    for road in highways(seed, box):
        room = room - LineString(xy(road)).buffer(HIGHWAY_WIDTH / 2 + 5)
    if name == "water":
        return District(name, whole, _lake(seed, cell, room))
    for river in rivers(seed, box):
        room = room - river.water.buffer(BANK, quad_segs=2)
    return District(name, whole, room)


def highways(seed: int, box: Box) -> list[Points]:
    """The centre lines of the highways near the box, each with a point every 16 px."""
    near, lines = box.padded(64), []
    cols, rows = (near.col, near.right), (near.row, near.bottom)
    for axis, (start, end), (low, high) in ((0, cols, rows), (1, rows, cols)):
        along = np.arange(start // 16, end // 16 + 1) * 16.0
        for number in range(low // HIGHWAY_SPACING - 1, high // HIGHWAY_SPACING + 1):
            sway = wander(dice(seed, "highway", axis, number), along, (7000, 330), (1900, 55))
            across = (number + 0.7) * HIGHWAY_SPACING + sway
            if across.max() > low and across.min() < high:
                lines.append(across + 1j * along if axis else along + 1j * across)
    return lines


def rivers(seed: int, box: Box) -> list[River]:
    """The reaches of river near the box. Each runs from a region's lake to the next one east."""
    near = box.padded(2 * BANK)
    cols = range(near.col // REGION - 1, near.right // REGION + 1)
    rows = range(near.row // REGION - 1, near.bottom // REGION + 2)
    reaches = (_reach(seed, region) for region in product(cols, rows))
    return [river for river in reaches if touches(river.water, near)]


def bounds(area: Geometry) -> Box:
    left, top, right, bottom = map(round, area.bounds)
    return Box(left, top, right - left, bottom - top)


def touches(area: Geometry, box: Box) -> bool:
    return area.intersects(shapely.box(box.col, box.row, box.right, box.bottom))


def _middle(cell: Cell) -> Points:
    col, row = cell
    return np.array(complex((col + 0.3 + row % 2 * 0.4) * PITCH.real, (row + 0.5) * PITCH.imag))


@lru_cache(maxsize=2048)
def _site(seed: int, cell: Cell) -> complex:
    return complex(_middle(cell)) + complex(*dice(seed, "site", *cell).uniform(-JITTER, JITTER, 2))


@lru_cache(maxsize=256)
def _lake_cell(seed: int, region: Cell) -> Cell:
    """The cell in the region's upper left that highways disturb least."""
    col, row = region
    around = Box(col * REGION, row * REGION, REGION, REGION).padded(REACH)
    roads = np.concatenate(highways(seed, around))
    cells = [(col * COLS + i, row * ROWS + j) for i, j in product(range(2), range(3))]
    return max(cells, key=lambda cell: abs(roads - _site(seed, cell)).min())


@lru_cache(maxsize=64)
def _deal(seed: int, region: Cell) -> dict[Cell, str]:
    """Shuffle until built districts of a kind lie apart, and the upper left holds every class."""
    rng = dice(seed, "deal", *region)
    col, row = _lake_cell(seed, region)
    lake = col % COLS, row % ROWS
    land = [cell for cell in product(range(COLS), range(ROWS)) if cell != lake]
    neighbours = [
        (a, b) for a, b in combinations(land, 2) if abs(_middle(a) - _middle(b)) < 1.1 * PITCH.real
    ]
    while True:
        hand = dict(zip(land, rng.permutation(LAND).tolist(), strict=True)) | {lake: "water"}
        joined = {hand[a] for a, b in neighbours if hand[a] == hand[b]}
        corner = {hand[cell] for cell in product(range(2), range(3))}
        if len(corner) == len(CLASSES) and joined.isdisjoint({"suburb", "industry"}):
            return hand


def _lake(seed: int, cell: Cell, room: Geometry) -> Polygon:
    """The largest free part of a district, rounded, with headlands and a ragged shore."""
    basin = max(pieces(room.buffer(-75).buffer(58)), key=shapely.area)
    rng = dice(seed, "shore", *cell)
    capes = shapely.points(xy(rng.choice(points_of(basin.exterior.segmentize(9)), 6)))
    headlands = shapely.union_all(shapely.buffer(capes, rng.uniform(25, 65, len(capes))))
    basin = max(pieces((basin - headlands).buffer(-22).buffer(22)), key=shapely.area)
    shore = points_of(basin.exterior.segmentize(3))
    for _ in range(5):
        heading = np.exp(2j * np.pi * rng.random())
        shore = shore + 1j * heading * wander(rng, (shore / heading).real, (150, 5), (47, 1.6))
    return max(pieces(Polygon(xy(shore)).buffer(0) & room), key=shapely.area)


@lru_cache(maxsize=64)
def _reach(seed: int, region: Cell) -> River:
    col, row = region
    source, mouth = (_site(seed, _lake_cell(seed, (i, row))) for i in (col, col + 1))
    rng = dice(seed, "river", *region)
    along = np.arange(0, 1.3 * abs(mouth - source), 8)
    # Meanders are what a path does when its direction swings like a sine (Langbein and Leopold).
    path = np.cumsum(np.exp(1j * wander(rng, along, (1500, 0.4), (620, 0.8), (230, 0.25))))
    course = source + (path - path[0]) / (path[-1] - path[0]) * (mouth - source)
    half_width = (9 if row % 2 else 17) * (1 + wander(rng, along, (480, 0.16), (90, 0.06)))
    side = 1j * half_width * np.exp(1j * np.angle(np.gradient(course)))
    return River(
        course, Polygon(xy(np.concatenate([course + side, (course - side)[::-1]]))).buffer(0)
    )
