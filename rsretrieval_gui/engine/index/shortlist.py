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
from rsretrieval_gui.core.grid import Lattice, centres
from rsretrieval_gui.engine.index.codebook import SIDES, Codebook, coded_lattice
from rsretrieval_gui.engine.index.scene_index import SceneIndex
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.storage.shards import (
    DamagedShardError,
    close_shards,
    read_shard,
)

GPU_CODES = 4_000_000
"""Fewer than this take a processor only a few milliseconds."""
LONGER, VOTERS = 2, 4
"""For a shape that is not coded: how much longer its list is, and how many coded windows vote."""
REACH = 0.2
"""How far from its centre one votes, as a share of the difference between the two shapes."""

Scan = Callable[[hamming.Codes, int], tuple[Ints, Ints]]


def shortlist(
    codebook: Codebook,
    lattices: dict[SceneIndex, Lattice],
    probes: Floats,
    count: int,
    device: Device | None,
) -> dict[SceneIndex, Ints]:
    """For each scene that has codes, those of its windows that are near any of `probes`.

    About `count` windows in all, or `LONGER` times that.
    `probes` are (n, channels), centred by the codebook.
    """
    if (number := _nearest_coded(lattices)) is None:
        return {}
    coded = {
        index: coded_lattice(index, number)
        for index in lattices
        if not index.missing and codebook.path(index).is_file()
    }
    if not coded:
        return {}
    try:
        nearest, numbers, ends = _gathered(tuple(map(codebook.path, coded)), number, device)
    except DamagedShardError:
        return {}
    alike = all(lattices[index].shape == lattice.shape for index, lattice in coded.items())
    voters, count = (count, count) if alike else (VOTERS * count, LONGER * count)
    distances, rows = nearest(codebook.encode(probes), voters)
    if not rows.size:
        return {}
    order = np.argsort(rows, axis=None)
    # The nearer a code is than the furthest that was taken, the more its vote weighs.
    rows, weights = rows.ravel()[order], (distances[:, -1:] + 1 - distances).ravel()[order]
    parts = np.split(np.arange(len(rows)), np.searchsorted(rows, ends[:-1]))
    polls = {
        index: _poll(lattices[index], lattice.windows(numbers[rows[part]]), weights[part])
        for (index, lattice), part in zip(coded.items(), parts, strict=True)
    }
    least = np.sort(np.concatenate([votes for _, votes in polls.values()]))[-count:][0]
    return {
        index: lattices[index].windows(found[votes >= least])
        for index, (found, votes) in polls.items()
    }


def _nearest_coded(lattices: dict[SceneIndex, Lattice]) -> int | None:
    """The number of the coded lattice that leads to these, unless their windows are too small."""
    index, wanted = max(lattices.items(), key=lambda item: item[0].tiles.size)
    if wanted.shape == index.tiles.shape:
        return len(SIDES)
    side = min(wanted[2:])
    # A much coarser lattice than the query's would not lead to all of its windows.
    return max(0, bisect(SIDES, side) - 1) if 1.5 * side >= SIDES[0] else None


def _poll(wanted: Lattice, voters: Ints, weights: Ints) -> tuple[Ints, Ints]:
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
