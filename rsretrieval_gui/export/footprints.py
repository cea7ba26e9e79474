"""Where a part of a scene lies on the ground."""

import math

import numpy as np
import shapely
from shapely import Geometry, Polygon, affinity

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import Georef, Scene

WORLD = shapely.box(-180, -90, 180, 90)
LONGEST_EDGE = 256
"""In pixels. A straight edge on a scene is a curve in degrees."""


def frame_of(scene: Scene, box: Box) -> tuple[Georef, Box]:
    """The georeferencing that holds at `box`, and the box in that georeferencing's pixels.

    On a sheet of chips that is one chip's own, and there is none for a box that spans several.
    """
    if not (chips := scene.chips):
        return scene.georef, box
    index = chips.at(*box.centre)
    if index is None or (slot := chips.box(index)).intersection(box) != box:
        return Georef(), box
    own = scene.chip_georef(index)
    if not own.located:
        return Georef(), box
    whole = Box(0, 0, round(2 * own.centre[0]), round(2 * own.centre[1]))
    stretched = own.cropped(whole, (whole.width / slot.width, whole.height / slot.height))
    return stretched, box._replace(col=box.col - slot.col, row=box.row - slot.row)


def footprint(scene: Scene, shape: Geometry) -> Geometry | None:
    """An area in source pixels as WGS 84 degrees, or None if it has no position.

    As RFC 7946 asks, it is cut in two at the antimeridian, and outer rings run anticlockwise.
    """
    left, top, right, bottom = shape.bounds
    col, row = math.floor(left), math.floor(top)
    georef, box = frame_of(scene, Box(col, row, math.ceil(right) - col, math.ceil(bottom) - row))
    if not georef.located:
        return None
    shape = affinity.translate(shape, box.col - col, box.row - row)
    parts = []
    for polygon in shapely.get_parts(shapely.segmentize(shape, LONGEST_EDGE)):
        rings = [georef.to_lonlat(ring.coords) for ring in shapely.get_rings(polygon)]
        if not np.isfinite(np.vstack(rings)).all():
            return None
        outer, *holes = map(_enclosed, rings)
        parts.append(outer.difference(shapely.union_all(holes)) if holes else outer)
    return shapely.orient_polygons(shapely.union_all(parts))


def _enclosed(ring: Floats) -> Geometry:
    """The ground inside a closed ring of (n, 2) degrees."""
    lon, lat = np.unwrap(ring[:, 0], period=360), ring[:, 1]
    if abs(lon[-1] - lon[0]) > 180:  # It has gone round a pole.
        pole = math.copysign(90, lat.mean())
        lon, lat = np.r_[lon, lon[-1], lon[0]], np.r_[lat, pole, pole]
    area = mended(Polygon(np.c_[lon, lat]))
    if WORLD.covers(area):
        return area
    turns = [affinity.translate(area, turn) & WORLD for turn in (-360, 0, 360)]
    parts = shapely.get_parts(turns)
    return shapely.union_all(parts[shapely.area(parts) > 0])


def mended(shape: Geometry) -> Geometry:
    """The area that an outline encloses, even one that crosses itself."""
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)
