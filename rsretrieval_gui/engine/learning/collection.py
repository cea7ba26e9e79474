"""Labelled examples to train and evaluate on: a folder of chips, or the analyst's patches."""

from collections import Counter
from collections.abc import Iterable
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Bytes, Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.indexing import Task, extract_here
from rsretrieval_gui.engine.index.layout import filled, layout_of, own_resolution
from rsretrieval_gui.engine.query.examples import Example, drawn, vector_of
from rsretrieval_gui.imagery import Scene, describe
from rsretrieval_gui.imagery.readers import Readers

LEAST_PATCHES = 2
"""For each class: one to learn from, and one to test on."""
TILES_PER_PATCH = 24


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
    def from_patches(cls, catalogue: Catalogue, patches: Iterable[TrainingPatch]) -> Self:
        """Each patch and the tiles inside it, in the modality on which most were drawn."""
        chosen = [(drawn(catalogue, p.patch), p.class_name) for p in patches if p.weight > 0]
        chosen = [(example, name) for example, name in chosen if not _on_holes(example)]
        modalities = Counter(example.scene.modality for example, _ in chosen)
        modality = max(modalities, key=modalities.__getitem__, default="")
        chosen = [(example, name) for example, name in chosen if example.scene.modality == modality]
        counts = Counter(name for _, name in chosen)
        _require_enough(counts, modality)
        classes = tuple(counts)
        rows = [
            (part, classes.index(name), place)
            for place, (example, name) in enumerate(chosen)
            for part in (example, *_tiles_in(example, catalogue.tiling.tile))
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

    def vectors(self, catalogue: Catalogue) -> Steps[Floats]:
        """(n, channels), exactly as an index would store them."""
        if self.sheet:
            return (yield from _chip_vectors(self.sheet, catalogue))[self.places]
        first, vectors = self.examples[0].scene, []
        size = first.chips.size if first.chips else None
        for example in self.examples:
            vectors.append(vector_of(catalogue, example, own_resolution(first), size))
            yield Progress("Reading the patches", len(vectors), len(self.examples))
        return np.array(vectors)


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


def _chip_vectors(sheet: Scene, catalogue: Catalogue) -> Steps[Floats]:
    model, layout = (yield from catalogue.model()), layout_of(sheet, catalogue.extractor)
    tasks, done, cells = [Task(layout, shard) for shard in layout.shards()], 0, []
    for advance in extract_here(model, catalogue.device(), tasks):
        for message in filter(None, (advance.problem, *advance.skipped)):
            raise RetrievalError(message)
        if advance.finished:
            cells.append(advance.finished.cells.reshape(-1, catalogue.extractor.channels))
        done += advance.cells
        yield Progress(f"Indexing {sheet.name}", done, int(np.prod(layout.grid.cells[2:])))
    return catalogue.extractor.vectors(np.vstack(cells, dtype=np.float32))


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
    return list(islice(filterfalse(_on_holes, tiles), TILES_PER_PATCH))


def _on_holes(example: Example) -> bool:
    """Whether the chips that it was drawn on have all been deleted."""
    if not (chips := example.scene.chips):
        return False
    box, size = example.box, chips.size
    cols = range(box.col // size * size, box.right, size)
    rows = range(box.row // size * size, box.bottom, size)
    return all(chips.at(col, row) is None for row in rows for col in cols)
