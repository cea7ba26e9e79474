"""Binary codes that spare a large search from reading the whole index.

Each modality has one hash function. Each scene's windows are coded at several square sizes, and
its cells are sketched for the other shapes. All of it can be rebuilt from the stored features.
"""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.binary import Binary
from rsretrieval_gui.codes.encoder import Examples
from rsretrieval_gui.codes.sketch import Probe, Sketch, fit_axes
from rsretrieval_gui.core.arrays import Arrays, Floats, Ints
from rsretrieval_gui.core.grid import WindowGrid
from rsretrieval_gui.core.steps import Progress, Steps, run
from rsretrieval_gui.engine.index.feature_map import MOSTLY, FeatureMap
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.references import reference_for
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.search.centring import Centring
from rsretrieval_gui.search.pooling import chunks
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
_OURS = ("mean", "scale", "tiles", "axes")


class HashIndex(NamedTuple):
    arrays: Arrays

    def encode(self, vectors: Floats) -> hamming.Codes:
        """Of vectors as the extractor gives them."""
        centred = Centring(self.arrays["mean"], self.arrays["scale"])(vectors)
        learned = {name: array for name, array in self.arrays.items() if name not in _OURS}
        return hamming.pack(ENCODER.encode(learned, centred))

    def centred(self, vectors: Floats) -> Floats:
        """As a sketch takes them. They keep their lengths, so that cells add up to windows."""
        return (vectors - self.arrays["mean"]) * self.arrays["scale"]

    def probe(self, vector: Floats) -> Probe:
        return Probe.along(self.centred(vector), self.arrays["axes"])

    def sketch(self, one: FeatureMap) -> Sketch:
        """A map's, as views of its file, which is too large to copy. Keep none."""
        sketch = Sketch(**read_shard(path := self.sketch_path(one), verify=True))
        if sketch.units.shape[::-1] != one.grid.cells[2:]:
            raise DamagedShardError(path)
        return sketch

    def path(self, one: FeatureMap) -> Path:
        """Of a map's codes."""
        windows = f"tile{one.tiling.tile}-{one.tiling.stride}"
        return self._beside(one, windows if one.overviews else f"{windows}-exact")

    def sketch_path(self, one: FeatureMap) -> Path:
        return self._beside(one, "cells")

    def _beside(self, one: FeatureMap, name: str) -> Path:
        return one.shards.folder / f"codes-{zlib.crc32(self.arrays['mean'].data):08x}-{name}.h5"


def find_hash_index(index: Index, modality: str) -> HashIndex | None:
    with suppress(DamagedShardError):
        arrays = read_shard(_path(index, modality), verify=True)
        if arrays.keys() >= set(_OURS):
            # Copies, since Windows can't replace a file while its arrays are mapped.
            return HashIndex({name: array.copy() for name, array in arrays.items()})
    return None


def coded_windows(one: FeatureMap, number: int) -> WindowGrid:
    """Those of one of `SIDES`, or after them, the tiles."""
    return one.tiles if number == len(SIDES) else one.windows((SIDES[number],) * 2)


def build_codes(index: Index, complete: Sequence[FeatureMap]) -> Steps[None]:
    """Code those of these maps whose modality is large enough."""
    for modality in dict.fromkeys(one.scene.modality for one in complete):
        tiles = sum(one.tiles.size for one in index.of_modality(modality) if one.shards.complete)
        if tiles <= EXACT_TILES or not (hashes := _current(index, modality, tiles)):
            continue
        maps = [one for one in complete if one.scene.modality == modality]
        for done, one in enumerate(maps):
            progress = Progress("Preparing quick search", done, len(maps))
            if not is_whole(hashes.path(one)):
                yield from _write_codes(one, hashes, progress)
            if not one.scale.chip and not is_whole(hashes.sketch_path(one)):
                yield from _write_sketch(one, hashes, progress)
            yield progress


def _path(index: Index, modality: str) -> Path:
    name = hashlib.sha256(modality.encode()).hexdigest()[:16]
    return index.root / index.extractor.fingerprint / f"codebook-{name}.h5"


def _current(index: Index, modality: str, tiles: int) -> HashIndex | None:
    """Fitted again when the modality has outgrown it. Scenes of next to no data get none."""
    found = find_hash_index(index, modality)
    if found and tiles <= REFIT_GROWTH * found.arrays["tiles"][0]:
        return found
    reference = reference_for(index, modality)
    vectors, centring = reference.vectors, reference.centring
    if len(vectors) < 2:
        return found
    examples = Examples(vectors[:0], np.zeros(0, int), centring(vectors))
    arrays = run(ENCODER.fit(examples, Device("cpu", "float32")))
    arrays |= {"mean": centring.mean, "scale": centring.scale, "tiles": np.array([tiles])}
    cells = reference_for(index, modality, side=1).vectors
    arrays["axes"] = fit_axes(HashIndex(arrays).centred(cells if len(cells) else vectors))
    write_shard(_path(index, modality), arrays)
    return HashIndex(arrays)


def _write_codes(one: FeatureMap, hashes: HashIndex, progress: Progress) -> Steps[None]:
    """Those of all sizes, end to end. `spans` has the range of rows of each size."""
    codes, kept, spans, rows = [], [], {}, 0
    grids = [coded_windows(one, number) for number in range(len(SIDES) + 1)]
    # Sizes coincide where a scene is small or of chips, and the tiles are often one of them.
    for grid in {grid.shape: grid for grid in grids}.values():
        first = rows
        for numbers, vectors in _held(one, grid):
            codes.append(hashes.encode(vectors))
            kept.append(numbers.astype(np.uint32))
            rows += len(kept[-1])
            yield progress
        spans[grid.shape] = first, rows
    arrays: Arrays = {"codes": np.vstack(codes), "numbers": np.concatenate(kept)}
    arrays["spans"] = np.array([spans[grid.shape] for grid in grids])
    if one.shards.complete and rows:
        write_shard(path := hashes.path(one), arrays)
        for other in path.parent.glob("codes-*"):  # Those for other tile sizes may be in use.
            if other.name.split("-")[1] != path.name.split("-")[1]:
                other.unlink()


def _write_sketch(one: FeatureMap, hashes: HashIndex, progress: Progress) -> Steps[None]:
    cells = one.grid.sliding((1, 1), 1)
    sketch = Sketch.empty(len(cells.rows), len(cells.cols))
    for numbers, vectors in _held(one, cells):
        sketch.draw(cells.windows(numbers)[:, :2], hashes.centred(vectors), hashes.arrays["axes"])
        yield progress
    if one.shards.complete:
        write_shard(hashes.sketch_path(one), sketch._asdict())


def _held(one: FeatureMap, grid: WindowGrid) -> Iterator[tuple[Ints, Floats]]:
    """The numbers and the vectors of the windows that mostly hold data, a step's worth at once."""
    for numbers in chunks(grid.size, one.cost(grid)):
        vectors, shares = one.pool(grid.windows(numbers))
        close_shards()  # Keeps memory flat over a scene of any size.
        held = shares > MOSTLY
        yield (numbers, vectors) if held.all() else (numbers[held], vectors[held])
