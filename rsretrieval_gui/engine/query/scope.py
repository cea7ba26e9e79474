"""The scenes and the ground to which a search is limited."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.grid import WindowGrid, centres, overlapping
from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.shapes import Box, Patch, Tile
from rsretrieval_gui.core.wording import listed
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.query.targets import Target
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import Ground, iso_date

EDGE = 16
"""In pixels. Scenes of one frame are a little offset, and the sliver between is no new ground."""
SAME_SEASON = 90
"""In days. Scenes that are further apart may each show what the other does not."""


class Limits(NamedTuple):
    """Where hits may lie. All are by the name of the scene."""

    ground: Ground
    areas: Mapping[str, Patch] = {}
    """A hit's centre must lie in its scene's area, if that has one."""
    excluded: Mapping[str, list[Box]] = {}
    """The ground of the examples and the marks, which no hit may touch."""
    wrong: Mapping[str, list[Box]] = {}
    """The part of that which is marked wrong, and is no part of a site either."""
    preferred: Mapping[str, list[FeatureMap]] = {}
    """For another modality's scene: maps of the example's own, which speak for what they see."""

    def narrowed(self, one: FeatureMap, windows: WindowGrid) -> WindowGrid:
        """Only the windows that touch the area's bounds."""
        area = self.areas.get(one.scene.name)
        return windows.touching(one.grid.window(area.box)) if area else windows

    def allowed(self, one: FeatureMap, windows: Ints) -> Bools:
        points = one.grid.to_pixels(centres(windows))
        free = self.in_area(one.scene.name, points) & ~self._left_to_others(one.scene.name, points)
        for box in self.excluded.get(one.scene.name, ()):
            free &= ~overlapping(windows, one.grid.window(box))
        return free

    def in_area(self, name: str, points: Floats) -> Bools:
        """Which of a scene's (n, 2) points lie in the area, if there is one."""
        if not (area := self.areas.get(name)):
            return np.ones(len(points), bool)
        import shapely

        return shapely.intersects_xy(shapely.Polygon(area.outline), points)

    def left_out_of_sites(self, name: str, points: Floats) -> Bools:
        """Which of a scene's (n, 2) points are marked wrong, or left to the example's modality."""
        out, dots = self._left_to_others(name, points), np.hstack([points, np.zeros_like(points)])
        for box in self.wrong.get(name, ()):
            out |= overlapping(dots, box.padded(1))
        return out

    def _left_to_others(self, name: str, points: Floats) -> Bools:
        seen = np.zeros(len(points), bool)
        size = np.array(self.ground[name].box[2:])
        margin = np.minimum(EDGE, size / 2)
        for own in self.preferred.get(name, ()):
            inside = points[~seen].clip(margin, size - margin)
            seen[~seen] = own.sees(self.ground.reproject(inside, name, own.scene.name))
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
        first, last = iso_date(scope.since or "0001-01-01"), iso_date(scope.until or "9999-12-31")
        scenes = [scene for scene in scenes if scene.date and first <= iso_date(scene.date) <= last]
    return [scene.name for scene in scenes], areas, notes


def limits_of(
    ground: Ground, query: Query, targets: Mapping[str, Target], areas: Mapping[str, Patch]
) -> Limits:
    """A place that is an example, or is confirmed, on a searched scene is listed no second time.

    On scenes that are searched without it, it is a hit like any other. A wrong mark does not hold
    on a scene of another date, since what is sought may be there then.
    """
    known = [Tile(patch.scene, patch.box) for patch in query.patches] + [*query.relevant]
    known = [tile for tile in known if tile.scene in targets]
    wrong = _placed(query.wrong, ground, targets, lambda *pair: not ground.days_apart(*pair))
    excluded = _placed(known, ground, targets, lambda *_: True)
    for name, boxes in wrong.items():
        excluded.setdefault(name, []).extend(boxes)
    own = {name for name, target in targets.items() if not target.scorer.bridge.name}
    preferred = {
        name: [
            targets[other].map
            for other in ground.neighbours(name)
            if other in own and ground.days_apart(name, other) <= SAME_SEASON
        ]
        for name in targets.keys() - own
    }
    return Limits(ground, areas, excluded, wrong, preferred)


def _placed(
    tiles: Iterable[Tile],
    ground: Ground,
    targets: Mapping[str, Target],
    applies: Callable[[str, str], bool],
) -> dict[str, list[Box]]:
    """The tiles' ground on each searched scene, where `applies(own scene, that scene)`."""
    found = defaultdict[str, list[Box]](list)
    for source, boxes in boxes_by_scene(tile for tile in tiles if tile.scene in ground).items():
        for name in targets.keys() & {source, *ground.neighbours(source)}:
            if applies(source, name):
                placed = ground.reproject_boxes(boxes, source, name)
                found[name] += filter(None, (clipped(box, ground[name]) for box in placed))
    return dict(found)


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
