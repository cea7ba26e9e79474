"""Binary codes that spare a large search from reading the whole index.

Each modality has one codebook. Each scene's windows are coded at a few sizes, and a query takes its
shortlist at the nearest one. The vectors of its tiles are kept too, as a coarse feature map from
which larger windows can be estimated cheaply. All of it can be rebuilt from the stored features.
"""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.binary import Binary
from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.core.arrays import Arrays, Floats, Ints
from rsretrieval_gui.core.grid import Grid, Lattice, centres
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps, run
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.scene_index import MOSTLY, SceneIndex
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.search.pooling import Piece, pool
from rsretrieval_gui.search.space import Centring
from rsretrieval_gui.storage.shards import DamagedShardError, close_shards, read_shard, write_shard

EXACT_TILES = 20_000
"""Up to this many tiles, scoring them all takes no longer than the rest of a search."""
SIZES = (0.5, 1, 2, 4)
"""Window sides that are coded, in tiles."""
REFIT_GROWTH = 4
CHUNK_CELLS = 600_000
"""How many cells are pooled in one step."""
GPU_CODES = 4_000_000
"""Fewer than this take a processor only a few milliseconds."""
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

    def path(self, index: SceneIndex, lattice: Lattice) -> Path:
        stamp = zlib.crc32(self.arrays["mean"].data)
        return index.folder / f"codes-{stamp:08x}-{lattice.width}-{lattice.size}.h5"


def _codebook_path(catalogue: Catalogue, modality: str) -> Path:
    name = hashlib.sha256(modality.encode()).hexdigest()[:16]
    return catalogue.root / catalogue.extractor.fingerprint / f"codebook-{name}.h5"


def find_codebook(catalogue: Catalogue, modality: str) -> Codebook | None:
    with suppress(DamagedShardError):
        return Codebook(read_shard(_codebook_path(catalogue, modality), verify=True))
    return None


def _coded_lattice(index: SceneIndex, size: float) -> Lattice:
    return index.lattice((max(1, size * index.tiling.tile / index.extractor.cell),) * 2)


def chunks(count: int, cells: int) -> list[Ints]:
    """The numbers up to `count`, in runs whose windows of `cells` cells are pooled in one step."""
    size = max(64, CHUNK_CELLS // max(36, cells))
    return np.split(np.arange(count), range(size, count, size))


def build_codes(catalogue: Catalogue, reduced: Sequence[SceneIndex] = ()) -> Steps[None]:
    """Code whatever is indexed and large enough to need it."""
    for modality in dict.fromkeys(index.scene.modality for index in catalogue.indexes.values()):
        indexes = [index for index in catalogue.of_modality(modality) if not index.missing]
        tiles = sum(index.tiles.size for index in indexes)
        if tiles <= EXACT_TILES:
            continue
        codebook = find_codebook(catalogue, modality)
        if codebook is None or tiles > REFIT_GROWTH * codebook.arrays["tiles"][0]:
            codebook = _fit_codebook(catalogue, modality, tiles)
        indexes += [i for i in reduced if i.scene.modality == modality and not i.missing]
        for done, index in enumerate(indexes):
            progress = Progress("Preparing quick search", done, len(indexes))
            lattices = [_coded_lattice(index, size) for size in SIZES]
            wanted = {codebook.path(index, lattice): lattice for lattice in lattices}
            for path, lattice in wanted.items():
                try:
                    read_shard(path, verify=True)
                except DamagedShardError:
                    yield from _write_codes(index, lattice, codebook, progress)
                close_shards()
                yield progress
            for stale in set(index.folder.glob("codes-*")) - set(wanted):
                stale.unlink()


def _fit_codebook(catalogue: Catalogue, modality: str, tiles: int) -> Codebook:
    vectors, centring = catalogue.background(modality)
    examples = Examples(vectors[:0], np.zeros(0, int), centring(vectors))
    arrays = run(ENCODER.fit(examples, Device("cpu", "float32")))
    arrays |= {"mean": centring.mean, "scale": centring.scale, "tiles": np.array([tiles])}
    close_shards()
    write_shard(_codebook_path(catalogue, modality), arrays)
    return Codebook(arrays)


def _write_codes(
    index: SceneIndex, lattice: Lattice, codebook: Codebook, progress: Progress
) -> Steps[None]:
    codes, kept = [], []
    plane = (len(lattice.rows), len(lattice.cols)) if lattice[2:] == index.tiles[2:] else (0, 0)
    cells = np.empty((*plane, index.extractor.channels), np.float16)
    valid = np.empty(plane, np.uint8)
    for numbers in chunks(lattice.size, lattice.width * lattice.height):
        vectors, shares = index.vectors(lattice.windows(numbers))
        close_shards()  # Keeps memory flat over a scene of any size.
        codes.append(codebook.encode(codebook.centring(vectors))[shares > MOSTLY])
        kept.append(numbers[shares > MOSTLY].astype(np.uint32))
        if valid.size:
            places = np.unravel_index(numbers, plane)
            cells[places], valid[places] = vectors, np.rint(255 * shares.clip(0, 1))
        yield progress
    arrays: Arrays = {"codes": np.vstack(codes), "numbers": np.concatenate(kept)}
    if valid.size:
        arrays |= {"cells": cells, "valid": valid}
    if not index.missing and len(arrays["numbers"]):
        write_shard(codebook.path(index, lattice), arrays)


def shortlist(
    codebook: Codebook,
    lattices: dict[SceneIndex, Lattice],
    probes: Floats,
    count: int,
    gpu: str | None,
) -> dict[SceneIndex, Ints]:
    """For each scene that has codes, those of its windows that are near any of `probes`.

    About `count` windows in all. `probes` are (n, channels), centred by the codebook.
    """
    coded: dict[SceneIndex, Lattice] = {}
    for index, lattice in lattices.items():
        side = min(lattice.width, lattice.height) * index.extractor.cell / index.tiling.tile
        # A coarser lattice than the query's would not lead to all of its windows.
        finer = _coded_lattice(index, max([SIZES[0], *(size for size in SIZES if size <= side)]))
        if not index.missing and codebook.path(index, finer).is_file():
            coded[index] = finer
    if not coded:
        return {}
    try:
        paths = tuple(codebook.path(*item) for item in coded.items())
        nearest, numbers, ends = _gathered(paths, gpu)
    except DamagedShardError:
        return {}
    rows = np.unique(nearest(codebook.encode(probes), count // len(probes))[1])
    parts = np.split(numbers[rows], np.searchsorted(rows, ends[:-1]))
    listed = {}
    for (index, lattice), part in zip(coded.items(), parts, strict=True):
        wanted, points = lattices[index], centres(lattice.windows(part))
        if min(wanted[2:]) < min(lattice[2:]):  # Smaller than any that is coded: take four for one.
            points = (points[:, None] + np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 2).reshape(
                -1, 2
            )
        listed[index] = wanted.windows(np.unique(wanted.nearest(points)))
    return listed


def estimate(codebook: Codebook, index: SceneIndex, windows: Ints) -> tuple[Floats, Floats]:
    """As `SceneIndex.vectors`, but from the tiles inside each window, which are far fewer to read.

    It is exact for a window that is a tile, and close for any that is no smaller.
    """
    tiles = index.tiles
    try:
        arrays = read_shard(codebook.path(index, tiles))
    except DamagedShardError:
        return index.vectors(windows)
    spans = np.empty(windows.shape)
    for axis, starts in enumerate((tiles.cols, tiles.rows)):
        first, side = windows[:, axis], windows[:, 2 + axis]
        ends = np.interp([first, first + side - tiles[2 + axis]], starts, np.arange(len(starts)))
        # Overlapping tiles weigh a window's rim less, which a little more width makes up for.
        extra = np.minimum(1, side / tiles[2 + axis] - 1)
        spans[:, axis], spans[:, 2 + axis] = ends[0] - extra / 2, ends[1] - ends[0] + 1 + extra
    cells, valid = arrays["cells"], arrays["valid"]
    piece = Piece(Box(0, 0, *valid.shape[::-1]), cells, valid, valid)
    vectors, areas = pool([piece], spans, index.extractor.channels)
    return vectors, areas / Grid(*piece.window[2:], 1, 1).area(spans)


@lru_cache(maxsize=4)
def _gathered(paths: tuple[Path, ...], gpu: str | None) -> tuple[Scan, Ints, Ints]:
    """A scan of many scenes' codes at once, their window numbers, and where each scene ends."""
    codes, numbers = [], []
    for path in paths:
        arrays = read_shard(path)
        codes.append(np.array(arrays["codes"]))
        numbers.append(np.array(arrays["numbers"]))
        close_shards()
    every = np.vstack(codes)
    scan: Scan = partial(hamming.nearest, every)
    if gpu and len(every) >= GPU_CODES:
        from rsretrieval_gui.codes.hamming_gpu import ResidentCodes

        with suppress(RuntimeError):  # A card with no room for them leaves the scan where it is.
            scan = ResidentCodes(every, gpu).nearest
    return scan, np.concatenate(numbers), np.cumsum([len(part) for part in numbers])
