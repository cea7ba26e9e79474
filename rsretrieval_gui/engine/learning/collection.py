"""Labelled examples to train and evaluate on: a folder of chips, or the analyst's patches."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Bytes, Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine.index.extraction import Task, extract_here
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.references import reference_for, standardised
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.index.tiler import filled
from rsretrieval_gui.engine.query.examples import Example, drawn
from rsretrieval_gui.imagery import Scene, describe
from rsretrieval_gui.imagery.readers import Readers
from rsretrieval_gui.search.reference import Reference, sample_rows

LEAST_PATCHES = 2
"""For each class: one to learn from, and one to test on."""
TILES_PER_PATCH = 24


class Labelled(NamedTuple):
    """The vectors of examples: queries, or the gallery that they search."""

    vectors: Floats
    """As the extractor gives them."""
    labels: Ints
    places: Ints
    """A query never finds the gallery's rows that have its own number."""
    classes: tuple[str, ...]

    def rows(self, which: Ints | Bools) -> "Labelled":
        return Labelled(self.vectors[which], self.labels[which], self.places[which], self.classes)


class Collection(NamedTuple):
    examples: list[Example]
    labels: Ints
    classes: tuple[str, ...]
    places: Ints
    """Examples with one number show the same ground, and stay on one side of a split."""
    sheet: Scene | None = None
    """The folder of chips, if the examples are its chips."""

    @classmethod
    def from_folder(cls, folder: str | Path) -> Self:
        """One subfolder per class."""
        sheet = describe(folder)
        files = sheet.chips.files if sheet.chips else ()
        numbers = np.array([n for n, file in enumerate(files) if "/" in file], int)
        classes, labels = np.unique([files[n].split("/")[0] for n in numbers], return_inverse=True)
        if not sheet.chips or len(classes) < 2 or np.bincount(labels).max() < 2:
            raise RetrievalError(
                f"{folder} is not a labelled collection: it needs a subfolder of images for each "
                "of two or more classes."
            )
        examples = [Example(sheet, Patch.from_box(sheet.name, sheet.chips.box(n))) for n in numbers]
        return cls(examples, labels, tuple(classes.tolist()), numbers, sheet)

    @classmethod
    def from_patches(cls, index: Index, patches: Iterable[TrainingPatch]) -> Self:
        """Each patch and the tiles inside it, in the modality on which most were drawn."""
        chosen = [(drawn(index, p.patch), p.class_name) for p in patches if p.weight > 0]
        chosen = [(example, name) for example, name in chosen if _is_there(example)]
        modalities = Counter(example.scene.modality for example, _ in chosen)
        modality = max(modalities, key=modalities.__getitem__, default="")
        chosen = [(example, name) for example, name in chosen if example.scene.modality == modality]
        counts = Counter(name for _, name in chosen)
        _require_enough(counts, modality)
        classes = tuple(counts)
        rows = [
            (part, classes.index(name), place)
            for place, (example, name) in enumerate(chosen)
            for part in (example, *_tiles_in(example, index.tiling.tile))
        ]
        examples, labels, places = zip(*rows, strict=True)
        return cls(list(examples), np.array(labels), classes, np.array(places))

    def split(self, share: float, seed: int = 0) -> Bools:
        """Which examples train: `share` of each class, leaving a place on both sides if it can."""
        if not 0 < share < 1:
            raise RetrievalError(f"The training share must lie between 0 and 1, not {share}.")
        random, training = np.random.default_rng(seed), np.zeros(len(self.labels), bool)
        places, first, sizes = np.unique(self.places, return_index=True, return_counts=True)
        for label in range(len(self.classes)):
            order = random.permutation(np.flatnonzero(self.labels[first] == label))
            reached = np.cumsum(sizes[order])
            count = np.searchsorted(reached, round(share * reached[-1:].sum()), side="right")
            count = max(1, min(count, len(order) - 1))
            training |= np.isin(self.places, places[order[:count]])
        return training

    def vectors(self, index: Index) -> Steps[Floats]:
        """(n, channels), exactly as an index would store them."""
        if self.sheet:
            return (yield from _chip_vectors(self.sheet, index))[self.places]
        scale, vectors = Scale.of(self.examples[0].scene), []
        for example in self.examples:
            vectors.append(example.embed(index, scale))
            yield Progress("Reading the patches", len(vectors), len(self.examples))
        return np.array(vectors)

    def labelled(self, index: Index) -> Steps[tuple[Labelled, Reference]]:
        """The examples' vectors, and the reference that a search from the first would take."""
        vectors = yield from self.vectors(index)
        return Labelled(vectors, self.labels, self.places, self.classes), self._reference(
            index, vectors
        )

    def _reference(self, index: Index, vectors: Floats) -> Reference:
        """A sample of the examples, if their scenes are not indexed, as in a labelled folder."""
        first = self.examples[0]
        scene, side = first.scene, math.sqrt(first.box.width * first.box.height)
        if not self.sheet:
            home, side = index.map_of(scene), side / index.extractor.cell
            found = reference_for(index, scene.modality, home.scale, side=side, home=home)
            if len(found.vectors):
                return found
        sample = vectors[sample_rows(len(vectors))]
        return Reference.of(scene.modality, sample, standardised(index, [scene.kind]))


def pictures_of(examples: list[Example], side: int) -> Steps[Bytes]:
    """(n, 3, side, side)."""
    pictures, readers = np.empty((len(examples), 3, side, side), np.uint8), Readers()
    try:
        for number, example in enumerate(examples):
            pictures[number] = filled(readers.of(example.scene).read(example.box, (side, side)))
            yield Progress("Reading the pictures", number, len(examples))
    finally:
        readers.close()
    return pictures


def _chip_vectors(sheet: Scene, index: Index) -> Steps[Floats]:
    model, tiler = (yield from index.network.load()), index.map_of(sheet).tiler
    tasks, done, cells = [Task(tiler, shard) for shard in tiler.shards()], 0, []
    for advance in extract_here(model, index.network.device(), tasks):
        for message in filter(None, (advance.problem, *advance.skipped)):
            raise RetrievalError(message)
        if advance.finished:
            cells.append(advance.finished.cells.reshape(-1, index.extractor.channels))
        done += advance.cells
        yield Progress(f"Indexing {sheet.name}", done, int(np.prod(tiler.grid.cells[2:])))
    return index.extractor.vectors(np.vstack(cells, dtype=np.float32))


def _require_enough(counts: Counter[str], modality: str) -> None:
    wants = [
        f"{LEAST_PATCHES - count} more of '{name}'"
        for name, count in counts.items()
        if count < LEAST_PATCHES
    ]
    if len(counts) < 2:
        wants.append(f"{LEAST_PATCHES} of " + ("another class" if counts else "each of 2 classes"))
    if wants:
        where = f" on {modality} scenes" if modality else ""
        raise RetrievalError(f"There are too few training patches. Draw {', '.join(wants)}{where}.")


def _tiles_in(example: Example, tile: int) -> list[Example]:
    """Overlapping squares that lie in the patch, so that a few patches give many examples."""
    import shapely

    box, scene = example.box, example.scene
    side = scene.chips.size if scene.chips else min(tile, max(64, min(box[2:]) * 2 // 3))
    step = side if scene.chips else side // 4
    first = (round(edge / step) * step if scene.chips else edge for edge in box[:2])
    cols, rows = (
        range(start, end - side + 1, step)
        for start, end in zip(first, (box.right, box.bottom), strict=True)
    )
    boxes = [Box(col, row, side, side) for row in rows for col in cols]
    polygon = shapely.Polygon(example.patch.outline).buffer(side / 8)
    np.random.default_rng(0).shuffle(boxes)
    inside = (b for b in boxes if b != box and polygon.covers(shapely.Polygon(b.corners)))
    tiles = (Example(scene, Patch.from_box(scene.name, b)) for b in inside)
    return list(islice(filter(_is_there, tiles), TILES_PER_PATCH))


def _is_there(example: Example) -> bool:
    """Not if its scene has been clipped short of it, or its chips have all been deleted."""
    if not (box := example.patch.box.intersection(example.scene.box)):
        return False
    if not (chips := example.scene.chips):
        return True
    cols = range(box.col // chips.size * chips.size, box.right, chips.size)
    rows = range(box.row // chips.size * chips.size, box.bottom, chips.size)
    return any(chips.at(col, row) is not None for row in rows for col in cols)
