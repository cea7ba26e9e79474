"""DCC's network: a convolutional trunk, then a wide and a narrow fully connected layer."""

from collections import OrderedDict
from copy import deepcopy
from typing import NamedTuple, Self

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.models import alexnet

from rsretrieval_gui.core.arrays import Arrays, Bytes, Floats
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.fwm import activations, weighted_maps
from rsretrieval_gui.features.pretrained import MOBILENET, RESNET18, VGG16
from rsretrieval_gui.features.trunk import fold_batch_norm
from rsretrieval_gui.features.weights import Weights

WIDE = 4096


class Design(NamedTuple):
    weights: Weights | None
    """None for AlexNet, which comes from torchvision."""
    last: str
    """The last of the network's modules that belongs to the trunk."""
    channels: int
    cost: int
    """Roughly the time that a pixel takes, against MobileNet."""


DESIGNS = {
    "alexnet": Design(None, "features", 256, 1),
    "mobilenet": Design(MOBILENET, "blocks", 960, 1),
    "resnet18": Design(RESNET18, "layer4", 512, 2),
    "vgg16": Design(VGG16, "features", 512, 8),
}


class DccNetwork(nn.Module):
    """(n, 3, row, col) bytes to (n, width) codes. It starts with random weights."""

    mean: Tensor
    spread: Tensor

    def __init__(self, trunk: str, width: int) -> None:
        super().__init__()
        design = DESIGNS[trunk]
        with torch.device("meta"):  # Spares making the classifier, most of VGG-16 and AlexNet.
            whole = timm.create_model(design.weights.name) if design.weights else alexnet()
        parts = list(whole.named_children())
        count = [name for name, _ in parts].index(design.last) + 1
        self.trunk = nn.Sequential(OrderedDict(parts[:count])).to_empty(device="cpu")
        for module in self.trunk.modules():
            if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
                module.reset_parameters()
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)  # Or the signal fades in a deep trunk.
        self.head = nn.Sequential(
            nn.Linear(design.channels, WIDE), nn.ReLU(), nn.Linear(WIDE, width), nn.ReLU()
        )
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1))

    @classmethod
    def of(cls, trunk: str, width: int, learned: Arrays) -> Self:
        network = cls(trunk, width)
        network.load_state_dict({name: torch.tensor(array) for name, array in learned.items()})
        return network

    def arrays(self) -> Arrays:
        return {name: value.cpu().contiguous().numpy() for name, value in self.state_dict().items()}

    def features(self, pictures: Tensor) -> Tensor:
        """(n, channels): the mean of the trunk's last map."""
        x = (pictures.to(self.mean.dtype) - self.mean) / self.spread
        return self.trunk(x.contiguous(memory_format=torch.channels_last)).mean((2, 3))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.features(pictures))


class Coder:
    """A copy of a `DccNetwork`, set up for inference."""

    def __init__(self, network: DccNetwork, device: Device) -> None:
        self.network = deepcopy(network).eval()
        fold_batch_norm(self.network)
        self.network.requires_grad_(False).to(  # type: ignore[call-overload]
            device.name, device.dtype, memory_format=torch.channels_last
        )
        self.activations = activations(self.network.trunk)
        self.layers, self.device = tuple(self.activations), device

    @torch.inference_mode()
    def features(self, chips: Bytes) -> Floats:
        return self.network.features(self.device.tensor(chips)).half().cpu().numpy()

    @torch.inference_mode()
    def pooled(self, chips: Bytes) -> Floats:
        return self.network(self.device.tensor(chips)).float().cpu().numpy()

    def fwm(self, pictures: Bytes, layer: str | None = None) -> Floats:
        x = self.device.tensor(pictures)
        return weighted_maps(self.network, x, self.activations, layer).cpu().numpy()
