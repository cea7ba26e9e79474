"""Finding the scenes that a feature of a vector file belongs to, by name or by place."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import PureWindowsPath

import numpy as np
import shapely
from shapely import Geometry, STRtree

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.engine.answers.patch_columns import as_text
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import bounding_circles, in_space, is_located, unknown_scene

CONTINENT_METRES = 2e6
GLOBE_METRES = 2e7


class SceneFinder:
    """Each lookup takes about the same time, however many scenes there are."""

    def __init__(self, scenes: Mapping[str, Scene]) -> None:
        self._scenes = scenes
        self._located = [scene for scene in scenes.values() if is_located(scene)]
        self._by_name = defaultdict[str, list[Scene]](list)
        self._by_file = defaultdict[str, list[Scene]](list)
        for scene in scenes.values():
            self._by_name[as_text(scene.name).casefold()].append(scene)
            self._by_file[_folded(scene.path).name].append(scene)

    def named(self, text: str) -> Scene:
        """The scene with this name, or this file, in any letter case and from any folder."""
        if text in self._scenes:
            return self._scenes[text]
        file = _folded(text)
        ending, namesakes = f"/{file.as_posix().lstrip('/')}", self._by_file[file.name]
        for found in (
            self._by_name[text.casefold()],
            [scene for scene in namesakes if _folded(scene.path).as_posix().endswith(ending)],
            namesakes,
            [scene for name in sorted({file.name, file.stem}) for scene in self._by_name[name]],
        ):
            if len(found) > 1:
                raise RetrievalError(f"'{text}' could be {' or '.join(s.name for s in found)}.")
            if found:
                return found[0]
        raise unknown_scene(text, self._scenes)

    def near(self, shapes: Iterable[Geometry]) -> list[Scene]:
        """The scenes that may hold some of these shapes, which are in degrees."""
        if not self._located:
            return []
        (centres, radii, tree), found = self._index, set()
        for shape in shapes:
            corners = in_space(shapely.get_coordinates(shape))
            centre = corners.mean(0, keepdims=True)
            radius = _widened(np.linalg.norm(corners - centre, axis=1).max(keepdims=True))
            hits = tree.query(_squares(centre, radius)[0])
            gaps = np.linalg.norm(centres[hits] - centre, axis=1)
            found.update(hits[gaps <= radii[hits] + radius].tolist())
        return [self._located[number] for number in sorted(found)]

    @cached_property
    def _index(self) -> tuple[Floats, Floats, STRtree]:
        """A ball in space around each scene, which knows neither poles nor antimeridian."""
        with np.errstate(invalid="ignore"):
            centres, radii = bounding_circles(self._located)
        radii = _widened(radii)
        return centres, radii, STRtree(_squares(centres, radii))


def _folded(path: str) -> PureWindowsPath:
    """It splits at either slash."""
    return PureWindowsPath(as_text(path).casefold())


def _widened(radii: Floats) -> Floats:
    """Edges bulge past their corners: a little, or for a map of the world without limit."""
    return np.where(radii < CONTINENT_METRES, 1.1 * radii, GLOBE_METRES)


def _squares(centres: Floats, radii: Floats) -> list[Geometry]:
    """The bounds of balls as seen from above the pole, since the tree has two dimensions."""
    x, y, _ = centres.T
    return list(shapely.box(x - radii, y - radii, x + radii, y + radii))
