"""The features of IDLH: whitened grey pixels through a stack of sparse autoencoders."""

from typing import ClassVar

import numpy as np

from rsretrieval_gui.core.arrays import Arrays, Bytes, Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.tilewise import Describer, Tilewise
from rsretrieval_gui.features.trainable import Pictures, Trainable, digest
from rsretrieval_gui.features.views import VIEWS, views

SIDE = 32
MOST_SAMPLES = 16_000
"""A larger collection is sampled, which keeps the whitening under a second."""
NOISE_FLOOR = 1e-5
"""Added to each variance before whitening, so that directions without signal stay small."""


class Autoencoder(Trainable, frozen=True, kw_only=True):
    title = "Sparse autoencoder"
    supervised = False
    ranges: ClassVar = {"depth": (1, 8), "width": (8, 4096), "steps": (1, 1_000_000)}

    depth: int = 3
    """How many autoencoders are stacked."""
    width: int = 256
    """The hidden units of each, and so the length of the feature."""
    steps: int = 1000
    """Updates of each one's weights."""

    @property
    def side(self) -> int:
        return SIDE

    def fit(self, pictures: Pictures, device: Device) -> Steps[Arrays]:
        if not np.ptp(pictures.rgb.sum(1, dtype=np.uint16), axis=(1, 2)).any():
            raise RetrievalError(
                "The autoencoder has nothing to learn from: no picture has texture."
            )
        samples = np.random.default_rng(0).permutation(len(pictures.rgb) * VIEWS)[:MOST_SAMPLES]
        x = squashed(views(pictures.rgb, samples))
        yield Progress("Whitening the pictures", 0, 0)
        from rsretrieval_gui.features.sparse_layer import train_layer

        learned = whitening(x)
        x = whitened(learned, x)
        for layer in range(self.depth):
            label = f"Training layer {layer + 1} of {self.depth}"
            weights, biases = yield from train_layer(label, x, self.width, self.steps, device)
            learned |= {f"weights.{layer}": weights, f"biases.{layer}": biases}
            x = hidden(learned, layer, x)
        return learned

    def extractor(self, learned: Arrays, tiling: Tiling) -> Tilewise:
        def describer(_: Device) -> Steps[Describer]:
            yield Progress("Loading the network", 0, 0)
            return Stack(learned, self.depth)

        return Tilewise(tiling, f"autoencoder-{digest(learned)}", self.width, SIDE, describer)


class Stack:
    def __init__(self, learned: Arrays, depth: int) -> None:
        self.learned, self.depth = learned, depth

    def pooled(self, chips: Bytes) -> Floats:
        x = whitened(self.learned, squashed(chips))
        for layer in range(self.depth):
            x = hidden(self.learned, layer, x)
        return x


def squashed(rgb: Bytes) -> Floats:
    """(n, pixels) grey levels through a sigmoid, less each picture's own mean."""
    grey = rgb.mean(1, dtype=np.float32).reshape(len(rgb), SIDE * SIDE)
    x = _sigmoid((grey - 128) / 64)
    return x - x.mean(1, keepdims=True)


def whitening(x: Floats) -> Arrays:
    """The centre and the matrix that leave the columns of `x` uncorrelated, with variance 1."""
    centre = x.mean(0)
    variances, axes = np.linalg.eigh((x - centre).T @ (x - centre) / len(x))
    # Few samples understate the weak directions, and whitening those would blow up new pictures.
    strong = slice(-(len(x) // 4), None)
    variances, axes = variances[strong], axes[:, strong]
    matrix = axes / np.sqrt(np.maximum(variances, 0) + NOISE_FLOOR)
    return {"centre": centre, "whitening": np.ascontiguousarray(matrix)}


def whitened(learned: Arrays, x: Floats) -> Floats:
    return (x - learned["centre"]) @ learned["whitening"]


def hidden(learned: Arrays, layer: int, x: Floats) -> Floats:
    return _sigmoid(x @ learned[f"weights.{layer}"].T + learned[f"biases.{layer}"])


def _sigmoid(x: Floats) -> Floats:
    return (1 + np.tanh(x / 2)) / 2  # Unlike the usual form, it can't overflow.
