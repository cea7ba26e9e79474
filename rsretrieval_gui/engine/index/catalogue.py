"""All of a project's scenes as one extractor sees them."""

import math
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling, centres, overlapping
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.index.scene_index import MOSTLY, SceneIndex
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Extractor, Model
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.search.space import Centring
from rsretrieval_gui.storage.models import Sensor

SAME_SCALE = 1.25
"""Resolutions within this ratio are compared without resampling."""
SAMPLE_TILES = 2048
SAMPLE_SHARDS = 64


class Group(NamedTuple):
    """Scenes whose features can be compared directly."""

    sensor: Sensor
    chip_size: int | None
    indexes: list[SceneIndex]


class Background(NamedTuple):
    vectors: Floats
    """Typical tiles of a modality, in random order."""
    centring: Centring


def same_scale(one: float | None, other: float | None) -> bool:
    """An unknown resolution is taken to be the other one."""
    return not one or not other or abs(math.log(one / other)) <= math.log(SAME_SCALE)


class Catalogue:
    def __init__(
        self, extractor: Extractor, tiling: Tiling, root: Path, device: Callable[[], Device]
    ) -> None:
        self.extractor, self.tiling, self.root, self.device = extractor, tiling, root, device
        self.indexes: dict[str, SceneIndex] = {}
        self._reduced: dict[tuple[str, float], SceneIndex] = {}
        self.remembered: LRUCache[Hashable, Any] = LRUCache(8192)
        """Costly results that depend only on pixels and the extractor."""
        self._model: Model | None = None
        self._loading = False
        self._backgrounds: LRUCache[object, tuple[object, Background]] = LRUCache(16)

    def follow(self, scenes: Iterable[Scene]) -> None:
        """Make `scenes` the ones that are catalogued."""
        self.indexes = {
            scene.name: known
            if (known := self.indexes.get(scene.name)) and known.scene is scene
            else SceneIndex(scene, self.extractor, self.tiling, self.root)
            for scene in scenes
        }

    def __getitem__(self, name: str) -> SceneIndex:
        if name not in self.indexes:
            raise unknown_scene(name, self.indexes)
        return self.indexes[name]

    def at(self, index: SceneIndex, resolution: float | None) -> SceneIndex:
        """`index`, or where `resolution` is coarser, the scene's reduced one, perhaps still empty.

        Two sensors are matched best at one scale, so the finer is indexed again at the coarser's.
        """
        if not resolution or same_scale(index.resolution, resolution):
            return index
        if resolution < (index.resolution or 0):
            return index
        scene, key = index.scene, (index.scene.name, resolution)
        if key not in self._reduced or self._reduced[key].scene is not scene:
            self._reduced[key] = SceneIndex(
                scene, self.extractor, self.tiling, self.root, resolution
            )
        return self._reduced[key]

    def group_at(self, group: Group, resolution: float | None) -> Group:
        if self.at(group.indexes[0], resolution) is group.indexes[0]:
            return group
        indexes = [self.at(index, resolution) for index in group.indexes]
        return Group(Sensor(group.sensor.modality, resolution), None, indexes)

    @property
    def damaged(self) -> bool:
        """Whether a search has found shards that need to be indexed again."""
        return any(index.damaged for index in (*self.indexes.values(), *self._reduced.values()))

    def model(self) -> Steps[Model]:
        if self._model is None:
            if self._loading:  # By a job that this one has overtaken.
                raise RetrievalError("The network is still being loaded.")
            self._loading = True
            try:
                self._model = yield from self.extractor.load(self.device())
            finally:
                self._loading = False
        return self._model

    def groups(self, indexes: Iterable[SceneIndex] | None = None) -> list[Group]:
        groups: list[Group] = []
        for index in self.indexes.values() if indexes is None else indexes:
            scene = index.scene
            sensor = Sensor(scene.modality, index.resolution)
            size = scene.chips.size if scene.chips else None
            for group in groups:
                if (
                    (group.sensor.modality, group.chip_size) == (sensor.modality, size)
                    and bool(group.sensor.resolution) == bool(sensor.resolution)
                    and same_scale(group.sensor.resolution, sensor.resolution)
                ):
                    group.indexes.append(index)
                    break
            else:
                groups.append(Group(sensor, size, [index]))
        return groups

    def of_modality(self, modality: str) -> list[SceneIndex]:
        return [index for index in self.indexes.values() if index.scene.modality == modality]

    def background(self, modality: str, resolution: float | None = None) -> Background:
        """The same index always gives the same sample. It is empty where nothing is indexed."""
        indexes = [self.at(index, resolution) for index in self.of_modality(modality)]
        key = tuple(index.folder for index in indexes)
        state = [index.stored for index in indexes]
        if key not in self._backgrounds or self._backgrounds[key][0] != state:
            vectors = self._sample(indexes)
            centring = self.centring(vectors, *(index.scene for index in indexes))
            self._backgrounds[key] = state, Background(vectors, centring)
        return self._backgrounds[key][1]

    def centring(self, vectors: Floats, *scenes: Scene) -> Centring:
        """Of typical vectors of `scenes`.

        A network's channels are weighted for photographs. In SAR, the fine texture that its early
        layers see tells more, so every channel counts alike.
        """
        sar = any(scene.kind == "sar" for scene in scenes)
        return Centring.fit(vectors, self.extractor.standardise or sar)

    def _sample(self, indexes: list[SceneIndex]) -> Floats:
        random = np.random.default_rng(0)
        shards = [(index, shard) for index in indexes for shard in sorted(index.stored)]
        shards = [shards[n] for n in random.permutation(len(shards))[:SAMPLE_SHARDS]]
        found = []
        for index, shard in shards:
            windows = index.tiles.touching(shard).windows()
            points = np.column_stack([centres(windows), np.full((len(windows), 2), 0.01)])
            found.append((index, windows[overlapping(points, shard)]))
        share = SAMPLE_TILES / max(1, sum(len(windows) for _, windows in found))
        parts = [self.extractor.vectors(np.zeros((0, self.extractor.channels), np.float32))]
        for index, windows in found:
            chosen = random.permutation(len(windows))[: math.ceil(len(windows) * share)]
            vectors, shares = index.vectors(windows[chosen])
            parts.append(vectors[shares > MOSTLY])
        return random.permutation(np.vstack(parts))


def unknown_scene(name: str, known: Iterable[str]) -> RetrievalError:
    names = list(known)
    listed = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    return RetrievalError(f"The project has no scene '{name}'. Its scenes: {listed or 'none yet'}.")
