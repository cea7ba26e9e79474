"""The files that hold one level of a scene's feature map."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.grid import overlapping
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.search.pooling import FeatureBlock
from rsretrieval_gui.storage.shards import (
    DamagedShardError,
    close_shards,
    read_runs,
    read_shard,
    write_shard,
)


class ShardStore:
    """Each shard is named by the box of cells that it holds. Any of them may be missing."""

    def __init__(self, folder: Path, boxes: list[Box], channels: int) -> None:
        self.folder, self._channels = folder, channels
        self.paths = {box: folder / f"{box.row}-{box.col}.h5" for box in boxes}
        there = set(folder.glob("*.h5"))
        self.stored = frozenset(box for box, path in self.paths.items() if path in there)
        self.damaged: set[Box] = set()
        """Those that were found to be damaged. They count as missing."""
        self._verified: set[Box] = set()

    @property
    def missing(self) -> list[Box]:
        return [box for box in self.paths if box not in self.stored]

    @property
    def complete(self) -> bool:
        return len(self.stored) == len(self.paths)

    @property
    def share_done(self) -> float:
        return self.bytes_for(self.stored) / self.bytes_for(self.paths.keys())

    def bytes_for(self, boxes: Iterable[Box]) -> int:
        return sum(box.width * box.height for box in boxes) * (2 * self._channels + 2)

    def holds(self, window: Box) -> bool:
        return self.complete or not any(box.intersection(window) for box in self.missing)

    def write(self, block: FeatureBlock) -> None:
        arrays = {"cells": block.cells, "valid": block.valid, "white": block.white}
        write_shard(self.paths[block.window], arrays)
        self.stored |= {block.window}
        self.damaged.discard(block.window)
        self._verified.add(block.window)

    def verify(self) -> Iterator[Box]:
        """Check each shard's bytes, once, and yield its box."""
        for box in sorted(self.stored - self._verified):
            if self._block(box, verify=True):
                self._verified.add(box)
            close_shards()  # Or the pages just read would stay in this process's memory.
            yield box

    def blocks(self, windows: Ints | Floats) -> Iterator[FeatureBlock]:
        """The stored shards under any of `windows`."""
        if not len(windows):
            return
        top, bottom = float(windows[:, 1].min()), float((windows[:, 1] + windows[:, 3]).max())
        for box in sorted(box for box in self.stored if box.row < bottom and box.bottom > top):
            if overlapping(windows, box).any() and (block := self._block(box)):
                yield block

    def stacked(self, windows: Ints) -> tuple[FeatureBlock, Bools]:
        """Windows of one size, read row by row and piled into one block; and which were read.

        The rest lie in a missing or damaged shard, or across two that are side by side.
        """
        width, height = windows[0, 2:].tolist()
        cols = windows[:, 0].repeat(height)
        rows = (windows[:, 1:2] + np.arange(height)).ravel()
        cells = np.empty((len(rows), width, self._channels), np.float16)
        valid, read = np.zeros(cells.shape[:2], np.uint8), np.zeros(len(rows), bool)
        for box in self.stored:
            down = (box.row <= rows) & (rows < box.bottom)
            inside = np.flatnonzero(down & (box.col <= cols) & (cols + width <= box.right))
            if len(inside):
                starts = (rows[inside] - box.row) * box.width + cols[inside] - box.col
                with suppress(DamagedShardError, ValueError):
                    cells[inside], valid[inside] = read_runs(self.paths[box], starts, width)
                    read[inside] = True
        pile = FeatureBlock(Box(0, 0, width, len(rows)), cells, valid, valid)
        return pile, np.all(read.reshape(-1, height), axis=1)

    def _block(self, box: Box, verify: bool = False) -> FeatureBlock | None:
        with suppress(DamagedShardError, TypeError):
            block = FeatureBlock(box, **read_shard(self.paths[box], verify=verify))
            plane = box.height, box.width
            found = [(array.shape, array.dtype.str[1:]) for array in block[1:]]
            if found == [((*plane, self._channels), "f2"), (plane, "u1"), (plane, "u1")]:
                return block
        self.stored -= {box}
        self.damaged.add(box)
        return None
