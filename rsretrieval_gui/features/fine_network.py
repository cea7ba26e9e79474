"""A convolutional trunk, read at 16-px cells."""

import torch
from torch import Tensor
from torch.nn import functional

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.trunk import GATE_CELL, Trunk, for_inference

CELL = 16


class FineNetwork:
    """A cell is a hypercolumn: the last map at each stride from 4 to 32 px, side by side."""

    def __init__(self, trunk: Trunk, halo: int, device: Device) -> None:
        _, self._trunk = for_inference(trunk, device)
        self._halo, self._device = halo, device

    @torch.inference_mode()
    def maps(self, blocks: Bytes) -> Floats:
        rows, cols = (side // CELL - self._halo for side in blocks.shape[2:])
        cells = self._cells(blocks)[:, :, self._halo : rows, self._halo : cols]
        return cells.permute(0, 2, 3, 1).cpu().float().contiguous().numpy()

    @torch.inference_mode()
    def pooled(self, chips: Bytes) -> Floats:
        return self._cells(chips).float().mean((2, 3)).cpu().numpy()

    def _cells(self, pictures: Bytes) -> Tensor:
        # A strided convolution centres its cells on their top left pixels, and not their middles.
        shifted = self._device.tensor(pictures)[:, :, CELL // 2 :, CELL // 2 :]
        spare_rows, spare_cols = (-side % GATE_CELL for side in shifted.shape[2:])
        padded = functional.pad(shifted, (0, spare_cols, 0, spare_rows), "replicate")
        by_stride = {padded.shape[2] // x.shape[2]: x for x in self._trunk.stage_maps(padded)}
        parts = [_at_cells(x, stride) for stride, x in by_stride.items() if stride >= 4]
        return torch.cat(parts, dim=1)


def _at_cells(x: Tensor, stride: int) -> Tensor:
    """Resampled to `CELL`, so that its first value stays on the first pixel."""
    if stride <= CELL:
        step = CELL // stride
        return functional.avg_pool2d(x, step | 1, step, step // 2, count_include_pad=False)
    size = [2 * side - 1 for side in x.shape[2:]]
    finer = functional.interpolate(x, size, mode="bilinear", align_corners=True)
    return functional.pad(finer, (0, 1, 0, 1), "replicate")
