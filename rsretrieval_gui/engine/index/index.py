"""The feature maps of some scenes by one extractor."""

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.engine.index.chip_map import ChipMap
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.lazy import LazyModel
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Extractor
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import unknown_scene
from rsretrieval_gui.storage.models import Sensor


class SensorMaps(NamedTuple):
    """The maps of one modality at one scale, whose vectors can be compared directly."""

    modality: str
    scale: Scale
    maps: list[FeatureMap]

    @property
    def sensor(self) -> Sensor:
        return Sensor(self.modality, self.scale.resolution)

    def at(self, scale: Scale) -> "SensorMaps":
        """These maps, or where `scale` is coarser, that level of each."""
        if not self.scale.finer_than(scale):
            return self
        return SensorMaps(self.modality, scale, [one.at(scale) for one in self.maps])


class Index:
    def __init__(
        self, extractor: Extractor, tiling: Tiling, root: Path, device: Callable[[], Device]
    ) -> None:
        self.extractor, self.tiling, self.root = extractor, tiling, root
        self.network = LazyModel(extractor, device)
        self.maps: dict[str, FeatureMap] = {}
        """By the name of the scene."""
        self.derived: LRUCache[Hashable, Any] = LRUCache(32)
        """What is costly to work out from its maps again, such as references and offsets."""

    @property
    def no_vectors(self) -> Floats:
        """An empty (0, channels) array of the extractor's vectors."""
        return self.extractor.vectors(np.zeros((0, self.extractor.channels), np.float32))

    def follow(self, scenes: Iterable[Scene]) -> None:
        """Make `scenes` the ones that are indexed."""
        self.maps = {scene.name: self._known(scene) or self._new(scene) for scene in scenes}

    def __getitem__(self, name: str) -> FeatureMap:
        if name not in self.maps:
            raise unknown_scene(name, self.maps)
        return self.maps[name]

    def map_of(self, scene: Scene) -> FeatureMap:
        """Of any scene. That of an image from outside the project has nothing stored."""
        if known := self._known(scene):
            return known
        if scene not in self.derived:
            self.derived[scene] = self._new(scene)
        return self.derived[scene]

    def sensors(self) -> list[SensorMaps]:
        """Each map under one sensor. A sensor's scale is that of the first scene that had it."""
        sensors: list[SensorMaps] = []
        for one in self.maps.values():
            for modality, scale, maps in sensors:
                known_alike = bool(scale.resolution) == bool(one.scale.resolution)
                if modality == one.scene.modality and known_alike and scale.matches(one.scale):
                    maps.append(one)
                    break
            else:
                sensors.append(SensorMaps(one.scene.modality, one.scale, [one]))
        return sensors

    def of_modality(self, modality: str) -> list[FeatureMap]:
        return [one for one in self.maps.values() if one.scene.modality == modality]

    def _known(self, scene: Scene) -> FeatureMap | None:
        known = self.maps.get(scene.name)
        return known if known and known.scene is scene else None

    def _new(self, scene: Scene) -> FeatureMap:
        kind = ChipMap if scene.chips else FeatureMap
        return kind(scene, self.network, self.tiling, self.root)
