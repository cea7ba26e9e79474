"""Plane geometry. A point is the complex number col + i row, so that to turn is to multiply."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from shapely import Geometry, Polygon

from rsretrieval_gui.core.arrays import Bools, Floats

Points = NDArray[np.complexfloating[Any, Any]]


def points_of(geometry: Geometry) -> Points:
    return shapely.get_coordinates(geometry).view(complex)[:, 0]


def xy(points: Points) -> Floats:
    """(..., 2) coordinates, as shapely and Pillow take them."""
    return np.ascontiguousarray(points, complex)[..., None].view(float)


def inside(area: Geometry, points: Points) -> Bools:
    shapely.prepare(area)
    return shapely.contains_xy(area, points.real, points.imag)


def pieces(geometry: Geometry) -> list[Polygon]:
    """The separate polygons of a geometry, without slivers."""
    return [part for part in shapely.get_parts(geometry) if part.area > 20]


def turned(geometry: Geometry, heading: complex) -> Geometry:
    return shapely.transform(geometry, lambda at: xy((at[:, 0] + 1j * at[:, 1]) * heading))


def any_heading(rng: Generator) -> complex:
    return np.exp(2j * np.pi * rng.random())


def rectangles(
    centre: ArrayLike, heading: ArrayLike, length: ArrayLike, width: ArrayLike
) -> Points:
    """(n, 4) corners. The arguments broadcast, and `length` lies along the unit `heading`."""
    centre, heading, length, width = (
        np.asarray(value)[..., None] for value in (centre, heading, length, width)
    )
    corners = length * np.array([-0.5, 0.5, 0.5, -0.5]) + width * np.array(
        [-0.5j, -0.5j, 0.5j, 0.5j]
    )
    return (centre + heading * corners).reshape(-1, 4)


def discs(centre: Points, radius: ArrayLike) -> Points:
    """(n, 20) points round each centre. The radius is one for all, or one for each."""
    circle = np.exp(2j * np.pi * np.arange(20) / 20)
    return centre.reshape(-1, 1) + np.reshape(radius, (-1, 1)) * circle


def strokes(start: Points, end: Points, width: float) -> Points:
    """(n, 4) corners of bars from each start to its end, a little too long, to close the joints."""
    run = end - start
    return rectangles((start + end) / 2, np.exp(1j * np.angle(run)), abs(run) + width / 4, width)


def ribbon(line: Points, width: float) -> Points:
    """(n - 1, 4) corners of a band along a line of n points."""
    return strokes(line[:-1], line[1:], width)


def lattice(centre: complex, size: complex, step: complex) -> Points:
    """As many points `step` apart as fit round `centre` in a rectangle of `size`."""
    cols, rows = int(size.real / step.real), int(size.imag / step.imag)
    across = (np.arange(cols) - (cols - 1) / 2) * step.real
    down = (np.arange(rows) - (rows - 1) / 2) * step.imag
    return (centre + across + 1j * down[:, None]).ravel()


def extent(area: Geometry) -> tuple[complex, complex]:
    """The centre and the size of the area's bounding box."""
    left, top, right, bottom = area.bounds
    return complex(left + right, top + bottom) / 2, complex(right - left, bottom - top)


def halves(area: Polygon, rng: Generator, skew: float = 0) -> list[Polygon]:
    """Cut the area across its longer side, about `skew` radians off square."""
    centre, size = extent(area)
    heading, length = (1, size.real) if size.real > size.imag else (1j, size.imag)
    cut = centre + heading * length * rng.uniform(-0.17, 0.17)
    reach = 2 * abs(size)
    normal = heading * np.exp(1j * rng.normal(0, skew))
    sides = rectangles(cut + normal * reach / 2 * np.array([-1, 1]), normal, reach, reach)
    return pieces(shapely.intersection(area, shapely.polygons(xy(sides))))


def parcels(area: Geometry, rng: Generator, size: float, skew: float = 0) -> Iterator[Polygon]:
    """Halve the area until no part is much more than `size` across."""
    for part in pieces(area):
        if part.area < (size * rng.uniform(0.7, 1.4)) ** 2:
            yield part
        else:
            for half in halves(part, rng, skew):
                yield from parcels(half, rng, size, skew)
