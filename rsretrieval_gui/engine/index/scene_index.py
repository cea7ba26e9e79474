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
from rsretrieval_gui.storage.shards import DamagedShardError, close_shards, read_shard, write_shard

MOSTLY = 0.5
"""A window with no more than this share of data is never a hit."""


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

    def lattice(self, size: tuple[float, float]) -> Lattice:
        """Windows of `size` cells, which overlap as the tiles do. A chip is its own window."""
        step = self.tiling.stride / self.tiling.tile
        return self.grid.lattice((1, 1) if self.scene.chips else size, step)

    def store(self, piece: Piece) -> None:
        arrays = {"cells": piece.cells, "valid": piece.valid, "white": piece.white}
        close_shards()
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
        for shard in self.shards:
            wanted = shard in self.stored and overlapping(windows, shard).any()
            if wanted and (piece := self._piece(shard)):
                yield piece

    def vectors(self, windows: Ints | Floats) -> tuple[Floats, Floats]:
        """Each window's vector, and the share of it that holds data."""
        means, areas = pool(self.pieces(windows), windows, self.extractor.channels)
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


def _cells(boxes: list[Box]) -> int:
    return sum(box.width * box.height for box in boxes)
