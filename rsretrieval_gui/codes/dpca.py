"""Deep principal component analysis, the comparison in the DCC paper."""

import numpy as np

from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.codes.network import Network, projection
from rsretrieval_gui.codes.projections import principal_axes
from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device


class Dpca(Network, frozen=True, kw_only=True):
    """The first principal components, not whitened. Those that the examples lack are 0."""

    title = "DPCA"
    supervised = False
    binary = False

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        vectors = examples.all_vectors()
        yield Progress("Finding the principal axes", 0, 1)
        axes, _ = principal_axes(vectors, self.bits)
        weights = np.pad(axes, [(0, 0), (0, self.bits - axes.shape[1])])
        return projection(weights, vectors.mean(axis=0))
