"""Deep compact codes (DCC): a classifier's narrow second fully connected layer as the feature."""

from typing import ClassVar, Literal

import numpy as np

from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.tilewise import Describer, Tilewise
from rsretrieval_gui.features.trainable import Pictures, Trainable, digest


class Dcc(Trainable, frozen=True, kw_only=True):
    title = "DCC"
    supervised = True
    ranges: ClassVar = {"width": (32, 4096), "size": (64, 320), "steps": (1, 1_000_000)}

    trunk: Literal["mobilenet", "resnet18", "vgg16", "alexnet"] = "mobilenet"
    width: int = 64
    """The length of the code."""
    mode: Literal["frozen", "fine-tuned", "scratch"] = "frozen"
    """Whether the trunk keeps its pretrained weights, starts from them, or starts from noise."""
    size: int = 192
    """The side in pixels to which pictures are resized."""
    steps: int = 500
    """Updates of the weights. Not epochs, which would be too short for a few drawn patches."""

    @property
    def side(self) -> int:
        return self.size

    def fit(self, pictures: Pictures, device: Device) -> Steps[Arrays]:
        if len(np.unique(pictures.labels)) < 2:
            raise RetrievalError("DCC learns to tell classes apart: give it at least two.")
        yield Progress("Loading the network", 0, 0)
        from rsretrieval_gui.features.dcc_trainer import train

        return (
            yield from train(
                pictures,
                device,
                trunk=self.trunk,
                width=self.width,
                mode=self.mode,
                steps=self.steps,
            )
        )

    def extractor(self, learned: Arrays, tiling: Tiling) -> Tilewise:
        def describer(device: Device) -> Steps[Describer]:
            yield Progress("Loading the network", 0, 0)
            from rsretrieval_gui.features.dcc_network import Coder, DccNetwork

            return Coder(DccNetwork.of(self.trunk, self.width, learned), device)

        name = f"dcc-{self.trunk}-{self.size}-{digest(learned)}"
        return Tilewise(tiling, name, self.width, self.side, describer)
