"""One network's view of a plane, filled in where a search needs it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bytes, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.closer.cell_source import RawCells, Request, Take, fetch, window_name
from rsretrieval_gui.engine.closer.plane import Plane
from rsretrieval_gui.engine.index.lazy import LazyModel
from rsretrieval_gui.engine.index.tiler import Tiler
from rsretrieval_gui.imagery.readers import Readers
from rsretrieval_gui.search.objects.cell_map import BLOCK, CellMap, in_blocks
from rsretrieval_gui.search.objects.whitening import Whitening
from rsretrieval_gui.search.reference import sample_rows
from rsretrieval_gui.storage.looks import LookCache

SAMPLED_CELLS = 10_000
"""The most from which the whitening is learned."""
_NOTHING = np.zeros((0, 3), np.int64)


class Reduction(NamedTuple):
    """How a network's cells are whitened: see `Whitening`."""

    components: int
    evenness: float
    weight: float
    """The network's say beside the other."""


class CellLayer:
    """It holds whitened cells in memory. A piece of it is a block of its network."""

    def __init__(
        self, plane: Plane, network: LazyModel, reduction: Reduction, cache: LookCache, label: str
    ) -> None:
        self.plane, self.extractor, self.side = plane, network.extractor, network.extractor.block
        self._network, self._reduction, self._cache, self._label = network, reduction, cache, label
        self._whitening: Whitening | None = None
        self._held: dict[tuple[int, int], Ints] = {}
        """For each piece: the col, row and slot of each of its blocks that has data."""
        self._cells = np.zeros((1, BLOCK, BLOCK, reduction.components), np.float32)
        self._valid, self._used = np.zeros((1, BLOCK, BLOCK), np.float32), 1

    @property
    def cell_count(self) -> int:
        return self._used * BLOCK**2

    def learn(self, typical: Ints) -> Steps[None]:
        """Fit the whitening to these pieces, unless that has been done. It must come first."""
        if self._whitening:
            return
        found: dict[int, RawCells] = {}
        pieces = [(col, row) for col, row in typical.tolist()]
        yield from self._fetch([*map(self._request, pieces)], found.__setitem__)
        parts = []
        for _, raw in sorted(found.items()):
            levels = raw.levels[raw.valid > 127]
            rows = sample_rows(len(levels), SAMPLED_CELLS // len(found))
            parts.append(raw._replace(levels=levels[rows]).cells)
        if sum(map(len, parts)) < 2:
            raise RetrievalError("There is too little ground round the example to compare it with.")
        components, evenness, weight = self._reduction
        self._whitening = Whitening.fit(np.vstack(parts), components, evenness, weight)
        for number, raw in found.items():
            self._keep(pieces[number], raw)

    def map(self, wanted: Ints) -> Steps[CellMap]:
        """Of just these pieces, whatever else is held. The first are computed first."""
        pieces = [(col, row) for col, row in wanted.tolist()]
        new = [piece for piece in pieces if piece not in self._held]
        yield from self._fetch([*map(self._request, new)], lambda n, raw: self._keep(new[n], raw))
        blocks = np.vstack([_NOTHING, *(self._held.setdefault(p, _NOTHING) for p in pieces)])
        places, slots = blocks[:, :2].copy(), blocks[:, 2]
        return CellMap.of(self.plane.shape, places, slots, self._cells, self._valid)

    def whitened(self, requests: Sequence[Request]) -> Steps[list[np.ndarray]]:
        """The cells of other pictures than the plane's, all of which must hold data."""
        found: dict[int, RawCells] = {}
        yield from self._fetch(requests, found.__setitem__)
        assert self._whitening
        return [self._whitening(found[number].cells) for number in range(len(requests))]

    def _fetch(self, requests: Sequence[Request], take: Take) -> Steps[None]:
        return fetch(self._network, self._cache, requests, take, self._label)

    def _request(self, piece: tuple[int, int]) -> Request:
        scene, window = self.plane.window(piece, self.side)
        tiler = self.plane.tiler(scene, self.extractor)
        name, shape = window_name(tiler.grid[2:], window), (window.height, window.width)
        return Request(scene, name, shape, partial(_picture, tiler, window))

    def _keep(self, piece: tuple[int, int], raw: RawCells) -> None:
        """Blocks are only ever added, so maps that were given out earlier stay true."""
        assert self._whitening
        places, valid = in_blocks(raw.valid[..., None] / np.float32(255))
        held = valid.any((1, 2, 3))
        slots = np.arange(self._used, self._used + held.sum())
        self._used += len(slots)
        if self._used > len(self._cells):  # Fourfold, since what is not used costs no memory.
            self._cells, self._valid = (
                _grown(a, slots[0], 4 * self._used) for a in (self._cells, self._valid)
            )
        self._cells[slots] = in_blocks(self._whitening(raw.cells))[1][held]
        self._valid[slots] = valid[held, ..., 0]
        corner = np.multiply(piece, self.side // BLOCK)
        self._held[piece] = np.column_stack([places[held] + corner, slots])


def _picture(tiler: Tiler, window: Box, readers: Readers) -> tuple[Bytes, Bytes] | None:
    for picture in tiler.read(readers.of(tiler.scene), window).pictures:
        return picture.rgb, picture.valid
    return None


def _grown(array: np.ndarray, used: int, length: int) -> np.ndarray:
    grown = np.zeros((length, *array.shape[1:]), array.dtype)
    grown[:used] = array[:used]
    return grown
