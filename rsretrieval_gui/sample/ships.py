"""Ships at anchor in a lake, of many sizes and headings."""

from collections.abc import Iterator

import numpy as np
import shapely
from numpy.random import Generator
from shapely import Geometry

from rsretrieval_gui.sample.drawing import Material, Shapes, paint
from rsretrieval_gui.sample.geometry import Points, any_heading, extent, rectangles, turned, xy

FLEET = 12
"""Ships in a lake, if there is room for them."""
LENGTH = 40
"""They are from half to twice this long."""
BEAM = 0.2
"""As a share of the length."""
BERTH = 9
"""The clear water round each ship."""
ANCHORAGE = 0.4
"""The share of the lake's breadth that ships keep to. The rest is plain water, to search for."""
_SIDE = np.array([0.5, 0.43 + 0.27j, 0.28 + 0.5j, -0.45 + 0.5j, -0.5 + 0.3j])
OUTLINE = np.concatenate([_SIDE, _SIDE[:0:-1].conj()])
"""Of a hull of length 1 and width 1, with its bow to the right."""
HULL = Material(206, 206, 200, 3, height=3)
DECKS = np.array(
    [Material(*colour, -2, height=3) for colour in [(150, 82, 66), (96, 128, 110), (132, 138, 146)]]
)
BRIDGE = Material(236, 236, 232, 8, height=8)


def ships(lake: Geometry, rng: Generator) -> Iterator[Shapes]:
    free = _anchorage(lake, any_heading(rng))
    middle, size = extent(free)
    for length in np.sort(LENGTH * 2 ** rng.uniform(-1, 1, FLEET))[::-1]:
        hull = length * (OUTLINE.real + 1j * BEAM * OUTLINE.imag)
        for _ in range(80):
            across, down = rng.uniform(-0.5, 0.5, 2)
            centre = middle + complex(across * size.real, down * size.imag)
            heading = any_heading(rng)
            berth = shapely.Polygon(xy(centre + heading * hull)).envelope.buffer(BERTH, quad_segs=2)
            if free.contains(berth):
                free = free - berth
                for shapes in _ship(centre / heading, hull, length, rng):
                    yield shapes.turned(heading)
                break


def _anchorage(lake: Geometry, side: complex) -> Geometry:
    left, top, right, bottom = turned(lake, 1 / side).bounds
    return lake & turned(shapely.box(right - ANCHORAGE * (right - left), top, right, bottom), side)


def _ship(centre: complex, hull: Points, length: float, rng: Generator) -> Iterator[Shapes]:
    deck, width = rng.choice(DECKS), BEAM * length
    yield paint((centre + hull)[None], HULL)._replace(name="ship")
    yield paint((centre + 0.94 * hull.real + 0.78j * hull.imag)[None], deck)
    hatches = centre + length * np.linspace(-0.17, 0.25, 4)
    yield paint(rectangles(hatches, 1, 0.1 * length, 0.5 * width), deck, rng.uniform(1.2, 1.5))
    yield paint(rectangles(centre - 0.34 * length, 1, 0.12 * length, 0.8 * width), BRIDGE)
