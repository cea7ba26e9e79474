"""The hash layer of IDLH. The paper's autoencoder, which feeds it, is an extractor."""

from rsretrieval_gui.codes.encoder import Examples, sample
from rsretrieval_gui.codes.network import Network, projection
from rsretrieval_gui.codes.projections import iterative_quantisation
from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device

_MOST_TILES = 16_384


class Idlh(Network, frozen=True, kw_only=True):
    """The sign of a projection with an intercept, fitted to the least quantisation loss."""

    title = "IDLH"
    supervised = False

    def __post_init__(self) -> None:
        self.require("bits", 8, 256)

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        vectors = sample(examples.all_vectors(), _MOST_TILES)
        weights = yield from iterative_quantisation(vectors, self.bits, self.bits)
        return projection(weights, vectors.mean(axis=0))
