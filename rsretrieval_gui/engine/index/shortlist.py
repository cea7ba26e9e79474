"""The windows that are worth scoring, picked by binary codes or by the sketches of their cells."""

import math
from bisect import bisect
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.sketch import ERROR, Probe
from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.grid import WindowGrid, centres
from rsretrieval_gui.engine.index import hash_index
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.hash_index import SIDES, HashIndex, coded_windows, find_hash_index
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
NARROW = 6
"""In cells. A narrower window changes too much from one cell to the next for others to vote."""
SCANNED_CELLS = 20_000_000
"""Scanning the sketches of more takes longer than reading the list that votes give."""
DOUBT = 2 * ERROR
"""A window whose sketch falls short of the best by less than this may yet be among them."""
DOUBTFUL = 3
"""How many times longer a list may grow for such windows."""

Estimates = list[tuple[Ints, Floats]]
"""For each map: the numbers of some windows, and their cosines."""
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
    affordable = READ_BUDGET // (cells + (ROW_COST * height if cells == width * height else 0))
    count = int(np.clip(affordable, SHORTEST * wanted, LONGEST * wanted))
    tiles, windows = (
        sum(grid.size for grid in each) for each in ((one.tiles for one in grids), grids.values())
    )
    if tiles <= hash_index.EXACT_TILES or windows <= count:
        return {}
    if not (hashes := find_hash_index(index, largest.scene.modality)):
        return {}
    searched = sum(math.prod(one.grid.cells[2:]) for one in grids)
    number = _nearest_coded(largest, grids[largest], searched)
    path = hashes.sketch_path if number is None else hashes.path
    grids = {one: grids[one] for one in grids if one.shards.complete and path(one).is_file()}
    if not grids:
        return {}
    try:
        if number is None:
            most = max(count, DOUBTFUL * min(count, affordable))
            lists = [_by_sketch(hashes, grids, hashes.probe(p), wanted, most) for p in probes()]
            listed = [np.unique(np.concatenate(each)) for each in zip(*lists, strict=True)]
        else:
            listed = _by_codes(hashes, grids, number, hashes.encode(probes()), count, device)
    except DamagedShardError:
        return {}
    if not any(map(len, listed)):
        return {}
    return {one: grids[one].windows(numbers) for one, numbers in zip(grids, listed, strict=True)}


def _nearest_coded(one: FeatureMap, wanted: WindowGrid, searched: int) -> int | None:
    """The number of the coded size that leads to these windows, unless sketches do so better.

    `searched` is how many cells the maps have in all.
    """
    if wanted.shape == one.tiles.shape:
        return len(SIDES)
    short, long = sorted(wanted[2:])
    if (number := bisect(SIDES, short) - 1) < 0:
        return None
    coded = wanted.shape == coded_windows(one, number).shape
    coarse = short >= NARROW or one.cost(wanted) < short * long
    return number if coded or coarse or (long < 2 * short and searched > SCANNED_CELLS) else None


def _by_sketch(
    hashes: HashIndex, grids: dict[FeatureMap, WindowGrid], probe: Probe, wanted: int, most: int
) -> list[Ints]:
    """The numbers of each map's windows that the sketches can't tell from the best `wanted`.

    So an example with clear look-alikes gets a short list, and one with none gets up to `most`.
    """
    decoded = max(most, LONGEST * wanted)
    found: Estimates = []
    least = -1.0
    for one, grid in grids.items():
        rough = hashes.sketch(one).scan(probe, grid)
        numbers = np.flatnonzero(rough >= least)
        found.append((numbers, rough[numbers]))
        if len(found) == len(grids) or sum(len(numbers) for numbers, _ in found) > 2 * decoded:
            found, least = _best(found, decoded)
    found = [
        (numbers, hashes.sketch(one).cosines(probe, grid.windows(numbers)) if len(numbers) else own)
        for (one, grid), (numbers, own) in zip(grids.items(), found, strict=True)
    ]
    last = _best(found, wanted)[1]
    doubt = DOUBT * math.sqrt(max(0, 1 - last**2))
    close = sum(int((cosines >= last - doubt).sum()) for _, cosines in found)
    return [numbers for numbers, _ in _best(found, min(max(close, SHORTEST * wanted), most))[0]]


def _best(found: Estimates, count: int) -> tuple[Estimates, float]:
    """The best `count` in all, and the cosine that it takes to be among them."""
    cosines = np.concatenate([cosines for _, cosines in found])
    if len(cosines) <= count:
        return found, -1
    kept, order = np.zeros(len(cosines), bool), np.argpartition(-cosines, count - 1)
    kept[order[:count]] = True
    masks = np.split(kept, np.cumsum([len(numbers) for numbers, _ in found[:-1]]))
    best = [(numbers[mask], own[mask]) for (numbers, own), mask in zip(found, masks, strict=True)]
    return best, float(cosines[order[count - 1]])


def _by_codes(
    hashes: HashIndex,
    grids: dict[FeatureMap, WindowGrid],
    number: int,
    probes: hamming.Codes,
    count: int,
    device: Device | None,
) -> list[Ints]:
    """The numbers of each map's windows for which the nearest codes of one size vote most."""
    coded = {one: coded_windows(one, number) for one in grids}
    nearest, numbers, ends = _gathered(tuple(map(hashes.path, coded)), number, device)
    alike = all(grids[one].shape == grid.shape for one, grid in coded.items())
    voters, count = (count, count) if alike else (VOTERS * count, LONGER * count)
    distances, rows = nearest(probes, voters)
    if not rows.size:
        return [numbers] * len(grids)
    order = np.argsort(rows, axis=None)
    # The nearer a code is than the furthest that was taken, the more its vote weighs.
    rows, weights = rows.ravel()[order], (distances[:, -1:] + 1 - distances).ravel()[order]
    parts = np.split(np.arange(len(rows)), np.searchsorted(rows, ends[:-1]))
    polls = [
        _poll(grids[one], grid.windows(numbers[rows[part]]), weights[part])
        for (one, grid), part in zip(coded.items(), parts, strict=True)
    ]
    least = np.sort(np.concatenate([votes for _, votes in polls]))[-count:][0]
    return [found[votes >= least] for found, votes in polls]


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
