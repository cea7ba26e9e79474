"""Trains DCC's network as a classifier, on pictures flipped and turned in all eight ways."""

import math
from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from rsretrieval_gui.core.arrays import Arrays, Bytes, Floats, Ints
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.dcc_network import DESIGNS, Coder, DccNetwork
from rsretrieval_gui.features.descent import descend, seeded
from rsretrieval_gui.features.device import Device, run_batched
from rsretrieval_gui.features.guards import Guard
from rsretrieval_gui.features.trainable import Pictures
from rsretrieval_gui.features.views import VIEWS, views
from rsretrieval_gui.features.weights import Weights, alexnet_weights

HEAD_RATE = 1e-3
TRUNK_RATES = {"fine-tuned": 5e-5, "scratch": 5e-4}
FROZEN_BATCH, PIXEL_BATCH = 128, 16


def train(
    pictures: Pictures, device: Device, *, trunk: str, width: int, mode: str, steps: int
) -> Steps[Arrays]:
    """The weights of a trained `DccNetwork`. The keywords are the settings of `Dcc`."""
    design = DESIGNS[trunk]
    with seeded():
        network = DccNetwork(trunk, width)
        classifier = nn.Linear(width, int(pictures.labels.max()) + 1)
    if mode != "scratch":
        state = yield from _pretrained(design.weights)
        network.trunk.load_state_dict({name: state[name] for name in network.trunk.state_dict()})
    # Pretrained batch norm keeps its statistics: a few patches would give worse ones.
    network.train(mode == "scratch")
    network.to(device.name, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rates: dict[nn.Module, float] = {network.head: HEAD_RATE, classifier.to(device.name): HEAD_RATE}
    at_once = max(1, device.batch_pixels // (design.cost * pictures.rgb[0, 0].size))

    if mode == "frozen":
        features = yield from _frozen_features(network, pictures.rgb, at_once, device)
        batch, parts = FROZEN_BATCH, 1

        def codes(samples: Ints) -> Tensor:
            return network.head(torch.from_numpy(features[samples]).to(device.name).float())
    else:
        rates[network.trunk] = TRUNK_RATES[mode]
        parts = math.ceil(PIXEL_BATCH / at_once)
        batch = math.ceil(PIXEL_BATCH / parts)

        def codes(samples: Ints) -> Tensor:
            return network(device.tensor(views(pictures.rgb, samples)))

    random = np.random.default_rng(0)

    def loss() -> Tensor:
        samples = random.integers(len(pictures.rgb) * VIEWS, size=batch)
        labels = torch.from_numpy(pictures.labels[samples // VIEWS]).to(device.name, torch.long)
        return functional.cross_entropy(classifier(codes(samples)), labels, label_smoothing=0.1)

    yield from descend("Training", rates, loss, steps, device, parts)
    return network.arrays()


def _pretrained(weights: Weights | None) -> Steps[dict[str, Tensor]]:
    if weights is None:
        return (yield from alexnet_weights())
    return load_file((yield from weights.fetch()))


def _frozen_features(
    network: DccNetwork, rgb: Bytes, at_once: int, device: Device
) -> Steps[Floats]:
    """The trunk's output for every sample."""
    guard = Guard(Coder(network, device), partial(Coder, network, device), device)

    def describe(chips: Bytes) -> Floats:
        return guard.call(lambda coder: coder.features(chips))

    total, found = len(rgb) * VIEWS, []
    for start in range(0, total, at_once):
        yield Progress("Describing the pictures", start, total)
        samples = np.arange(start, min(start + at_once, total))
        found.append(run_batched(describe, views(rgb, samples), device))
    return np.concatenate(found)
