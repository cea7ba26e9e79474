"""A Gabor bank by FFT, each filter inverted over its own pass band alone.

A response is narrow-band, so the inverse FFT of a small square of the spectrum round the filter's
frequency gives its magnitude on a coarser grid, which is all that a mean over a cell needs.
The kernels are those of `skimage.filters.gabor_kernel` with its defaults.
"""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.features.device import Device

SIGMA_CYCLES = 3 / math.pi * math.sqrt(math.log(2) / 2)
"""The envelope's sigma in wavelengths, for a bandwidth of one octave."""
LUMA = (0.299, 0.587, 0.114)


class GaborBank:
    def __init__(
        self,
        frequencies: tuple[float, ...],
        angles: tuple[float, ...],
        cell: int,
        halo: int,
        device: Device,
    ) -> None:
        self.frequencies, self.angles = frequencies, angles
        self.cell, self.halo, self.device = cell, halo, device

    @torch.inference_mode()
    def maps(self, blocks: Bytes) -> Floats:
        red, green, blue = self.device.tensor(blocks).unbind(1)
        grey = (red * LUMA[0]).add_(green, alpha=LUMA[1]).add_(blue, alpha=LUMA[2])
        spectrum = torch.fft.fft2(grey, norm="forward").flatten(1)
        means, squares = [], []
        for frequency in self.frequencies:
            # Samples per cell: enough for 2.6 sigma of the pass band on either side.
            side = max(4, math.ceil(1.5 * frequency * self.cell))
            shape = grey.shape[1], grey.shape[2]
            bands = _bands(frequency, self.angles, shape, self.cell / side, self.device.name)
            inner = slice(self.halo * side, -self.halo * side)
            for bins, gains in bands:
                band = spectrum.index_select(1, bins).view(-1, *gains.shape).mul_(gains)
                response = torch.fft.ifft2(band, norm="forward")[:, inner, inner]
                power = response.real.square().addcmul_(response.imag, response.imag)
                squares.append(_cell_means(power, side))
                means.append(_cell_means(power.sqrt_(), side))
        return torch.stack(means + squares, dim=-1).cpu().numpy()

    def pooled(self, chips: Bytes) -> Floats:
        margin = (self.halo * self.cell,) * 2
        return self.maps(np.pad(chips, ((0, 0), (0, 0), margin, margin), "symmetric")).mean((1, 2))


def _cell_means(values: Tensor, side: int) -> Tensor:
    rows = values.unflatten(1, (-1, side)).mean(2)
    return functional.avg_pool1d(rows, side)


@lru_cache(maxsize=24)
def _bands(
    frequency: float, angles: tuple[float, ...], shape: tuple[int, int], step: float, device: str
) -> list[tuple[Tensor, Tensor]]:
    """For each angle, the flat spectrum bins of its pass band and the filter's gain at them."""
    sigma = SIGMA_CYCLES / frequency
    bands = []
    for angle in np.radians(angles):
        down, across = math.sin(angle), math.cos(angle)
        radius = math.ceil(max(3 * sigma * abs(down), 3 * sigma * abs(across), 1))
        rows, row_gains = _axis(frequency * down, sigma, radius, shape[0], step)
        cols, col_gains = _axis(frequency * across, sigma, radius, shape[1], step)
        bins = (rows[:, None] * shape[1] + cols).ravel().int()
        bands.append((bins.to(device), torch.outer(row_gains, col_gains).to(device)))
    return bands


def _axis(
    frequency: float, sigma: float, radius: int, length: int, step: float
) -> tuple[Tensor, Tensor]:
    """The kernel is separable: one axis's bins and gains, for samples `step` pixels apart."""
    count = round(length / step)
    bins = round(frequency * length) + np.arange(count) - count // 2
    taps = np.arange(-radius, radius + 1)
    envelope = np.exp(-0.5 * (taps / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))
    gains = np.cos(2 * np.pi * np.outer(bins / length - frequency, taps)) @ envelope
    to_centre = np.exp(
        1j * np.pi * bins / length * (step - 1)
    )  # Sample mid-step, not at its start.
    return torch.from_numpy(bins % length), torch.from_numpy(
        (gains * to_centre).astype("complex64")
    )
