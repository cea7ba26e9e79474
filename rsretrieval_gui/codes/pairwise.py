"""Hashing networks that learn from whether two tiles are of one class."""

from typing import TYPE_CHECKING

from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.codes.network import Network
from rsretrieval_gui.codes.trainer import train
from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device

if TYPE_CHECKING:
    from torch import Tensor

# The FCHNN paper sums over all of a tile's partners, so the worth of alpha changes with the size
# of the collection. We weigh the pairs as in its smallest training set, whatever the size.
_PARTNERS = 8000


class Pairwise(Network, frozen=True, kw_only=True):
    """Three layers under the first two terms of FCHNN's loss, which are DPSH's."""

    supervised = True

    hidden: int = 4096
    """The width of the two hidden layers."""
    epochs: int = 15
    alpha: float = 50
    """The weight of the outputs' distance from their signs."""

    def __post_init__(self) -> None:
        self.require("bits", 8, 256)
        self.require("hidden", 16, 8192)
        self.require("epochs", 1, 10_000)
        self.require("alpha", 0, 10_000)

    @property
    def divisor(self) -> float:
        """What turns the inner product of two codes into the log odds of their being alike."""
        raise NotImplementedError

    def loss(self, outputs: "Tensor", alike: "Tensor") -> "Tensor":
        """The loss for each pair, of (n, bits) outputs and the (n, n) 0 or 1 of sharing a class."""
        from torch.nn.functional import binary_cross_entropy_with_logits

        unlikeliness = binary_cross_entropy_with_logits(outputs @ outputs.T / self.divisor, alike)
        quantisation = (outputs - outputs.sign()).square().sum(1).mean()
        return unlikeliness + self.alpha / _PARTNERS * quantisation

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        return train(
            examples,
            [self.hidden, self.hidden, self.bits],
            lambda outputs, classes: self.loss(outputs, (classes[:, None] == classes).float()),
            self.epochs,
            device,
        )
