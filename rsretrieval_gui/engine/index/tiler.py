"""How a scene is cut into shards, strips and batches of pictures for an extractor."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bytes, Floats, Pixels
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Grid
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.features.device import Device, run_batched
from rsretrieval_gui.features.extractor import Extractor, Model
from rsretrieval_gui.features.guards import all_finite
from rsretrieval_gui.imagery import Chips, Reader, Scene
from rsretrieval_gui.imagery.sheet import UndecodableChipError
from rsretrieval_gui.search.pooling import FeatureBlock

SHARD_BLOCKS = 16
"""About a second of work. A shard is never less than one row of blocks."""
STRIP_BLOCKS = 48
"""Strips are read whole, so that a file stored in rows is decoded once. This bounds their size."""
SHARD_CHIPS = 1024
STRIP_CHIPS = 72
WHITE = 200


class Picture(NamedTuple):
    """What the extractor sees of a window."""

    window: Box
    rgb: Bytes
    valid: Bytes
    white: Bytes


class Strip(NamedTuple):
    pictures: list[Picture]
    """Windows that hold no data have none."""
    skipped: list[str]

    def batches(self, device: Device) -> Iterator[list[Picture]]:
        """Runs of pictures of one size."""
        for (_, rows, cols), alike in groupby(self.pictures, lambda picture: picture.rgb.shape):
            pictures, size = list(alike), max(1, device.batch_pixels // (rows * cols))
            yield from (pictures[start : start + size] for start in range(0, len(pictures), size))


def pixel_scale(scene: Scene, resolution: float | None = None) -> tuple[float, float]:
    """The source pixels, across and down, in a square ground pixel of `resolution` metres."""
    if (own := Scale.of(scene).resolution) and (size := scene.georef.pixel_size):
        across, down = ((resolution or own) / side for side in size)
        if max(abs(across - 1), abs(down - 1)) > 0.05:  # Any less is not worth the blur.
            return across, down
    return 1, 1


class Tiler:
    """Blocks of square ground pixels, each with a halo of its surroundings."""

    def __init__(
        self, scene: Scene, extractor: Extractor, resolution: float | None = None, zoom: float = 1
    ) -> None:
        """`resolution` is in metres per pixel, and the scene's own by default.

        Those pixels are then enlarged `zoom` times.
        """
        self.scene, self.extractor = scene, extractor
        cell = (extractor.cell / zoom * side for side in pixel_scale(scene, resolution))
        self.grid = Grid(scene.width, scene.height, *cell)

    def shards(self) -> list[Box]:
        block, cells = self.extractor.block, self.grid.cells
        across = min(math.ceil(cells.width / block), STRIP_BLOCKS)
        return cells.split(across * block, max(1, SHARD_BLOCKS // across) * block)

    def strips(self, shard: Box) -> list[Box]:
        return shard.split(shard.width, self.extractor.block)

    def read(self, reader: Reader, strip: Box) -> Strip:
        cell, halo, grid = self.extractor.cell, self.extractor.halo, self.grid
        around = strip.padded(halo).intersection(grid.cells)
        assert around
        source = grid.box(around)
        held = Box(  # The pixels read, at the extractor's scale.
            around.col * cell,
            around.row * cell,
            min(around.width * cell, max(1, round(source.width * cell / grid.cell_width))),
            min(around.height * cell, max(1, round(source.height * cell / grid.cell_height))),
        )
        pixels = reader.read(source, (held.height, held.width))
        blocks = strip.split(self.extractor.block, self.extractor.block)
        return Strip([p for block in blocks if (p := self._block(pixels, held, block))], [])

    def _block(self, pixels: Pixels, held: Box, window: Box) -> Picture | None:
        cell = self.extractor.cell
        inner = Box(*(number * cell for number in window))
        outer = inner.padded(self.extractor.halo * cell)
        core, there = inner.intersection(held), outer.intersection(held)
        assert core and there
        valid = np.zeros((inner.height, inner.width), bool)
        valid[core.within(inner)] = pixels.valid[core.within(held)]
        if not valid.any():
            return None
        rows, cols = there.within(held)
        rgb = filled(Pixels(pixels.rgb[:, rows, cols], pixels.valid[rows, cols]))
        # Past the scene's edge the ground is mirrored, or all edge tiles would look alike.
        margins = (
            (there.row - outer.row, outer.bottom - there.bottom),
            (there.col - outer.col, outer.right - there.right),
        )
        if there != outer:  # Otherwise it stays a view, and the strip is not held twice.
            rgb = np.pad(rgb, ((0, 0), *margins), "symmetric")
        rows, cols = inner.within(outer)
        dots = (np.arange(4 * max(window[2:])) * cell + cell // 2) // 4  # 4 x 4 to a cell.
        dotted = rgb[:, rows, cols][:, dots[: 4 * window.height, None], dots[: 4 * window.width]]
        return Picture(window, rgb, _shares(valid, cell), _shares(dotted.min(0) > WHITE, 4))

    def _cells(self, model: Model, pictures: Bytes, device: Device) -> Floats:
        return run_batched(model.maps, pictures, device)

    def extract(self, batch: list[Picture], model: Model, device: Device) -> Iterator[FeatureBlock]:
        maps = self._cells(model, np.stack([picture.rgb for picture in batch]), device)
        maps = np.ascontiguousarray(maps, np.float16)
        if not all_finite(maps):
            raise RetrievalError(
                f"The features of {self.scene.name} overflowed on {device}. Try another device."
            )
        for picture, cells in zip(batch, maps, strict=True):
            yield FeatureBlock(picture.window, cells, picture.valid, picture.white)


class ChipTiler(Tiler):
    """A sheet of chips: each is seen on its own, and is one cell."""

    def __init__(
        self, scene: Scene, extractor: Extractor, chips: Chips, known: frozenset[int] = frozenset()
    ) -> None:
        """The slots in `known` are passed over."""
        self.scene, self.extractor, self.chips, self.known = scene, extractor, chips, known
        self.grid = Grid(scene.width, scene.height, chips.size, chips.size)

    def shards(self) -> list[Box]:
        return self.grid.cells.split(self.chips.columns, max(1, SHARD_CHIPS // self.chips.columns))

    def strips(self, shard: Box) -> list[Box]:
        return shard.split(STRIP_CHIPS, max(1, STRIP_CHIPS // shard.width))

    def read(self, reader: Reader, strip: Box) -> Strip:
        result, side = Strip([], []), self.extractor.chip_side(self.chips.size)
        for slot in strip.split(1, 1):
            if (
                number := self.chips.at(*self.grid.span(slot).centre)
            ) is None or number in self.known:
                continue
            try:
                pixels = reader.read_chip(number, side)
            except UndecodableChipError as error:
                result.skipped.append(str(error))
                continue
            valid = _shares(pixels.valid, side)
            result.pictures.append(Picture(slot, filled(pixels), valid, np.zeros_like(valid)))
        return result

    def _cells(self, model: Model, pictures: Bytes, device: Device) -> Floats:
        return run_batched(model.pooled, pictures, device)[:, None, None]


def filled(pixels: Pixels) -> Bytes:
    """Missing pixels take the mean colour: a black edge would be the strongest feature in sight."""
    if pixels.valid.all() or not pixels.valid.any():
        return pixels.rgb
    mean = pixels.rgb.sum((1, 2), keepdims=True) / np.count_nonzero(pixels.valid)
    return np.where(pixels.valid, pixels.rgb, mean.astype(np.uint8))


def _shares(flags: np.ndarray, side: int) -> Bytes:
    """The share of true values in each square, up to 255."""
    rows, cols = flags.shape[0] // side, flags.shape[1] // side
    if flags.all():
        return np.full((rows, cols), 255, np.uint8)
    counts = flags.reshape(rows, side, -1).sum(1).reshape(rows, cols, side).sum(2)
    return np.rint(counts * (255 / side**2)).astype(np.uint8)
