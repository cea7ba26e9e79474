"""The stored feature map of one scene."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.grid import Lattice, Tiling, overlapping
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.engine.index.layout import Layout, layout_of, own_resolution
from rsretrieval_gui.features.extractor import Extractor
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.search.pooling import Piece, pool
from rsretrieval_gui.storage.shards import (
    DamagedShardError,
    close_shards,
    read_runs,
    read_shard,
    write_shard,
)

MOSTLY = 0.5
"""A window with no more than this share of data is never a hit."""
CHUNK_CELLS = 600_000
"""How many cells are pooled in one step."""


class SceneIndex:
    """May be incomplete: cells that are not stored yet count as holding no data."""

    def __init__(
        self,
        scene: Scene,
        extractor: Extractor,
        tiling: Tiling,
        root: Path,
        resolution: float | None = None,
    ) -> None:
        """With `resolution`, a second index of the scene, at that many metres a pixel."""
        self.scene, self.extractor, self.tiling = scene, extractor, tiling
        self.resolution = resolution or own_resolution(scene)
        self.layout = (
            Layout(scene, extractor, resolution) if resolution else layout_of(scene, extractor)
        )
        self.grid = self.layout.grid
        self.folder = root / extractor.fingerprint / scene.fingerprint
        if resolution:
            self.folder /= f"{resolution:.9g}m"
        self.shards = {box: self.folder / f"{box.row}-{box.col}.h5" for box in self.layout.shards()}
        there = set(self.folder.glob("*.h5"))
        self.stored = frozenset(box for box, path in self.shards.items() if path in there)
        self.damaged: set[Box] = set()
        self._verified: set[Box] = set()

    @property
    def missing(self) -> list[Box]:
        return [shard for shard in self.shards if shard not in self.stored]

    @property
    def share_done(self) -> float:
        return _cells(list(self.stored)) / _cells([self.grid.cells])

    def bytes_for(self, shards: list[Box]) -> int:
        return _cells(shards) * (2 * self.extractor.channels + 2)

    @cached_property
    def tiles(self) -> Lattice:
        return self.lattice((self.tiling.tile / self.extractor.cell,) * 2)

    @property
    def tile_count(self) -> int:
        return self.scene.chips.count if self.scene.chips else self.tiles.size

    def lattice(self, size: tuple[float, float], unit: int = 1) -> Lattice:
        """Windows of `size` cells, which overlap as the tiles do. A chip is its own window."""
        step = self.tiling.stride / self.tiling.tile
        return self.grid.lattice((1, 1) if self.scene.chips else size, step, unit)

    def store(self, piece: Piece) -> None:
        arrays = {"cells": piece.cells, "valid": piece.valid, "white": piece.white}
        write_shard(self.shards[piece.window], arrays)
        self.stored |= {piece.window}
        self.damaged.discard(piece.window)
        self._verified.add(piece.window)

    def verify(self) -> Iterator[Box]:
        """Check each shard's bytes, once, and yield it. A damaged one counts as missing."""
        for shard in sorted(self.stored - self._verified):
            if self._piece(shard, verify=True):
                self._verified.add(shard)
            close_shards()  # Or the pages just read would stay in this process's memory.
            yield shard

    def holds(self, window: Box) -> bool:
        whole = len(self.stored) == len(self.shards)
        return whole or not any(shard.intersection(window) for shard in self.missing)

    def pieces(self, windows: Ints | Floats) -> Iterator[Piece]:
        """The stored shards under any of `windows`."""
        for shard in sorted(self.stored) if len(windows) else ():
            if overlapping(windows, shard).any() and (piece := self._piece(shard)):
                yield piece

    def vectors(self, windows: Ints | Floats) -> tuple[Floats, Floats]:
        """Each window's vector, and the share of it that holds data."""
        return self.described(
            windows, *pool(self.pieces(windows), windows, self.extractor.channels)
        )

    def scattered_vectors(self, windows: Ints) -> tuple[Floats, Floats]:
        """As `vectors`, but quicker for small windows of one size that lie far apart."""
        (width, height), channels = windows[:, 2:].max(0, initial=1), self.extractor.channels
        cols = windows[:, 0].repeat(height)
        rows = (windows[:, 1:2] + np.arange(height)).ravel()
        cells = np.empty((len(rows), width, channels), np.float16)
        valid, read = np.zeros(cells.shape[:2], np.uint8), np.zeros(len(rows), bool)
        for shard in self.stored:
            down = (shard.row <= rows) & (rows < shard.bottom)
            inside = np.flatnonzero(down & (shard.col <= cols) & (cols + width <= shard.right))
            if not len(inside):
                continue
            starts = (rows[inside] - shard.row) * shard.width + cols[inside] - shard.col
            with suppress(DamagedShardError, ValueError):
                cells[inside], valid[inside] = read_runs(self.shards[shard], starts, width)
                read[inside] = True
        stack = Piece(Box(0, 0, width, len(rows)), cells, valid, valid)
        stacked = Lattice(np.zeros(1, int), np.arange(0, len(rows), height), width, height)
        means, areas = pool([stack], stacked.windows(), channels)
        # What is left is in a missing or damaged shard, or across two that lie side by side.
        rest = ~read.reshape(-1, height).all(1)
        means[rest], areas[rest] = pool(self.pieces(windows[rest]), windows[rest], channels)
        return self.described(windows, means, areas)

    def described(
        self, windows: Ints | Floats, means: Floats, areas: Floats
    ) -> tuple[Floats, Floats]:
        """What `vectors` gives, from what `pool` gives."""
        return self.extractor.vectors(means), areas / np.maximum(self.grid.area(windows), 1e-6)

    def _piece(self, shard: Box, verify: bool = False) -> Piece | None:
        with suppress(DamagedShardError, TypeError):
            piece = Piece(shard, **read_shard(self.shards[shard], verify=verify))
            plane = shard.height, shard.width
            found = [(array.shape, array.dtype.str[1:]) for array in piece[1:]]
            if found == [((*plane, self.extractor.channels), "f2"), (plane, "u1"), (plane, "u1")]:
                return piece
        self.stored -= {shard}
        self.damaged.add(shard)
        return None


def chunks(count: int, cells: int) -> list[Ints]:
    """The numbers up to `count`, in runs whose windows of `cells` cells are pooled in one step."""
    size = max(64, CHUNK_CELLS // max(36, cells))
    return np.split(np.arange(count), range(size, count, size))


def _cells(boxes: list[Box]) -> int:
    return sum(box.width * box.height for box in boxes)
