"""What the two kernel hashes share: a bit is a hyperplane over likenesses to a few anchors."""

import numpy as np

from rsretrieval_gui.plugin import Arrays, Encoder, Floats, in_batches


def likeness(vectors: Floats, anchors: Floats) -> Floats:
    """(n, anchors) Gaussian kernel of unit vectors: exp(-|x - y|² / 2)."""
    return np.exp(vectors @ anchors.T - 1)


def inverse_root(matrix: Floats) -> Floats:
    """The inverse square root of a positive semidefinite matrix, with its null space left at 0."""
    values, axes = np.linalg.eigh(matrix.astype(np.float64))
    kept = values > 1e-6 * values[-1] + 1e-12
    return (axes[:, kept] / np.sqrt(values[kept]) @ axes[:, kept].T).astype(np.float32)


class KernelHash(Encoder, frozen=True, kw_only=True):
    """`fit` returns the `anchors`, the `mean` likeness to each, and (anchors, bits) `weights`."""

    baseline = True

    anchors: int = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("anchors", 2, 2000)

    def encode(self, learned: Arrays, vectors: Floats) -> Floats:
        anchors, mean, weights = learned["anchors"], learned["mean"], learned["weights"]
        return in_batches(lambda batch: (likeness(batch, anchors) - mean) @ weights, vectors)
