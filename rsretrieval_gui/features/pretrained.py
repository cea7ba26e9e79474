"""Pretrained convolutional networks as extractors."""

import hashlib
from dataclasses import dataclass

from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Extractor, Model
from rsretrieval_gui.features.tilewise import Tilewise
from rsretrieval_gui.features.weights import Weights

MOBILENET = Weights(
    "mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
)
MOBILENET_STAGES = {
    "conv_stem": 0,
    "bn1": 0,
    "blocks.0": 0,
    "blocks.1": 0,
    "blocks.2": 0.15,
    "blocks.3": 0,
    "blocks.4": 0.3,
    "blocks.5": 1,
}
RESNET18 = Weights(
    "resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)
VGG16 = Weights(
    "vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
)


@dataclass
class Pretrained(Extractor):
    weights: Weights
    stages: dict[str, float]
    """The network's modules in running order, each with its output's weight in the feature.

    Outputs with weight 0 are not kept, and what follows the last module is never run.
    """
    channels: int
    turns: int = 1
    """How many quarter turns of the picture are averaged. Ground has no up."""

    cell = 32
    block = 24  # The largest activation then stays under the 32 MB that malloc will recycle.
    halo = 2

    def __post_init__(self) -> None:
        recipe = repr((self.weights.sha256, self.stages, self.turns, self.block, self.halo))
        self.fingerprint = f"{self.weights.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"

    def chip_side(self, size: int) -> int:
        # A small chip is enlarged, or its whole content would be the network's padded border.
        return min(max(round(size / 64), 2), 4) * 64

    def load(self, device: Device) -> Steps[Model]:
        path = yield from self.weights.fetch()
        yield Progress("Loading the network", 0, 0)
        from rsretrieval_gui.features.trunk import DenseNetwork, Trunk

        return DenseNetwork(
            Trunk(self.weights.name, path, self.stages), self.turns, self.halo, device
        )


def mobilenet(_: Tiling) -> Pretrained:
    """MobileNetV3-Large, read at its narrow bottlenecks.

    They rank as well as the wide last layer at a sixth of the size, so nothing is projected. The
    two earlier ones add the texture that coarse imagery and the alignment of sensors rely on.
    """
    return Pretrained(MOBILENET, MOBILENET_STAGES, channels=40 + 112 + 160, turns=2)


def resnet18(_: Tiling) -> Pretrained:
    """ResNet-18's last convolutional map."""
    before = ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3")
    return Pretrained(RESNET18, {**dict.fromkeys(before, 0), "layer4": 1}, channels=512)


def vgg16(_: Tiling) -> Pretrained:
    """VGG-16's last convolutional map, after its pooling."""
    return Pretrained(VGG16, {"features": 1}, channels=512)


def vgg16_fc(tiling: Tiling) -> Tilewise:
    """VGG-16's second fully connected layer, the wide feature of the DCC and FCHNN papers."""
    network = Pretrained(VGG16, {"features": 0, "pre_logits": 1}, channels=4096)
    return Tilewise(tiling, network.fingerprint, network.channels, 224, network.load, VGG16)
