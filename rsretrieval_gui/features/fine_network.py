"""A convolutional trunk, read at cells of 16 or 8 px."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.trunk import Trunk, for_inference


class FineNetwork:
    """A cell is a hypercolumn: the trunk's maps at its last four strides, side by side.

    For 8-px cells, the second of the trunk's strides is taken out. That tells about as much as
    enlarging the picture would, in half the time.
    """

    def __init__(self, trunk: Trunk, cell: int, halo: int, device: Device) -> None:
        if cell == 8:
            strided = [m for m in trunk.modules() if isinstance(m, nn.Conv2d) and m.stride[0] > 1]
            strided[1].stride = 1, 1
        _, self._trunk = for_inference(trunk, device)
        self._cell, self._halo, self._device = cell, halo, device

    @torch.inference_mode()
    def maps(self, blocks: Bytes) -> Floats:
        rows, cols = (side // self._cell - self._halo for side in blocks.shape[2:])
        cells = self._cells(blocks)[:, :, self._halo : rows, self._halo : cols]
        return cells.permute(0, 2, 3, 1).cpu().float().contiguous().numpy()

    @torch.inference_mode()
    def pooled(self, chips: Bytes) -> Floats:
        return self._cells(chips).float().mean((2, 3)).cpu().numpy()

    def _cells(self, pictures: Bytes) -> Tensor:
        cell = self._cell
        # A strided convolution centres its cells on their top left pixels, and not their middles.
        shifted = self._device.tensor(pictures)[:, :, cell // 2 :, cell // 2 :]
        spare_rows, spare_cols = (
            -side % (4 * cell) for side in shifted.shape[2:]
        )  # For the gates.
        padded = functional.pad(shifted, (0, spare_cols, 0, spare_rows), "reflect")
        by_stride = {padded.shape[2] // x.shape[2]: x for x in self._trunk.stage_maps(padded)}
        last = list(by_stride.items())[-4:]
        return torch.cat([_resampled(x, cell // stride) for stride, x in last], dim=1)


def _resampled(x: Tensor, step: int) -> Tensor:
    """At every `step`th value, or for 0 at twice as many. The first value stays where it is."""
    if step:
        return functional.avg_pool2d(x, step | 1, step, step // 2, count_include_pad=False)
    size = [2 * side - 1 for side in x.shape[2:]]
    finer = functional.interpolate(x, size, mode="bilinear", align_corners=True)
    return functional.pad(finer, (0, 1, 0, 1), "replicate")
