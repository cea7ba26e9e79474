"""The fully connected hashing neural network (FCHNN)."""

from typing import TYPE_CHECKING

from rsretrieval_gui.codes.pairwise import Pairwise

if TYPE_CHECKING:
    from torch import Tensor


class Fchnn(Pairwise, frozen=True, kw_only=True):
    """The paper's equation 9, with the third term whose gradient is that of its equation 11."""

    title = "FCHNN"

    similarity: float = 2
    """The paper's s: inner products are divided by it and by the number of bits."""
    beta: float = 1
    """The weight of the third term, which acts on the codes after the sign."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("similarity", 0.01, 100)
        self.require("beta", 0, 10_000)

    @property
    def divisor(self) -> float:
        return self.similarity * self.bits

    def loss(self, outputs: "Tensor", alike: "Tensor") -> "Tensor":
        codes = outputs.detach().sign()
        excess = codes @ codes.T / self.divisor - alike
        return super().loss(outputs, alike) + self.beta * (excess * (outputs @ codes.T)).mean()
