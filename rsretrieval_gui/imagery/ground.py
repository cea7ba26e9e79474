"""Finding the same ground in another scene."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.work import Offset
from rsretrieval_gui.imagery.georef import Georef
from rsretrieval_gui.imagery.scene import Scene

METRES_PER_DEGREE = 111_320


def is_located(scene: Scene) -> bool:
    return scene.georef.located and not scene.chips


def carry(points: ArrayLike, source: Scene, target: Scene, offset: Offset | None = None) -> Floats:
    """(n, 2) pixel positions in `source` as positions in `target`; NaN where there are none."""
    points = np.asarray(points, float).reshape(-1, 2)
    if source.name == target.name:
        return points
    if not (is_located(source) and is_located(target)):
        return np.full_like(points, np.nan)
    lonlat = source.georef.to_lonlat(points)
    if offset:
        lonlat[:, 0] += offset.east / METRES_PER_DEGREE / np.cos(np.radians(lonlat[:, 1]))
        lonlat[:, 1] += offset.north / METRES_PER_DEGREE
    return locate(lonlat, target)


def locate(lonlat: Floats, scene: Scene) -> Floats:
    """(n, 2) degrees as pixel positions in a located scene; NaN where there are none."""
    with np.errstate(invalid="ignore"):
        points = scene.georef.from_lonlat(lonlat)
        # Far from the ground that it was made for, a projection can answer with any number.
        error = np.linalg.norm(in_space(scene.georef.to_lonlat(points)) - in_space(lonlat), axis=1)
        return np.where((error < 2000)[:, None], points, np.nan)


def carry_patch(patch: Patch, source: Scene, target: Scene) -> Patch | None:
    outline = carry(patch.outline, source, target)
    if not np.isfinite(outline).all():
        return None
    return Patch(target.name, tuple((col, row) for col, row in outline.tolist()))


def in_space(lonlat: Floats) -> Floats:
    """(n, 3) metres from the centre of a round Earth, where distances know no antimeridian."""
    lon, lat = np.radians(lonlat).T
    directions = np.column_stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    )
    return directions * np.degrees(METRES_PER_DEGREE)


def bounding_circles(scenes: list[Scene]) -> tuple[Floats, Floats]:
    """The centres (n, 3) in space and the radii (n,) in metres of located scenes."""
    circles = np.array([_circle(scene.georef, scene.box) for scene in scenes])
    return circles[:, :3], circles[:, 3]


@lru_cache(maxsize=4096)
def _circle(georef: Georef, box: Box) -> tuple[float, ...]:
    centre, *corners = in_space(georef.to_lonlat([box.centre, *box.corners]))
    return (*centre, np.linalg.norm(corners - centre, axis=1).max())
