"""Fully connected layers, in a form that numpy runs and torch trains."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rsretrieval_gui.codes.encoder import Encoder, in_batches
from rsretrieval_gui.core.arrays import Arrays, Floats


def forward(layers: Mapping[str, Any], values: Any) -> Any:
    """Pass (n, channels) arrays or tensors through `layers`, with a ReLU between each two.

    Layer i, from 0, is `weights<i>` (inputs, outputs) and `bias<i>` (outputs,).
    """
    for layer in range(len(layers) // 2):
        if layer:
            values = values.clip(min=0)
        values = values @ layers[f"weights{layer}"] + layers[f"bias{layer}"]
    return values


def projection(weights: Floats, origin: Floats | None = None) -> Arrays:
    """The single layer that takes x to (x - origin) @ weights."""
    bias = np.zeros(weights.shape[1]) if origin is None else -origin @ weights
    return {"weights0": np.ascontiguousarray(weights, np.float32), "bias0": bias.astype(np.float32)}


class Network(Encoder, frozen=True, kw_only=True):
    """An encoder whose `fit` returns layers for `forward`."""

    def encode(self, learned: Arrays, vectors: Floats) -> Floats:
        return in_batches(lambda batch: forward(learned, batch), vectors)
