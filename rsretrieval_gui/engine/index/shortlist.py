"""Binary codes that spare a large search from reading the whole index.

Each modality has one codebook. Each scene's windows are coded at several sizes, and a query takes
its shortlist at the nearest one. All of it can be rebuilt from the stored features.
"""

import hashlib
import zlib
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.binary import Binary
from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.core.arrays import Arrays, Floats, Ints
from rsretrieval_gui.core.grid import Lattice, centres
from rsretrieval_gui.core.steps import Progress, Steps, run
from rsretrieval_gui.engine.index import overviews
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.scene_index import MOSTLY, SceneIndex, chunks
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.search.space import Centring
from rsretrieval_gui.storage.shards import (
    DamagedShardError,
    close_shards,
    is_whole,
    read_shard,
    replace_shards,
    write_shard,
)

EXACT_TILES = 20_000
"""Up to this many tiles, scoring them all takes no longer than the rest of a search."""
SIZES = (1 / 2, 2 / 3, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 6, 9, 12)
"""Window sides that are coded, in tiles."""
REFIT_GROWTH = 4
GPU_CODES = 4_000_000
"""Fewer than this take a processor only a few milliseconds."""
LONGER, VOTERS = 2, 4
"""For a shape that is not coded: how much longer its list is, and how many coded windows vote."""
REACH = 0.2
"""How far from its centre one votes, as a share of the difference between the two shapes."""
ENCODER = Binary()
_OURS = ("mean", "scale", "tiles")

Scan = Callable[[hamming.Codes, int], tuple[Ints, Ints]]


class Codebook(NamedTuple):
    arrays: Arrays

    @property
    def centring(self) -> Centring:
        return Centring(self.arrays["mean"], self.arrays["scale"])

    def encode(self, centred: Floats) -> hamming.Codes:
        learned = {name: array for name, array in self.arrays.items() if name not in _OURS}
        return hamming.pack(ENCODER.encode(learned, centred))

    def path(self, index: SceneIndex) -> Path:
        stamp, tiling = zlib.crc32(self.arrays["mean"].data), index.tiling
        return index.folder / f"codes-{stamp:08x}-tile{tiling.tile}-{tiling.stride}.h5"


def _codebook_path(catalogue: Catalogue, modality: str) -> Path:
    name = hashlib.sha256(modality.encode()).hexdigest()[:16]
    return catalogue.root / catalogue.extractor.fingerprint / f"codebook-{name}.h5"


def find_codebook(catalogue: Catalogue, modality: str) -> Codebook | None:
    with suppress(DamagedShardError):
        return Codebook(read_shard(_codebook_path(catalogue, modality), verify=True))
    return None


def _coded_lattice(index: SceneIndex, tiles: float) -> Lattice:
    size = (max(1, tiles * index.tiling.tile / index.extractor.cell),) * 2
    return index.lattice(size, overviews.factor_for(index, size))


def _shape(lattice: Lattice) -> tuple[int, int, int]:
    """Tells whether two lattices of a scene are one, as they are where it is small or of chips."""
    return lattice.width, lattice.height, lattice.size


def build_codes(catalogue: Catalogue, wanted: Sequence[SceneIndex]) -> Steps[None]:
    """Code those of `wanted` that are complete, where their modality is large enough."""
    for modality in dict.fromkeys(index.scene.modality for index in catalogue.indexes.values()):
        tiles = sum(i.tiles.size for i in catalogue.of_modality(modality) if not i.missing)
        if tiles <= EXACT_TILES:
            continue
        codebook = find_codebook(catalogue, modality)
        if codebook is None or tiles > REFIT_GROWTH * codebook.arrays["tiles"][0]:
            codebook = _fit_codebook(catalogue, modality, tiles)
        indexes = [i for i in wanted if i.scene.modality == modality and not i.missing]
        for done, index in enumerate(indexes):
            progress = Progress("Preparing quick search", done, len(indexes))
            yield from overviews.write_overviews(index, progress)
            if not is_whole(codebook.path(index)):
                yield from _write_codes(index, codebook, progress)
            yield progress


def _fit_codebook(catalogue: Catalogue, modality: str, tiles: int) -> Codebook:
    vectors, centring = catalogue.background(modality)
    examples = Examples(vectors[:0], np.zeros(0, int), centring(vectors))
    arrays = run(ENCODER.fit(examples, Device("cpu", "float32")))
    arrays |= {"mean": centring.mean, "scale": centring.scale, "tiles": np.array([tiles])}
    close_shards()
    write_shard(_codebook_path(catalogue, modality), arrays)
    return Codebook(arrays)


def _write_codes(index: SceneIndex, codebook: Codebook, progress: Progress) -> Steps[None]:
    """Those of all sizes, end to end. `spans` has the range of rows for each of `SIZES`."""
    codes, kept, spans, rows = [], [], {}, 0
    lattices = [_coded_lattice(index, size) for size in SIZES]
    for lattice in {_shape(lattice): lattice for lattice in lattices}.values():
        factor, first = overviews.factor_for(index, lattice[2:]), rows
        for numbers in chunks(lattice.size, lattice.width * lattice.height // factor**2):
            vectors, shares = overviews.vectors(factor, index, lattice.windows(numbers))
            close_shards()  # Keeps memory flat over a scene of any size.
            codes.append(codebook.encode(codebook.centring(vectors))[shares > MOSTLY])
            kept.append(numbers[shares > MOSTLY].astype(np.uint32))
            rows += len(kept[-1])
            yield progress
        spans[_shape(lattice)] = first, rows
    arrays: Arrays = {"codes": np.vstack(codes), "numbers": np.concatenate(kept)}
    arrays["spans"] = np.array([spans[_shape(lattice)] for lattice in lattices])
    if not index.missing and rows:
        replace_shards("codes-*", codebook.path(index), arrays)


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
    widest = max(lattices, key=lambda index: index.tiles.size)
    side = min(lattices[widest][2:]) * widest.extractor.cell / widest.tiling.tile
    # A coarser lattice than the query's would not lead to all of its windows.
    size = max(0, bisect(SIZES, side + 1e-6) - 1)
    coded = {
        index: _coded_lattice(index, SIZES[size])
        for index in lattices
        if not index.missing and codebook.path(index).is_file()
    }
    if not coded:
        return {}
    try:
        nearest, numbers, ends = _gathered(tuple(map(codebook.path, coded)), size, device)
    except DamagedShardError:
        return {}
    alike = all(lattices[index][2:] == lattice[2:] for index, lattice in coded.items())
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


def _poll(wanted: Lattice, voters: Ints, weights: Ints) -> tuple[Ints, Ints]:
    """The numbers of the windows at the voters' places, and the sum of the votes for each."""
    reach = np.abs(voters[:1, 2:] - wanted[2:]) * REACH
    corners = [centres(voters) + reach * signs for signs in product((-1, 1), repeat=2)]
    found, which = np.unique(wanted.nearest(np.vstack(corners)), return_inverse=True)
    return found, np.bincount(which, np.tile(weights, 4))


@lru_cache(maxsize=2)
def _gathered(paths: tuple[Path, ...], size: int, device: Device | None) -> tuple[Scan, Ints, Ints]:
    """A scan of many scenes' codes at once, their window numbers, and where each scene ends."""
    codes, numbers = [], []
    for path in paths:
        arrays = read_shard(path)
        rows = slice(*arrays["spans"][size])
        codes.append(np.array(arrays["codes"][rows]))
        numbers.append(np.array(arrays["numbers"][rows]))
        close_shards()
    every = np.vstack(codes)
    scan: Scan = partial(hamming.nearest, every)
    if device and device.is_cuda and len(every) >= GPU_CODES:
        from rsretrieval_gui.codes.hamming_gpu import ResidentCodes

        with suppress(RuntimeError):  # A card with no room for them leaves the scan where it is.
            scan = ResidentCodes(every, device.name).nearest
    return scan, np.concatenate(numbers), np.cumsum([len(part) for part in numbers])
