"""Fits a method that can only describe whole tiles to the extractor slot."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np
from PIL import Image

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device, run_batched
from rsretrieval_gui.features.extractor import Explainable, Extractor, Model
from rsretrieval_gui.features.weights import Weights


class Describer(Protocol):
    """A loaded method for whole tiles. If it is `Explainable`, so is the model made of it."""

    def pooled(self, chips: Bytes) -> Floats:
        """(n, 3, side, side) pictures as (n, channels) vectors."""


@dataclass
class Tilewise(Extractor):
    """One cell per stride, which holds the description of the tile centred on it."""

    tiling: Tiling
    name: str
    """Changes whenever the descriptions would. Safe as a folder name."""
    channels: int
    side: int
    """The side in pixels to which every tile is resized."""
    describer: Callable[[Device], Steps[Describer]]
    weights: Weights | None = None
    """The pretrained weights that `describer` fetches, if any."""

    def __post_init__(self) -> None:
        tile, self.cell = self.tiling.tile, self.tiling.stride
        self.halo = math.ceil((tile - self.cell) / 2 / self.cell)
        self.block = min(max(1024 // self.cell, 1), 4)  # Few tiles, since each may be slow.
        self.fingerprint = f"{self.name}-{tile}-{self.cell}"

    def chip_side(self, size: int) -> int:
        return self.side

    def load(self, device: Device) -> Steps[Model]:
        describer = yield from self.describer(device)
        model = _ExplainableTiles if isinstance(describer, Explainable) else _Tiles
        return model(self, describer, device)


class _Tiles:
    def __init__(self, extractor: Tilewise, describer: Describer, device: Device) -> None:
        self.extractor, self.describer, self.device = extractor, describer, device

    def maps(self, blocks: Bytes) -> Floats:
        tile, cell, halo = self.extractor.tiling.tile, self.extractor.cell, self.extractor.halo
        tops, lefts = (
            np.arange(halo, length // cell - halo) * cell - (tile - cell) // 2
            for length in blocks.shape[2:]
        )
        tiles = [
            self._resized(block[:, top : top + tile, left : left + tile])
            for block, top, left in product(blocks, tops, lefts)
        ]
        vectors = run_batched(self.describer.pooled, np.stack(tiles), self.device)
        return vectors.reshape(len(blocks), len(tops), len(lefts), -1)

    def pooled(self, chips: Bytes) -> Floats:
        return self.describer.pooled(np.stack([self._resized(chip) for chip in chips]))

    def _resized(self, picture: Bytes) -> Bytes:
        size = self.extractor.side, self.extractor.side
        bands = (Image.fromarray(band).resize(size, Image.Resampling.BILINEAR) for band in picture)
        return np.stack([np.asarray(band) for band in bands])


class _ExplainableTiles(_Tiles):
    def __init__(self, extractor: Tilewise, describer: Describer, device: Device) -> None:
        super().__init__(extractor, describer, device)
        assert isinstance(describer, Explainable)
        self.layers, self._fwm = describer.layers, describer.fwm

    def fwm(self, pictures: Bytes, layer: str | None = None) -> Floats:
        return self._fwm(np.stack([self._resized(picture) for picture in pictures]), layer)
