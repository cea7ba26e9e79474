"""The scenes and the ground to which a search is limited."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import WindowGrid, centres, overlapping
from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.shapes import Box, Patch, Tile
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.query.notes import listed
from rsretrieval_gui.engine.query.targets import Target
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import Ground

EDGE = 16
"""In pixels. Scenes of one frame are a little offset, and the sliver between is no new ground."""
OUTDATED = timedelta(days=90)
"""Another sensor's scene that is this much newer may show what the example's own has not seen."""


class Limits(NamedTuple):
    """Where hits may lie. All are by the name of the scene."""

    ground: Ground
    areas: Mapping[str, Patch] = {}
    """A hit's centre must lie in its scene's area, if that has one."""
    taken: Mapping[str, list[Box]] = {}
    """No hit may touch the ground of an example or a mark."""
    rivals: Mapping[str, list[FeatureMap]] = {}
    """For another sensor's scene: the maps by the example's own that may cover the same ground."""

    def narrowed(self, one: FeatureMap, windows: WindowGrid) -> WindowGrid:
        """Only the windows that touch the area's bounds."""
        area = self.areas.get(one.scene.name)
        return windows.touching(one.grid.window(area.box)) if area else windows

    def allowed(self, one: FeatureMap, windows: Ints) -> Bools:
        points = one.grid.to_pixels(centres(windows))
        free = self.in_area(one, windows) & ~self.overruled(one.scene.name, points)
        for box in self.taken.get(one.scene.name, ()):
            free &= ~overlapping(windows, one.grid.window(box))
        return free

    def in_area(self, one: FeatureMap, windows: Ints | Floats) -> Bools:
        if not (area := self.areas.get(one.scene.name)):
            return np.ones(len(windows), bool)
        import shapely

        polygon = shapely.Polygon(one.grid.to_cells(np.array(area.outline)))
        return shapely.contains_xy(polygon, centres(windows))

    def overruled(self, name: str, points: Floats) -> Bools:
        """Which of a scene's (n, 2) points the example's own sensor has seen, and so speaks for."""
        seen = np.zeros(len(points), bool)
        size = np.array(self.ground[name].box[2:])
        margin = np.minimum(EDGE, size / 2)
        for rival in self.rivals.get(name, ()):
            inside = points[~seen].clip(margin, size - margin)
            seen[~seen] = rival.sees(self.ground.reproject(inside, name, rival.scene.name))
        return seen


def in_scope(ground: Ground, scope: Scope) -> tuple[list[str], dict[str, Patch], list[str]]:
    """The scenes to search, the area as it lies on each, and notes on any that were left out."""
    scenes = [ground.named(name) for name in dict.fromkeys(scope.scenes)] or list(ground.values())
    scenes = [s for s in scenes if not scope.modalities or s.modality in scope.modalities]
    areas, notes = {}, []
    if scope.area:
        placed = ((scene, ground.reproject_patch(scope.area, scene.name)) for scene in scenes)
        areas = {s.name: area for s, area in placed if area and area.box.intersection(s.box)}
        scenes = [scene for scene in scenes if scene.name in areas]
    if scope.since or scope.until:
        if undated := [scene.name for scene in scenes if not scene.date]:
            notes.append(
                f"The filter by date leaves out what has no known date: {listed(undated)}. "
                "Give each scene its date, or clear that filter."
            )
        first, last = _day(scope.since or "0001-01-01"), _day(scope.until or "9999-12-31")
        scenes = [scene for scene in scenes if scene.date and first <= _day(scene.date) <= last]
    return [scene.name for scene in scenes], areas, notes


def limits_of(
    ground: Ground, query: Query, targets: Mapping[str, Target], areas: Mapping[str, Patch]
) -> Limits:
    """A place that is an example, or is confirmed, on a searched scene is listed no second time.

    On scenes that are searched without it, it is a hit like any other. A wrong mark holds only for
    the day of its scene, since what is sought may be there on another.
    """
    listed_already = [Tile(patch.scene, patch.box) for patch in query.patches] + [*query.relevant]
    taken = defaultdict[str, list[Box]](list)
    for tiles, any_day in ((listed_already, True), (query.wrong, False)):
        for source, boxes in boxes_by_scene(tiles).items():
            if source not in ground or (any_day and source not in targets):
                continue
            for name in targets.keys() & {source, *ground.neighbours(source)}:
                if any_day or ground.same_day(source, name):
                    placed = ground.reproject_boxes(boxes, source, name)
                    taken[name] += filter(None, (clipped(box, ground[name]) for box in placed))
    rivals = {
        name: [
            targets[other].map
            for other in ground.neighbours(name)
            if other in targets and targets[other].own_sensor
            if not _outdated(ground[other], ground[name])
        ]
        for name, target in targets.items()
        if not target.own_sensor
    }
    return Limits(ground, areas, dict(taken), rivals)


def boxes_by_scene(tiles: Iterable[Tile]) -> dict[str, Floats]:
    boxes = defaultdict(list)
    for tile in tiles:
        boxes[tile.scene].append(tile.box)
    return {scene: np.array(own, float) for scene, own in boxes.items()}


def clipped(box: Floats, scene: Scene) -> Box | None:
    """The whole pixels of a fractional box that lie in the scene."""
    if not np.isfinite(box).all():
        return None
    return Box(*np.rint(box).astype(int).tolist()).intersection(scene.box)


def _outdated(scene: Scene, by: Scene) -> bool:
    return bool(scene.date and by.date and _day(by.date) - _day(scene.date) > OUTDATED)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text[:10])
    except ValueError:
        raise RetrievalError(f"'{text}' is not a date: write it as 2023-05-13.") from None
