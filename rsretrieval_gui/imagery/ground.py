"""Which scenes cover the same ground, and where a shape on one lies on another."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.wording import listed
from rsretrieval_gui.core.work import Offset, find_offset
from rsretrieval_gui.imagery.georef import Georef
from rsretrieval_gui.imagery.scene import Scene

METRES_PER_DEGREE = 111_320


class Ground(dict[str, Scene]):
    """Scenes by name, with the offsets that were set or measured between them. Don't change it."""

    def __init__(self, scenes: Iterable[Scene], offsets: Iterable[Offset] = ()) -> None:
        """Of two offsets between the same scenes, the first counts."""
        super().__init__((scene.name, scene) for scene in scenes)
        self._offsets = tuple(offsets)

    @classmethod
    def of(cls, scenes: Mapping[str, Scene]) -> "Ground":
        return scenes if isinstance(scenes, Ground) else cls(scenes.values())

    def named(self, name: str) -> Scene:
        """The scene of a name that a user gave."""
        if name not in self:
            raise unknown_scene(name, self)
        return self[name]

    def offset(self, first: str, second: str) -> Offset | None:
        """Between two scenes: as it was set or measured, or else by way of other scenes."""
        if direct := find_offset(self._offsets, first, second):
            return direct
        if first == second or second not in (shifts := self._shifts.get(first, {})):
            return None
        return Offset(first, second, *(shifts[second] - shifts[first]).tolist())

    def neighbours(self, name: str) -> list[str]:
        """The other scenes that may overlap or touch this one: their bounding circles meet."""
        if not is_located(self[name]) or len(self) == 1:
            return []
        names, centres, radii = self._circles
        *centre, radius = _circle(self[name].georef, self[name].box)
        slack = max((math.hypot(offset.east, offset.north) for offset in self._offsets), default=0)
        near = np.linalg.norm(centres - centre, axis=1) <= 1.01 * (radii + radius) + 2 * slack
        return [other for other in names[near].tolist() if other != name]

    def days_apart(self, first: str, second: str) -> int:
        """How far apart two scenes were taken. It is 0 unless both dates are known."""
        one, other = self[first].date, self[second].date
        return abs(iso_date(one) - iso_date(other)).days if one and other else 0

    def reproject(self, points: ArrayLike, source: str, target: str) -> Floats:
        """(n, 2) pixel positions on one scene as positions on another; NaN where there are none."""
        return reproject(points, self[source], self[target], self.offset(source, target))

    def reproject_patch(self, patch: Patch, target: str) -> Patch | None:
        return reproject_patch(
            patch, self.named(patch.scene), self[target], self.offset(patch.scene, target)
        )

    def reproject_boxes(self, boxes: Floats, source: str, target: str) -> Floats:
        """(n, 4) boxes with the same centres and ground size, upright on the other scene."""
        if source == target:
            return boxes
        middles = boxes[:, :2] + boxes[:, 2:] / 2
        points = np.vstack([middles, *(middles + axis * boxes[:, 2:] for axis in np.eye(2))])
        centres, *ends = np.split(self.reproject(points, source, target), 3)
        across, down = (end - centres for end in ends)
        sizes = np.column_stack([np.hypot(*across.T), np.hypot(*down.T)])
        turned = np.abs(across[:, 1]) > np.abs(across[:, 0])  # By nearer a quarter than not.
        sizes[turned] = sizes[turned, ::-1]
        return np.hstack([centres - sizes / 2, sizes])

    @cached_property
    def _shifts(self) -> dict[str, dict[str, Floats]]:
        """For each scene with an offset: the metres east and north of all that it is linked to."""
        linked: dict[str, dict[str, Floats]] = {}
        for offset in self._offsets:
            one, other = (
                linked.setdefault(n, {n: np.zeros(2)}) for n in (offset.first, offset.second)
            )
            if one is not other:
                step = one[offset.first] - other[offset.second] + (offset.east, offset.north)
                one |= {name: shift + step for name, shift in other.items()}
                linked |= dict.fromkeys(other, one)
        return linked

    @cached_property
    def _circles(self) -> tuple[np.ndarray, Floats, Floats]:
        """The names, the centres (n, 3) in space and the radii in metres of the located scenes."""
        located = [scene for scene in self.values() if is_located(scene)]
        return np.array([scene.name for scene in located], object), *bounding_circles(located)


def unknown_scene(name: str, known: Iterable[str]) -> RetrievalError:
    names = listed(known) or "none yet"
    return RetrievalError(f"The project has no scene '{name}'. Its scenes: {names}.")


def iso_date(text: str) -> date:
    try:
        return date.fromisoformat(text[:10])
    except ValueError:
        raise RetrievalError(f"'{text}' is not a date: write it as 2023-05-13.") from None


def is_located(scene: Scene) -> bool:
    return scene.georef.located and not scene.chips


def reproject(
    points: ArrayLike, source: Scene, target: Scene, offset: Offset | None = None
) -> Floats:
    """(n, 2) pixel positions in `source` as positions in `target`; NaN where there are none."""
    points = np.asarray(points, float).reshape(-1, 2)
    if source is target:
        return points
    if not (is_located(source) and is_located(target)):
        return np.full_like(points, np.nan)
    lonlat = source.georef.to_lonlat(points)
    if offset:
        lonlat[:, 0] += offset.east / METRES_PER_DEGREE / np.cos(np.radians(lonlat[:, 1]))
        lonlat[:, 1] += offset.north / METRES_PER_DEGREE
    return locate(lonlat, target)


def reproject_patch(
    patch: Patch, source: Scene, target: Scene, offset: Offset | None = None
) -> Patch | None:
    """To a thousandth of a pixel: the noise of projecting would widen a box by a whole one."""
    outline = reproject(patch.outline, source, target, offset).round(3)
    if not np.isfinite(outline).all():
        return None
    return Patch(target.name, tuple((col, row) for col, row in outline.tolist()))


def locate(lonlat: Floats, scene: Scene) -> Floats:
    """(n, 2) degrees as pixel positions in a located scene; NaN where there are none."""
    with np.errstate(invalid="ignore"):
        points = scene.georef.from_lonlat(lonlat)
        # Far from the ground that it was made for, a projection can answer with any number.
        error = np.linalg.norm(in_space(scene.georef.to_lonlat(points)) - in_space(lonlat), axis=1)
        return np.where((error < 2000)[:, None], points, np.nan)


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


def pixel_areas(scene: Scene, points: Floats) -> Floats:
    """Square metres of the ellipsoid under the pixel at each of (n, 2) located points."""
    from pyproj import Geod

    starts = scene.georef.to_lonlat(np.vstack([points, points]))
    ends = scene.georef.to_lonlat(np.vstack([points + step for step in np.eye(2)]))
    bearings, _, lengths = np.reshape(Geod(ellps="WGS84").inv(*starts.T, *ends.T), (3, 2, -1))
    return lengths.prod(0) * np.abs(np.sin(np.radians(bearings[0] - bearings[1])))
