"""One network's raw cells: from the project's cache, or else from the pixels."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import closing
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.extraction import ahead
from rsretrieval_gui.engine.index.lazy import LazyModel
from rsretrieval_gui.engine.query.search import STALE
from rsretrieval_gui.features.closer import CELL
from rsretrieval_gui.features.device import lanes, run_batched
from rsretrieval_gui.features.guards import all_finite
from rsretrieval_gui.imagery import Scene, check_source
from rsretrieval_gui.imagery.readers import Readers
from rsretrieval_gui.storage.looks import LookCache

READ_CELLS = 40_000
"""How many are read from the cache in one step."""


class Request(NamedTuple):
    """Cells that are computed and kept as one."""

    scene: Scene
    name: str
    """Tells them from all others of that scene by the same network."""
    shape: tuple[int, int]
    """Rows and cols."""
    picture: Callable[[Readers], tuple[Bytes, Bytes] | None]
    """Reads the (3, row, col) picture with its halo, and each cell's share of data, if any."""


class RawCells(NamedTuple):
    """Eight bits a number, spread over each channel's own range."""

    ranges: Floats
    """(2, channels): the least value and the step."""
    levels: Bytes
    """(rows, cols, channels)."""
    valid: Bytes
    """(rows, cols), up to 255."""

    @classmethod
    def of(cls, cells: Floats, valid: Bytes) -> Self:
        low, high = cells.min((0, 1)), cells.max((0, 1))
        step = np.maximum(high - low, 1e-6) / 255
        cells = cells - (low - step / 2)
        cells /= step
        return cls(np.stack([low, step]), cells.astype(np.uint8), valid)

    @classmethod
    def parse(cls, data: bytes, shape: tuple[int, int], channels: int) -> Self | None:
        """None unless `data` has the length that `to_bytes` gives."""
        ends = np.cumsum([8 * channels, shape[0] * shape[1] * channels, shape[0] * shape[1]])
        if len(data) != ends[-1]:
            return None
        ranges, levels, valid = np.split(np.frombuffer(data, np.uint8), ends[:-1])
        return cls(
            ranges.view("<f4").reshape(2, -1), levels.reshape(*shape, -1), valid.reshape(shape)
        )

    def to_bytes(self) -> bytes:
        return self.ranges.astype("<f4").tobytes() + self.levels.tobytes() + self.valid.tobytes()

    @property
    def cells(self) -> Floats:
        cells = self.levels * self.ranges[1]
        cells += self.ranges[0]
        return cells


Take = Callable[[int, RawCells], object]
"""Is given a request's number, and its cells. It is not called for one with no data."""


def fetch(
    network: LazyModel, cache: LookCache, requests: Sequence[Request], take: Take, label: str
) -> Steps[None]:
    """In about the order of `requests`. The network is loaded only if some must be computed."""
    extractor, missing = network.extractor, []
    keys = [(one.scene.fingerprint, f"{extractor.fingerprint}/{one.name}") for one in requests]
    for numbers in _runs(requests, range(len(requests)), READ_CELLS):
        found = cache.read(keys[number] for number in numbers)
        for number in numbers:
            data = found.get(keys[number])
            if data and (raw := RawCells.parse(data, requests[number].shape, extractor.channels)):
                take(number, raw)
            elif data != b"":
                missing.append(number)
        yield Progress(label, numbers[-1] + 1 - len(missing), len(requests))
    if not missing:
        return
    for scene in {requests[number].scene for number in missing}:
        if check_source(scene) == "changed":  # Its new pixels must not be kept as the old ones'.
            raise RetrievalError(STALE.format(scene.name))
    model, device = (yield from network.load()), network.device()

    def compute(numbers: list[int]) -> dict[int, RawCells | None]:
        read = {n: seen for n in numbers if (seen := requests[n].picture(readers))}
        found: dict[int, RawCells | None] = dict.fromkeys(numbers)
        for _, alike in groupby(
            sorted(read, key=lambda n: read[n][0].shape), lambda n: read[n][0].shape
        ):
            batch = list(alike)
            maps = run_batched(model.maps, np.stack([read[n][0] for n in batch]), device)
            if not all_finite(maps):
                raise RetrievalError(f"The closer look overflowed on {device}. Try another device.")
            for n, cells in zip(batch, maps, strict=True):
                found[n] = RawCells.of(cells, read[n][1])
        return found

    done, cells = len(requests) - len(missing), device.batch_pixels // CELL**2 // 2
    with closing(Readers()) as readers, lanes(device) as (pool, count):
        started = (pool.submit(compute, run) for run in _runs(requests, missing, cells))
        for future in ahead(started, 2 * count):
            while not wait([future], timeout=0.05).done:
                yield Progress(label, done, len(requests))
            computed = future.result()
            cache.write({keys[n]: raw.to_bytes() if raw else b"" for n, raw in computed.items()})
            for number, raw in computed.items():
                if raw:
                    take(number, raw)
            done += len(computed)
            yield Progress(label, done, len(requests))


def window_name(cell: tuple[float, float], window: Box) -> str:
    """For a request. `cell` is the size of a cell in source pixels."""
    return f"{cell[0]:.6g}x{cell[1]:.6g}/{window}"


def _runs(requests: Sequence[Request], numbers: Sequence[int], cells: int) -> Iterator[list[int]]:
    """`numbers` in runs, each of which ends when it has that many cells."""
    run, total = [], 0
    for number in numbers:
        run.append(number)
        total += requests[number].shape[0] * requests[number].shape[1]
        if total >= cells or number == numbers[-1]:
            yield run
            run, total = [], 0
