"""The training loop that the trainable networks share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device


@contextmanager
def seeded() -> Iterator[None]:
    """Layers made inside start from the same weights each time, whatever else uses torch."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def descend(
    label: str,
    rates: dict[nn.Module, float],
    loss: Callable[[], Tensor],
    steps: int,
    device: Device,
    parts: int = 1,
) -> Steps[None]:
    """Lower `loss` by AdamW, each module at its own peak learning rate.

    `loss` draws its own batch. A step averages `parts` of them, with progress after each, so that
    a heavy network can be interrupted as soon as a light one.
    """
    groups = [{"params": module.parameters(), "lr": rate} for module, rate in rates.items()]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(10 * (step + 1) / steps, 1) * (1 - step / steps)
    )
    kind, in_bf16 = torch.device(device.name).type, device.precision == "bfloat16"
    try:
        for step in range(steps):
            for part in range(parts):
                with torch.autocast(kind, torch.bfloat16, enabled=in_bf16):
                    value = loss()
                (value / parts).backward()
                yield Progress(label, step + (part + 1) / parts, steps, value.item())
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    except torch.OutOfMemoryError as error:
        raise device.out_of_memory("this training") from error
