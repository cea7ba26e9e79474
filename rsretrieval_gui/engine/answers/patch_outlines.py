"""From polygons and points on the ground to the outlines of patches in a scene's pixels."""

import numpy as np
import shapely
from shapely import Geometry, Polygon

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box, Point
from rsretrieval_gui.export.footprints import mended
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import is_located, locate

Outline = tuple[Point, ...]

DECIMALS = 2
"""Of a pixel. The rest is the noise of projecting, which would make equal patches differ."""


def usable_parts(shape: Geometry | None) -> list[Geometry]:
    """A shape's polygons or, if it has none, its points. A point beside them only bears a label."""
    parts = shapely.get_parts(shapely.get_parts(shape))  # A collection may hold multi-polygons.
    polygons, points = (
        [part for part in parts if isinstance(part, kind) and not part.is_empty]
        for kind in (Polygon, shapely.Point)
    )
    if not (usable := polygons or points):
        raise RetrievalError(
            f"It is a {shape.geom_type}, not a polygon or a point."
            if shape
            else "It has no usable geometry."
        )
    if not (np.abs(shapely.get_coordinates(usable)) <= (360, 90)).all():
        raise RetrievalError(
            "Its coordinates are off the globe: check the file's coordinate system, and that "
            "longitude comes before latitude."
        )
    return usable


def outlines_on(
    scene: Scene, parts: list[Geometry], least_inside: float, point_size: int
) -> list[Outline]:
    """Each polygon that has more than the share `least_inside` in the scene, or a square of
    `point_size` pixels around each point in it."""
    if not is_located(scene):
        return []
    if isinstance(parts[0], shapely.Point):
        centres = locate(shapely.get_coordinates(parts), scene).round(DECIMALS)
        inside = ((centres >= 0) & (centres < (scene.width, scene.height))).all(1)
        corners = np.floor(centres[inside] - point_size / 2 + 0.5).astype(int).tolist()
        squares = (Box(col, row, point_size, point_size) for col, row in corners)
        return [box.corners for square in squares if (box := square.intersection(scene.box))]
    frame = shapely.box(0, 0, scene.width, scene.height)
    return [
        _outline(part)
        for part in shapely.get_parts(in_pixels(parts, scene))
        if (part & frame).area > least_inside * part.area
    ]


def in_pixels(polygons: list[Geometry], scene: Scene) -> Geometry:
    """As one shape, with halves that were cut at the antimeridian joined again."""
    placed = shapely.transform(polygons, lambda lonlat: locate(lonlat, scene).round(DECIMALS))
    return shapely.union_all(
        [mended(part) for part in placed if np.isfinite(shapely.get_coordinates(part)).all()]
    )


def _outline(polygon: Polygon) -> Outline:
    """Clockwise on screen from the top left, as a box is, without points that add no shape.

    A patch has one ring, so it reaches each hole along a cut of no width.
    """
    plain = shapely.orient_polygons(polygon.simplify(2 * 10**-DECIMALS).normalize())
    outline, *holes = (np.array(ring.coords[:-1]) for ring in shapely.get_rings(plain))
    outline = np.roll(outline, -outline.sum(1).argmin(), axis=0)
    for hole in holes:
        nearest = np.linalg.norm(outline - hole[0], axis=1).argmin()
        outline = np.vstack([outline[: nearest + 1], hole, hole[:1], outline[nearest:]])
    return tuple((col + 0.0, row + 0.0) for col, row in outline.tolist())
