"""The label-free code from which large searches take their shortlist."""

import numpy as np

from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.codes.network import Network, projection
from rsretrieval_gui.codes.projections import principal_axes, random_frame
from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device

_VARIANCE_KEPT = 0.95


class Binary(Network, frozen=True, kw_only=True):
    """Random orthogonal hyperplanes through the origin, within the main principal axes.

    Hamming distance then estimates the angle between two vectors. Whitening would distort that
    angle, and a learned rotation gives a whole cluster one code, so both lose near neighbours.
    """

    title = "Label-free binary"
    supervised = False

    bits: int = 256

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        vectors = examples.all_vectors()
        yield Progress("Finding the principal axes", 0, 1)
        axes, variances = principal_axes(vectors, self.bits)
        kept = np.searchsorted(variances.cumsum(), _VARIANCE_KEPT * variances.sum()) + 1
        return projection(axes[:, :kept] @ random_frame(int(kept), self.bits))
