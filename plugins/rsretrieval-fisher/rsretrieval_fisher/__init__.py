"""Fisher vectors, the mid-level feature of the FCHNN paper."""

from typing import ClassVar

import numpy as np

from rsretrieval_gui.plugin import (
    Arrays,
    Describer,
    Device,
    Pictures,
    Progress,
    Steps,
    Tilewise,
    Tiling,
    Trainable,
    digest,
)

MOST_PICTURES = 200
"""A larger collection is sampled: this many give thousands of regions to each part."""


class Fisher(Trainable, frozen=True, kw_only=True):
    title = "Fisher vectors"
    supervised = False
    ranges: ClassVar = {"dimensions": (2, 128), "parts": (2, 256), "size": (64, 512)}

    dimensions: int = 64
    """What PCA keeps of a descriptor's 128."""
    parts: int = 32
    """The Gaussians in the mixture."""
    size: int = 256
    """The side in pixels to which pictures are resized."""

    @property
    def side(self) -> int:
        return self.size

    def fit(self, pictures: Pictures, device: Device) -> Steps[Arrays]:
        yield Progress("Preparing the detector", 0, 0)
        from rsretrieval_fisher.regions import Regions
        from rsretrieval_fisher.vocabulary import learn

        chosen = np.random.default_rng(0).permutation(len(pictures.rgb))[:MOST_PICTURES]
        regions, found = Regions(device), []
        for done, number in enumerate(chosen):
            yield Progress("Finding regions", done, len(chosen))
            found.append(regions.descriptors(pictures.rgb[number]))
        return (yield from learn(found, self.dimensions, self.parts))

    def extractor(self, learned: Arrays, tiling: Tiling) -> Tilewise:
        def describer(device: Device) -> Steps[Describer]:
            yield Progress("Preparing the detector", 0, 0)
            from rsretrieval_fisher.regions import Regions
            from rsretrieval_fisher.vocabulary import Vocabulary

            return Vocabulary(learned, Regions(device))

        name = f"fisher-{self.size}-{digest(learned)}"
        return Tilewise(tiling, name, 2 * self.parts * self.dimensions, self.side, describer)
