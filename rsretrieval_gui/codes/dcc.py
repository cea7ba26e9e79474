"""Deep compact codes (DCC), trained on frozen features."""

from typing import TYPE_CHECKING

from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.codes.network import Network
from rsretrieval_gui.codes.trainer import train
from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device

if TYPE_CHECKING:
    from torch import Tensor


class Dcc(Network, frozen=True, kw_only=True):
    """The narrow second layer of a three-layer classifier, before its ReLU."""

    title = "DCC"
    supervised = True
    binary = False

    hidden: int = 4096
    """The width of the first layer."""
    epochs: int = 30

    def __post_init__(self) -> None:
        self.require("bits", 32, 4096)
        self.require("hidden", 16, 8192)
        self.require("epochs", 1, 10_000)

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        widths = [self.hidden, self.bits, int(examples.classes().max()) + 1]
        layers = yield from train(examples, widths, _cross_entropy, self.epochs, device)
        del layers["weights2"], layers["bias2"]
        return layers


def _cross_entropy(outputs: "Tensor", classes: "Tensor") -> "Tensor":
    from torch.nn.functional import cross_entropy

    return cross_entropy(outputs, classes)
