"""The training loop of the codes that are networks."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.codes.network import forward
from rsretrieval_gui.core.arrays import Arrays
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device

if TYPE_CHECKING:
    from torch import Tensor

_BATCH = 128
_LEAST_STEPS = 60  # An epoch of a few drawn patches is a single step.
_RATE = 3e-4
_INPUT_LENGTH = 500  # FCHNN's. With weights of spread 0.01, it starts the outputs near 1.


def train(
    examples: Examples,
    widths: Sequence[int],
    loss: Callable[["Tensor", "Tensor"], "Tensor"],
    epochs: int,
    device: Device,
) -> Steps[Arrays]:
    """Layers of `widths` for `forward`, fitted by Adam to a batch's `loss(outputs, classes)`."""
    classes = examples.classes()
    yield Progress("Preparing to train", 0, 0)
    import torch

    chance = torch.Generator().manual_seed(0)
    inputs = torch.tensor(examples.vectors, dtype=torch.float32, device=device.name) * _INPUT_LENGTH
    targets = torch.tensor(classes, device=device.name)
    start = {}
    for layer, shape in enumerate(pairwise([inputs.shape[1], *widths])):
        start[f"weights{layer}"] = torch.normal(0.0, 0.01, shape, generator=chance)
        start[f"bias{layer}"] = torch.zeros(shape[1])
    layers = {name: array.to(device.name).requires_grad_() for name, array in start.items()}

    steps = max(_LEAST_STEPS, epochs * len(inputs) // _BATCH)
    optimiser = torch.optim.Adam(layers.values(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, cycle_momentum=False)
    # Not float16, whose gradients would need scaling.
    halved = device.precision == "bfloat16"
    for step in range(steps):
        batch = torch.randperm(len(inputs), generator=chance)[:_BATCH]
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=halved):
            outputs = forward(layers, inputs[batch])
        cost = loss(outputs.float(), targets[batch])
        optimiser.zero_grad()
        cost.backward()
        optimiser.step()
        schedule.step()
        yield Progress("Training", step + 1, steps, cost.item())

    learned: Arrays = {name: array.numpy(force=True) for name, array in layers.items()}
    learned["weights0"] *= np.float32(_INPUT_LENGTH)
    return learned
