"""A timm network cut short and made fit for one dense pass over a scene."""

from collections.abc import Iterator
from contextvars import ContextVar
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.layers.norm_act import BatchNormAct2d
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.fwm import activations, weighted_maps

CELL = 32
GATE_CELL = 64
"""Pictures are a multiple of this, and features repeat exactly under shifts by it."""
_FUSIBLE: dict[type[nn.Module], str] = {nn.ReLU: "relu", nn.Hardswish: "hardswish"}
"""The activations that oneDNN can apply inside a convolution, with its names for them."""
_WHOLE: ContextVar[bool] = ContextVar("whole")
"""Tells the gates what this thread's pass is over, since threads share a network."""


def load_network(name: str, weights: Path, **options: Any) -> Any:
    """One of timm's, ready for inference."""
    with torch.device("meta"):  # Skips the random initialisation.
        network = timm.create_model(name, **options)
    network.load_state_dict(load_file(weights), assign=True)
    return network.eval()


def pixel_statistics(name: str) -> tuple[Tensor, Tensor]:
    """What a timm network has subtracted from each band's bytes, and then multiplied in."""
    config = timm.get_pretrained_cfg(name)
    assert config is not None
    return 255 * torch.tensor(config.mean), 1 / (255 * torch.tensor(config.std))


class Trunk(nn.Module):
    """(n, 3, row, col) bytes to (n, channels, row / 32, col / 32) features. Differentiable."""

    mean: Tensor
    gain: Tensor

    def __init__(self, name: str, weights: Path, stages: dict[str, float]) -> None:
        super().__init__()
        fold_batch_norm(network := load_network(name, weights))
        self.stages = nn.ModuleList(network.get_submodule(stage) for stage in stages)
        self.stage_weights = list(stages.values())
        run = set(self.stages.modules())
        self.activations = {name: end for name, end in activations(network).items() if end in run}
        _localise_gates(self.stages)
        for buffer, values in zip(("mean", "gain"), pixel_statistics(name), strict=True):
            self.register_buffer(buffer, values)

    def forward(self, pictures: Tensor, whole: bool = False) -> Tensor:
        """With `whole`, gates see the whole picture as in training, which suits a lone chip."""
        size = pictures.shape[2] // CELL, pictures.shape[3] // CELL
        weighted = zip(self.stage_maps(pictures, whole), self.stage_weights, strict=True)
        kept = [functional.adaptive_avg_pool2d(x, size).float() * w for x, w in weighted if w]
        return torch.cat(kept, dim=1)

    def stage_maps(self, pictures: Tensor, whole: bool = False) -> Iterator[Tensor]:
        """Each stage's output in turn."""
        _WHOLE.set(whole)
        x = self._normalised(pictures)
        for stage in self.stages:
            yield (x := stage(x))

    def _normalised(self, pictures: Tensor) -> Tensor:
        """Channels last. Torch is slow over an axis of three, so this works on whole rows."""
        rows = torch.stack(pictures.unbind(1), -1).flatten(2).to(self.mean.dtype)
        mean, gain = (part.repeat(pictures.shape[3]) for part in (self.mean, self.gain))
        return rows.sub_(mean).mul_(gain).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)


class LocalGate(nn.Module):
    """Squeeze-and-excite that averages over the 192 px around each place.

    The trained layer averages over its whole input. Over a large block, a place's features would
    then depend on far-away ground, and jump at the block's edge.
    """

    def __init__(self, layer: nn.Module, stride: int) -> None:
        super().__init__()
        parts = ("conv_reduce", "act1", "conv_expand", "gate")
        self.excite = nn.Sequential(*(layer.get_submodule(part) for part in parts))
        self.side = GATE_CELL // stride

    def forward(self, x: Tensor) -> Tensor:
        if _WHOLE.get():
            return _scaled(x, self.excite(functional.avg_pool2d(x, x.shape[2:])))
        means = functional.avg_pool2d(x, self.side)
        gate = self.excite(functional.avg_pool2d(means, 3, 1, 1, count_include_pad=False))
        n, channels, rows, cols = gate.shape
        squares = x.permute(0, 2, 3, 1).view(n, rows, self.side, cols, self.side, channels)
        gated = _scaled(squares, gate.permute(0, 2, 3, 1)[:, :, None, :, None])
        return gated.view(n, *x.shape[2:], channels).permute(0, 3, 1, 2)


def _scaled(x: Tensor, gate: Tensor) -> Tensor:
    return x.mul_(gate) if torch.is_inference_mode_enabled() else x * gate


def _localise_gates(stages: nn.Module) -> None:
    stride = 1
    for name, module in list(stages.named_modules()):
        if isinstance(module, nn.Conv2d):
            stride *= module.stride[0]
        elif hasattr(module, "conv_reduce"):
            stages.set_submodule(name, LocalGate(module, stride))


def fold_batch_norm(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                rest = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, rest)


class _FusedConv(nn.Module):
    """A convolution and its activation in one pass over memory, by oneDNN. It has no gradient.

    The operator is the one that `torch.compile` emits, which would need a C++ compiler.
    """

    def __init__(self, conv: nn.Conv2d, activation: str) -> None:
        super().__init__()
        geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self.operands: tuple[object, ...] = conv.weight, conv.bias, *geometry, activation, [], ""

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._convolution_pointwise(x, *self.operands)


@torch.inference_mode()
def _can_fuse(device: Device) -> bool:
    """Whether `_FusedConv` runs here, and is right. Its operator is private, and may change."""
    if device.name != "cpu" or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    conv = nn.Conv2d(1, 1, 1, bias=False, device="meta")
    conv.weight = nn.Parameter(torch.full((1, 1, 1, 1), 2, dtype=device.dtype))
    x = torch.arange(-2, 2, dtype=device.dtype).view(1, 1, 2, 2)
    try:
        return all(
            torch.allclose(_FusedConv(conv, name)(x), activation()(2 * x), atol=0.05)
            for activation, name in _FUSIBLE.items()
        )
    except (AttributeError, RuntimeError, TypeError):
        return False


def _fused(trunk: Trunk) -> Trunk:
    """A copy for inference on an x86 processor, about a fifth faster."""
    trunk = deepcopy(trunk)
    for parent in list(trunk.modules()):
        for (conv_name, conv), (name, after) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and type(after) in _FUSIBLE:
                setattr(parent, conv_name, _FusedConv(conv, _FUSIBLE[type(after)]))
                setattr(parent, name, nn.Identity())
    return trunk


def for_inference(trunk: Trunk, device: Device) -> tuple[Trunk, Trunk]:
    """The trunk on the device, and its quickest form there, which may have no gradient."""
    trunk = trunk.requires_grad_(False).to(  # type: ignore[call-overload]
        device.name, device.dtype, memory_format=torch.channels_last
    )
    return trunk, _fused(trunk) if _can_fuse(device) else trunk


class DenseNetwork:
    """A `Trunk` set up for inference, averaged over quarter turns of its input."""

    def __init__(self, trunk: Trunk, turns: int, halo: int, device: Device) -> None:
        self.trunk, self._quick = for_inference(trunk, device)
        self.turns, self.halo, self.device = turns, halo, device
        self.layers = tuple(trunk.activations)

    def _features(self, pictures: Tensor, whole: bool) -> Tensor:
        views = [
            self._quick(pictures.rot90(turn, (2, 3)), whole).rot90(-turn, (2, 3))
            for turn in range(self.turns)
        ]
        return torch.stack(views).mean(0)

    @torch.inference_mode()
    def maps(self, blocks: Bytes) -> Floats:
        pictures = self.device.tensor(blocks)
        rows, cols = (side // CELL - self.halo for side in pictures.shape[2:])
        spare_rows, spare_cols = (-side % GATE_CELL for side in pictures.shape[2:])
        if spare_rows or spare_cols:
            pictures = functional.pad(pictures, (0, spare_cols, 0, spare_rows), "reflect")
        cells = self._features(pictures, whole=False)[:, :, self.halo : rows, self.halo : cols]
        return cells.permute(0, 2, 3, 1).half().cpu().numpy()

    @torch.inference_mode()
    def pooled(self, chips: Bytes) -> Floats:
        return self._features(self.device.tensor(chips), whole=True).mean((2, 3)).cpu().numpy()

    def fwm(self, pictures: Bytes, layer: str | None = None) -> Floats:
        def code(view: Tensor) -> Tensor:
            return self.trunk(view, whole=True).mean((2, 3))

        x = self.device.tensor(pictures)
        views = [
            weighted_maps(code, x.rot90(turn, (2, 3)), self.trunk.activations, layer).rot90(
                -turn, (1, 2)
            )
            for turn in range(self.turns)
        ]
        return torch.stack(views).mean(0).cpu().numpy()
