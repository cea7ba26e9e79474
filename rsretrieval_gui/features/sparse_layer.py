"""Trains one sparse autoencoder."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.descent import descend, seeded
from rsretrieval_gui.features.device import Device

ACTIVITY = 0.05
"""The mean activation that each hidden unit is pulled to."""
SPARSITY_WEIGHT = 3.0
WEIGHT_DECAY = 3e-3
BATCH, RATE = 256, 3e-3


def train_layer(
    label: str, inputs: Floats, width: int, steps: int, device: Device
) -> Steps[tuple[Floats, Floats]]:
    """The (width, channels) weights and the biases of sigmoid units that reconstruct `inputs`."""
    with seeded():
        encoder, decoder = nn.Linear(inputs.shape[1], width), nn.Linear(width, inputs.shape[1])
    nn.init.constant_(encoder.bias, math.log(ACTIVITY / (1 - ACTIVITY)))
    both = nn.ModuleList([encoder, decoder]).to(device.name)
    # A sparse layer's output varies so little that the next would learn only to meet the penalties.
    centre, spread = inputs.mean(0), max(math.sqrt(inputs.var(0).mean()), 1e-6)
    x = torch.from_numpy((inputs - centre) / spread).to(device.name)
    random = np.random.default_rng(0)

    def loss() -> Tensor:
        batch = x[random.integers(len(x), size=BATCH)]
        hidden = encoder(batch).float().sigmoid()
        error = (decoder(hidden) - batch).square().sum(1).mean() / 2
        decay = (encoder.weight.square().sum() + decoder.weight.square().sum()) / 2
        mean = hidden.mean(0).clamp(1e-6, 1 - 1e-6)
        divergence = ACTIVITY * torch.log(ACTIVITY / mean) + (1 - ACTIVITY) * torch.log(
            (1 - ACTIVITY) / (1 - mean)
        )
        return error + WEIGHT_DECAY * decay + SPARSITY_WEIGHT * divergence.sum()

    yield from descend(label, {both: RATE}, loss, steps, device)
    weights = encoder.weight.numpy(force=True) / spread
    return weights, encoder.bias.numpy(force=True) - weights @ centre
