"""Kernel ridge regression over unit vectors, whose kernel falls off with the angle between them."""

import numpy as np

from rsretrieval_gui.core.arrays import Floats


class KernelRegression:
    def __init__(self, known: Floats, targets: Floats, noise: Floats, sharpness: float) -> None:
        """Of (n, channels) vectors. The more `noise` a target has, the less it is believed."""
        self.known, self._targets, self._sharpness = known, targets, sharpness
        self._system = self.kernel(known) + np.diag(noise)
        self.weights = np.linalg.solve(self._system, targets).astype(np.float32)

    def kernel(self, vectors: Floats) -> Floats:
        """(m, n) likenesses to the known vectors, up to 1."""
        return np.exp(self._sharpness * (vectors @ self.known.T - 1))

    def __call__(self, vectors: Floats) -> Floats:
        return self.kernel(vectors) @ self.weights

    def left_out(self) -> Floats:
        """What each known vector would be given by a fit to all the others."""
        return self._targets - self.weights / np.linalg.inv(self._system).diagonal()
