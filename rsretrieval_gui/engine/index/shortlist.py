"""The windows that are worth scoring, picked by their binary codes."""

from bisect import bisect
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.grid import WindowGrid, centres
from rsretrieval_gui.engine.index import hash_index
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.hash_index import SIDES, coded_windows, find_hash_index
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.storage.shards import (
    DamagedShardError,
    close_shards,
    read_shard,
)

SHORTEST, LONGEST = 4, 16
"""How many times more windows the codes pick than are wanted."""
READ_BUDGET = 700_000
"""In cells. Larger windows get shorter lists, so that searches take about as long."""
ROW_COST = 22
"""Reaching a row of a window among hundreds of shards takes as long as reading this many cells."""
GPU_CODES = 4_000_000
"""Fewer than this take a processor only a few milliseconds."""
LONGER, VOTERS = 2, 4
"""For a shape that is not coded: how much longer its list is, and how many coded windows vote."""
REACH = 0.2
"""How far from its centre one votes, as a share of the difference between the two shapes."""

Scan = Callable[[hamming.Codes, int], tuple[Ints, Ints]]


def shortlist(
    index: Index,
    grids: dict[FeatureMap, WindowGrid],
    probes: Callable[[], Floats],
    wanted: int,
    device: Device | None,
) -> dict[FeatureMap, Ints]:
    """For each of these maps of one modality that has codes: its windows near any of `probes()`.

    They are enough to hold the best `wanted`. There are none if all can be scored as quickly.
    """
    largest = max(grids, key=lambda one: one.tiles.size)
    cells, (width, height) = largest.cost(grids[largest]), grids[largest][2:]
    cost = cells + (ROW_COST * height if cells == width * height else 0)
    count = int(np.clip(READ_BUDGET / cost, SHORTEST * wanted, LONGEST * wanted))
    tiles, windows = (
        sum(grid.size for grid in each) for each in ((one.tiles for one in grids), grids.values())
    )
    if tiles <= hash_index.EXACT_TILES or windows <= count:
        return {}
    hashes = find_hash_index(index, largest.scene.modality)
    if not hashes or (number := _nearest_coded(largest, grids[largest])) is None:
        return {}
    coded = {
        one: coded_windows(one, number)
        for one in grids
        if one.shards.complete and hashes.path(one).is_file()
    }
    if not coded:
        return {}
    try:
        nearest, numbers, ends = _gathered(tuple(map(hashes.path, coded)), number, device)
    except DamagedShardError:
        return {}
    alike = all(grids[one].shape == grid.shape for one, grid in coded.items())
    voters, count = (count, count) if alike else (VOTERS * count, LONGER * count)
    distances, rows = nearest(hashes.encode(probes()), voters)
    if not rows.size:
        return {}
    order = np.argsort(rows, axis=None)
    # The nearer a code is than the furthest that was taken, the more its vote weighs.
    rows, weights = rows.ravel()[order], (distances[:, -1:] + 1 - distances).ravel()[order]
    parts = np.split(np.arange(len(rows)), np.searchsorted(rows, ends[:-1]))
    polls = {
        one: _poll(grids[one], grid.windows(numbers[rows[part]]), weights[part])
        for (one, grid), part in zip(coded.items(), parts, strict=True)
    }
    least = np.sort(np.concatenate([votes for _, votes in polls.values()]))[-count:][0]
    return {one: grids[one].windows(found[votes >= least]) for one, (found, votes) in polls.items()}


def _nearest_coded(one: FeatureMap, wanted: WindowGrid) -> int | None:
    """The number of the coded size that leads to these windows, unless they are too small."""
    if wanted.shape == one.tiles.shape:
        return len(SIDES)
    side = min(wanted[2:])
    # A much coarser grid than the query's would not lead to all of its windows.
    return max(0, bisect(SIDES, side) - 1) if 1.5 * side >= SIDES[0] else None


def _poll(wanted: WindowGrid, voters: Ints, weights: Ints) -> tuple[Ints, Ints]:
    """The numbers of the windows at the voters' places, and the sum of the votes for each."""
    reach = np.abs(voters[:1, 2:] - wanted[2:]) * REACH
    corners = [centres(voters) + reach * signs for signs in product((-1, 1), repeat=2)]
    found, which = np.unique(wanted.nearest(np.vstack(corners)), return_inverse=True)
    return found, np.bincount(which, np.tile(weights, 4))


@lru_cache(maxsize=2)
def _gathered(
    paths: tuple[Path, ...], number: int, device: Device | None
) -> tuple[Scan, Ints, Ints]:
    """A scan of many scenes' codes at once, their window numbers, and where each scene ends."""
    codes, numbers = [], []
    for path in paths:
        arrays = read_shard(path, verify=True)
        rows = slice(*arrays["spans"][number])
        codes.append(np.array(arrays["codes"][rows]))
        numbers.append(np.array(arrays["numbers"][rows]))
        close_shards()
    every = np.vstack(codes)
    scan: Scan = partial(hamming.nearest, every)
    if device and device.is_cuda and len(every) >= GPU_CODES:
        from rsretrieval_gui.codes.hamming_gpu import ResidentCodes

        with suppress(RuntimeError):  # A card with no room for them leaves the scan where it is.
            resident = ResidentCodes(every, device.name)
            resident.nearest(every[:1], 1)
            scan = resident.nearest
    return scan, np.concatenate(numbers), np.cumsum([len(part) for part in numbers])
