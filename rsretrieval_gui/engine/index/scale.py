"""The scale at which ground is shown to the extractor."""

import math
from typing import NamedTuple

from rsretrieval_gui.imagery import Scene

SAME_RESOLUTION = 1.25
"""Resolutions within this ratio are compared without resampling."""


class Scale(NamedTuple):
    """Vectors can be compared only if they were extracted at matching scales."""

    resolution: float | None = None
    """In metres a pixel, where that is known."""
    chip: int | None = None
    """For a folder of chips, the side of each. Whatever is compared with them is resized to it."""

    @classmethod
    def of(cls, scene: Scene) -> "Scale":
        """The scene's own. Its resolution is the side of a square with the area of a pixel."""
        if scene.chips:
            return cls(chip=scene.chips.size)
        size = scene.georef.pixel_size
        return cls(math.sqrt(size[0] * size[1]) if size else None)

    def matches(self, other: "Scale") -> bool:
        """An unknown resolution is taken to be the other one."""
        return self.chip == other.chip and not (self.finer_than(other) or other.finer_than(self))

    def finer_than(self, other: "Scale") -> bool:
        mine, theirs = self.resolution, other.resolution
        return bool(mine and theirs and mine * SAME_RESOLUTION < theirs)
