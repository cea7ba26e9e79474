"""Kernelised locality-sensitive hashing (Kulis and Grauman, 2009)."""

import numpy as np

from rsretrieval_gui.plugin import Arrays, Device, Examples, Progress, Steps, sample
from rsretrieval_hashes.kernel import KernelHash, inverse_root, likeness

_ANCHORS_PER_BIT = 0.1


class Klsh(KernelHash, frozen=True, kw_only=True):
    """The whitened sum of some random anchors stands in for a Gaussian normal in kernel space."""

    title = "Kernel LSH"
    supervised = False

    def fit(self, examples: Examples, device: Device) -> Steps[Arrays]:
        anchors = sample(examples.all_vectors(), self.anchors)
        yield Progress("Drawing hyperplanes", 0, 1)
        kernel = likeness(anchors, anchors)
        centring = np.eye(len(anchors), dtype=np.float32) - 1 / len(anchors)
        chosen = np.zeros((len(anchors), self.bits), np.float32)
        chosen[: max(1, round(_ANCHORS_PER_BIT * len(anchors)))] = 1
        chosen = np.random.default_rng(0).permuted(chosen, axis=0)
        weights = centring @ inverse_root(centring @ kernel @ centring) @ chosen
        return {"anchors": anchors, "mean": kernel.mean(axis=0), "weights": weights}
