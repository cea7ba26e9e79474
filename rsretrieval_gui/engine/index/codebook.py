"""Binary codes that spare a large search from reading the whole index.

Each modality has one codebook. Each scene's windows are coded at several sizes, and a query takes
its shortlist at the nearest one. All of it can be rebuilt from the stored features.
"""

import hashlib
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.binary import Binary
from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.core.arrays import Arrays, Floats
from rsretrieval_gui.core.grid import Lattice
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
    write_shard,
)

EXACT_TILES = 20_000
"""Up to this many tiles, scoring them all takes no longer than the rest of a search."""
SIDES = (3, 4, 6, 9, 12, 15, 18, 21, 24, 27, 36, 54, 72)
"""Of the square windows that are coded besides the tiles, in cells."""
REFIT_GROWTH = 4
ENCODER = Binary()
_OURS = ("mean", "scale", "tiles")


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


def coded_lattice(index: SceneIndex, number: int) -> Lattice:
    """That of one of `SIDES`, or after them, the tiles."""
    if number == len(SIDES):
        return index.tiles
    size = (SIDES[number],) * 2
    return index.lattice(size, overviews.factor_for(index, size))


def build_codes(catalogue: Catalogue, wanted: Sequence[SceneIndex]) -> Steps[None]:
    """Code those of `wanted` that are complete, where their modality is large enough."""
    for modality in dict.fromkeys(index.scene.modality for index in catalogue.indexes.values()):
        tiles = sum(i.tiles.size for i in catalogue.of_modality(modality) if not i.missing)
        if tiles <= EXACT_TILES or not (codebook := _current_codebook(catalogue, modality, tiles)):
            continue
        indexes = [i for i in wanted if i.scene.modality == modality and not i.missing]
        for done, index in enumerate(indexes):
            progress = Progress("Preparing quick search", done, len(indexes))
            yield from overviews.write_overviews(index, progress)
            if not is_whole(codebook.path(index)):
                yield from _write_codes(index, codebook, progress)
            yield progress


def _current_codebook(catalogue: Catalogue, modality: str, tiles: int) -> Codebook | None:
    """Fitted again when the modality has outgrown it. Scenes of next to no data get none."""
    found = find_codebook(catalogue, modality)
    if found and tiles <= REFIT_GROWTH * found.arrays["tiles"][0]:
        return found
    vectors, centring = catalogue.background(modality)
    if len(vectors) < 2:
        return found
    examples = Examples(vectors[:0], np.zeros(0, int), centring(vectors))
    arrays = run(ENCODER.fit(examples, Device("cpu", "float32")))
    arrays |= {"mean": centring.mean, "scale": centring.scale, "tiles": np.array([tiles])}
    write_shard(_codebook_path(catalogue, modality), arrays)
    return Codebook(arrays)


def _write_codes(index: SceneIndex, codebook: Codebook, progress: Progress) -> Steps[None]:
    """Those of all sizes, end to end. `spans` has the range of rows of each coded lattice."""
    codes, kept, spans, rows = [], [], {}, 0
    lattices = [coded_lattice(index, number) for number in range(len(SIDES) + 1)]
    # Lattices coincide where a scene is small or of chips, and the tiles are often one of them.
    for lattice in {lattice.shape: lattice for lattice in lattices}.values():
        factor, first = overviews.factor_of(index, lattice), rows
        for numbers in chunks(lattice.size, lattice.width * lattice.height // factor**2):
            vectors, shares = overviews.vectors(factor, index, lattice.windows(numbers))
            close_shards()  # Keeps memory flat over a scene of any size.
            codes.append(codebook.encode(codebook.centring(vectors))[shares > MOSTLY])
            kept.append(numbers[shares > MOSTLY].astype(np.uint32))
            rows += len(kept[-1])
            yield progress
        spans[lattice.shape] = first, rows
    arrays: Arrays = {"codes": np.vstack(codes), "numbers": np.concatenate(kept)}
    arrays["spans"] = np.array([spans[lattice.shape] for lattice in lattices])
    if not index.missing and rows:
        write_shard(path := codebook.path(index), arrays)
        for stale in set(index.folder.glob("codes-*")) - {path}:
            stale.unlink()
