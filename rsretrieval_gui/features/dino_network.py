"""A vision transformer, whose patch tokens are the cells."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.trunk import load_network, pixel_statistics

DEPTH = 9
"""Of DINOv2-small's twelve layers. The last three tell things on the ground apart no better."""


class DinoNetwork:
    def __init__(self, name: str, weights: Path, cell: int, halo: int, device: Device) -> None:
        network = load_network(name, weights, dynamic_img_size=True).requires_grad_(False)
        self._cell, self._halo, self._device = cell, halo, device
        self._patch = network.patch_embed.patch_size[0]
        self._positions: dict[tuple[int, int], Tensor] = {}
        self._place, self._width = network._pos_embed, network.embed_dim
        self._embed, self._layers, self._norm = (
            part.to(device.name, device.dtype)
            for part in (network.patch_embed, network.blocks[:DEPTH], network.norm)
        )
        self._mean, self._gain = (
            part.view(3, 1, 1).to(device.name) for part in pixel_statistics(name)
        )

    @torch.inference_mode()
    def maps(self, blocks: Bytes) -> Floats:
        inner = slice(self._halo, -self._halo)
        return self._cells(blocks)[:, inner, inner].cpu().float().numpy()

    @torch.inference_mode()
    def pooled(self, chips: Bytes) -> Floats:
        return self._cells(chips).float().mean((1, 2)).cpu().numpy()

    def _cells(self, pictures: Bytes) -> Tensor:
        """(n, rows, cols, channels). Pictures are reduced, so that a cell is one patch."""
        device = self._device
        rows, cols = (side // self._cell for side in pictures.shape[2:])
        x = (device.tensor(pictures) - self._mean) * self._gain
        x = functional.interpolate(x, (rows * self._patch, cols * self._patch), mode="bilinear")
        if (rows, cols) not in self._positions:  # The class token, and where each patch lies.
            positions = self._place(torch.zeros(1, rows, cols, self._width))
            self._positions[rows, cols] = positions.to(device.name, device.dtype)
        tokens = functional.pad(self._embed(x.to(device.dtype)).flatten(1, 2), (0, 0, 1, 0))
        tokens = self._layers(tokens + self._positions[rows, cols])
        return self._norm(tokens[:, 1:]).unflatten(1, (rows, cols))
