"""The label-free code from which large searches take their shortlist."""

import numpy as np

from rsretrieval_gui.codes.encoder import Encoder, Examples
from rsretrieval_gui.codes.projections import principal_axes, random_frame
from rsretrieval_gui.core.arrays import Arrays, Floats
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device


class Binary(Encoder, frozen=True, kw_only=True):
    title = "Label-free binary"
    supervised = False

    bits: int = 256

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        yield Progress("Finding the principal axes", 0, 1)
        axes = principal_axes(examples.all_vectors())[0][:, : self.bits // 2]
        return {"weights0": np.ascontiguousarray(axes @ random_frame(axes.shape[1], self.bits))}

    def encode(self, learned: Arrays, vectors: Floats) -> Floats:
        return vectors @ learned["weights0"]
