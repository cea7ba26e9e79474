"""Feature weighted maps (FWM): which parts of a picture a network's feature code rests on."""

from collections.abc import Callable
from itertools import takewhile
from threading import get_ident

import torch
from torch import Tensor, nn

from rsretrieval_gui.core.errors import RetrievalError

FINISHERS = (nn.BatchNorm2d, nn.ReLU, nn.Hardswish, nn.Identity)
"""Modules that belong to the convolution before them."""
MAPLESS = ("conv_reduce", "conv_expand", "fc1", "fc2")
"""timm writes its gates and fully connected layers as convolutions, but they have no map."""


def activations(network: nn.Module) -> dict[str, nn.Module]:
    """Each convolutional layer by name, with the module whose output is its activation.

    That is its map after normalisation and non-linearity and, at a block's end, the shortcut.
    """
    ends = {}
    for name, module in network.named_modules():
        parent_name, _, own_name = name.rpartition(".")
        if isinstance(module, nn.Conv2d) and own_name not in MAPLESS:
            parent = network.get_submodule(parent_name)
            siblings = list(parent.children())
            later = siblings[siblings.index(module) + 1 :]
            end = [module, *takewhile(lambda part: isinstance(part, FINISHERS), later)][-1]
            ends[name] = parent if end is siblings[-1] else end
    return ends


@torch.enable_grad()
def weighted_maps(
    code: Callable[[Tensor], Tensor],
    pictures: Tensor,
    layers: dict[str, nn.Module],
    layer: str | None,
) -> Tensor:
    """(n, rows, cols): the layer's maps, each weighted by the mean gradient of the summed code.

    `code` gives (n, width) codes, and `layers` is its network's `activations`. The sum is of the
    code's magnitudes. That changes nothing for the paper's codes, which follow a ReLU, and keeps
    the numbers of a signed code from cancelling.
    """
    if layer is None:
        layer = list(layers)[-1]
    if layer not in layers:
        raise RetrievalError(f"'{layer}' is not one of this network's layers: {', '.join(layers)}.")
    seen: list[Tensor] = []
    thread = get_ident()

    def watch(_module: nn.Module, _inputs: object, output: Tensor) -> Tensor:
        if get_ident() != thread:  # Indexing may be running the same network meanwhile.
            return output
        seen.append(output.detach().requires_grad_())
        return seen[0].clone()  # Later layers may work in place.

    with layers[layer].register_forward_hook(watch):
        total = code(pictures).abs().sum()
    (gradient,) = torch.autograd.grad(total, seen)
    weights = gradient.float().mean((2, 3))
    return torch.einsum("nk,nkyx->nyx", weights, seen[0].detach().float())
