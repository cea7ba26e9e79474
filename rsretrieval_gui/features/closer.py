"""The two networks of the closer look, as extractors."""

from dataclasses import dataclass

from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Extractor, Model
from rsretrieval_gui.features.pretrained import MOBILENET, MOBILENET_STAGES
from rsretrieval_gui.features.weights import Weights

CELL = 16
"""The usual side of their cells, in pixels. A zoom is relative to this."""
DINOV2 = Weights(
    "vit_small_patch14_dinov2.lvd142m",
    "4610ca143709d58a633b6397a74412c2c3842454",
    "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
)


@dataclass
class Fine(Extractor):
    """The first pass's MobileNet at finer cells. It is quick enough to see all of the ground."""

    cell: int = CELL
    """Or half of that."""

    channels = 24 + 40 + 112 + 160
    block, halo = 48, 2

    def __post_init__(self) -> None:
        self.fingerprint = f"fine-{MOBILENET.sha256[:8]}-{self.cell}-1"

    def load(self, device: Device) -> Steps[Model]:
        path = yield from MOBILENET.fetch()
        yield Progress("Loading the network", 0, 0)
        from rsretrieval_gui.features.fine_network import FineNetwork
        from rsretrieval_gui.features.trunk import Trunk

        trunk = Trunk(MOBILENET.name, path, MOBILENET_STAGES)
        return FineNetwork(trunk, self.cell, self.halo, device)


@dataclass
class Strong(Extractor):
    """DINOv2-small (Oquab et al. 2023). A cell costs ten times as much, so its blocks are small."""

    fingerprint = f"strong-{DINOV2.sha256[:8]}-1"
    channels = 384
    cell, halo = CELL, 1
    block = 8
    """That of a `CellMap` too."""

    def load(self, device: Device) -> Steps[Model]:
        path = yield from DINOV2.fetch()
        yield Progress("Loading the stronger network", 0, 0)
        from rsretrieval_gui.features.dino_network import DinoNetwork

        return DinoNetwork(DINOV2.name, path, self.cell, self.halo, device)
