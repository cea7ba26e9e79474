"""Supervised hashing with kernels (Liu, Wang, Ji, Jiang and Chang, 2012)."""

import numpy as np

from rsretrieval_gui.plugin import Arrays, Device, Examples, Floats, Progress, Steps, sample, signs
from rsretrieval_hashes.kernel import KernelHash, inverse_root, likeness

_MOST_EXAMPLES = 5000
_ASCENT_STEPS = 50


class Ksh(KernelHash, frozen=True, kw_only=True):
    """Bit by bit, brings the codes' inner products to +bits within a class and -bits between.

    The (n, n) residue that the next bit should match is kept as `factors * weights @ factors.T`:
    a column for each class, a constant one, and one for each bit so far.
    """

    title = "Supervised kernel LSH"
    supervised = True

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        rows = sample(np.arange(len(examples.labels)), _MOST_EXAMPLES)
        classes = examples.classes()[rows]
        anchors = sample(examples.all_vectors(), self.anchors)
        kernel = likeness(examples.vectors[rows].astype(np.float32), anchors)
        mean = kernel.mean(axis=0)
        kernel -= mean
        whitening = inverse_root(kernel.T @ kernel / len(kernel))
        features = kernel @ whitening

        members = classes[:, None] == np.unique(classes)
        factors = np.column_stack([members, np.ones(len(classes), np.float32)])
        weights = np.array([2 * self.bits] * members.shape[1] + [-self.bits], np.float32)
        normals = []
        for bit in range(self.bits):
            normals.append(_next_normal(features, factors, weights))
            factors = np.column_stack([factors, signs(features @ normals[-1])])
            weights = np.append(weights, np.float32(-1))
            residue = weights @ (factors.T @ factors) ** 2 @ weights / (self.bits * len(rows)) ** 2
            yield Progress("Training", bit + 1, self.bits, float(residue))
        return {"anchors": anchors, "mean": mean, "weights": whitening @ np.column_stack(normals)}


def _next_normal(features: Floats, factors: Floats, weights: Floats) -> Floats:
    """The hyperplane over white `features` whose signs best match the residue.

    The relaxed problem's leading eigenvector starts an ascent on the sigmoid-smoothed one.
    """
    reduced = features.T @ factors
    normal = np.linalg.eigh(reduced * weights @ reduced.T).eigenvectors[:, -1]
    tried = [normal]
    for _ in range(_ASCENT_STEPS):
        soft = np.tanh(features @ normal / 2)
        slope = features.T @ (factors @ (weights * (soft @ factors)) * (1 - soft**2))
        normal = normal + slope / (np.linalg.norm(slope) + 1e-12)
        tried.append(normal)
    matches = (signs(features @ np.column_stack(tried)).T @ factors) ** 2 @ weights
    return tried[matches.argmax()]
