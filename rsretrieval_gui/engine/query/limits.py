"""The scenes and the ground to which a search is limited."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.grid import Lattice, centres, overlapping
from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.scene_index import SceneIndex
from rsretrieval_gui.engine.query.examples import Example, drawn
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import bounding_circles, carry_patch, in_space, is_located


class Limits(NamedTuple):
    """By scene name."""

    taken: Mapping[str, list[Box]]
    """Ground that no hit may touch."""
    areas: Mapping[str, Patch]
    """Ground in which a hit's centre must lie."""

    def narrowed(self, index: SceneIndex, lattice: Lattice) -> Lattice:
        """Only the windows that touch the area's bounds."""
        area = self.areas.get(index.scene.name)
        return lattice.touching(index.grid.window(area.box)) if area else lattice

    def untaken(self, index: SceneIndex, windows: Ints) -> Bools:
        free = np.ones(len(windows), bool)
        for box in self.taken.get(index.scene.name, ()):
            if box.intersection(index.scene.box):
                free &= ~overlapping(windows, index.grid.window(box))
        return free

    def in_area(self, index: SceneIndex, windows: Ints | Floats) -> Bools:
        if not (area := self.areas.get(index.scene.name)):
            return np.ones(len(windows), bool)
        import shapely

        polygon = shapely.Polygon(index.grid.to_cells(np.array(area.outline)))
        return shapely.contains_xy(polygon, centres(windows))


def in_scope(catalogue: Catalogue, scope: Scope) -> list[SceneIndex]:
    named = [catalogue[name] for name in dict.fromkeys(scope.scenes)]
    dated = scope.since or scope.until
    return [
        index
        for index in named or catalogue.indexes.values()
        if (not scope.modalities or index.scene.modality in scope.modalities)
        and (
            not dated
            or (scope.since or "0") <= (index.scene.date or "")[:10] <= (scope.until or "9")
        )
    ]


def limits_of(
    catalogue: Catalogue, query: Query, examples: list[Example], indexes: list[SceneIndex]
) -> tuple[Limits, list[SceneIndex]]:
    """The ground that is ruled out or in, and the scenes that are left.

    The query's own ground is left out of every scene, unless the analyst has asked for other scenes
    only: they then want to see it there. Marked ground is left out of its modality.
    """
    areas = {}
    if area := query.scope.area:
        source = catalogue[area.scene].scene
        carried = ((index, carry_patch(area, source, index.scene)) for index in indexes)
        areas = {i.scene.name: p for i, p in carried if p and p.box.intersection(i.scene.box)}
        indexes = [index for index in indexes if index.scene.name in areas]
    names = {index.scene.name for index in indexes}
    own = [drawn(catalogue, patch) for patch in query.patches if patch.scene in names]
    marked = [drawn(catalogue, tile.patch) for tile in (*query.relevant, *query.wrong)]
    marked = [mark for mark in marked if mark.patch.box.intersection(mark.scene.box)]
    taken = defaultdict(list)
    for example in (*own, *marked):
        for scene in _scenes_over(example, [index.scene for index in indexes]):
            alike = example in own or scene.modality == example.scene.modality
            if alike and (patch := carry_patch(example.patch, example.scene, scene)):
                taken[scene.name].append(patch.box)
    return Limits(taken, areas), indexes


def _scenes_over(example: Example, scenes: list[Scene]) -> list[Scene]:
    """Those of `scenes` that may cover the example's ground."""
    others = [scene for scene in scenes if scene is not example.scene and is_located(scene)]
    if not others or not is_located(example.scene):
        return [example.scene]
    place = in_space(example.scene.georef.to_lonlat(example.box.centre))
    middles, radii = bounding_circles(others)
    near = np.linalg.norm(middles - place, axis=1) < radii + max(example.size_at(1))
    return [example.scene, *(scene for scene, close in zip(others, near, strict=True) if close)]
