"""The protocol across modalities by class, on collections where a file name is a place."""

from pathlib import PurePosixPath

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.engine.learning.evaluation.gallery import (
    Ask,
    Gallery,
    asking,
    brief,
    own_queries,
    run_queries,
    shuffled,
)
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.transfer import TRANSFERS, ClassPatches, Crossing, Side, within

PATCHES_PER_CLASS = 3
NEAR_DUPLICATE = 0.9
"""The cosine, in both modalities, from which two places are taken to overlap."""


def by_class(
    source: Collection, target: Collection, catalogue: Catalogue, method: Method, rounds: int
) -> Steps[Report]:
    rows, twins = _twins(source, target)
    vectors = (
        (yield from source.vectors(catalogue))[rows],
        (yield from target.vectors(catalogue))[twins],
    )
    labels, classes = source.labels[rows], source.classes
    centrings = [
        catalogue.centring(side, collection.examples[0].scene)
        for side, collection in zip(vectors, (source, target), strict=True)
    ]
    places = _places(*(centring(side) for centring, side in zip(centrings, vectors, strict=True)))
    training = Collection([], labels, classes, places).split(0.5)
    known = np.flatnonzero(training)[shuffled(int(training.sum()))]
    picks = {name: known[labels[known] == n][:PATCHES_PER_CLASS] for n, name in enumerate(classes)}
    picks = {name: pick for name, pick in picks.items() if len(pick)}

    def side(number: int) -> Side:
        patches = {n: ClassPatches(vectors[number][p], np.ones(len(p))) for n, p in picks.items()}
        return Side(("source", "target")[number], centrings[number], lambda: patches)

    sides, alignment = (side(0), side(1)), Alignment.fit(*(v[training] for v in vectors))
    queries, targets, labels = vectors[0][~training], vectors[1][~training], labels[~training]

    def across(transfer: str, method: Method) -> Steps[Report]:
        asks, cross = [], TRANSFERS[transfer]
        for row, label in enumerate(labels.tolist()):
            name = classes[label] if transfer == "difference" else None
            bridge = cross(Crossing(queries[row, None], *sides, alignment, name, method.metric))
            asks.append(Ask(bridge.source(queries[row, None])[0], label, row))
        gallery = Gallery(bridge.target(targets), labels, classes)
        return (
            yield from run_queries(gallery, asks, method, rounds, exact_query=bridge.exact_query)
        )

    transfer = method.transfer or "learned"
    report = yield from across(transfer, method)
    inside = within(centrings[1], method.metric).target
    gallery = Gallery(inside(targets), labels, classes)
    same = yield from run_queries(gallery, own_queries(gallery), method, rounds)
    controls = {"no transfer": brief((yield from across("none", method)))}
    if transfer == "difference":
        composites = np.array([sides[1].patches()[classes[label]].composite for label in labels])
        asks = asking(inside(composites), labels, range(len(labels)))
        controls["composite alone"] = brief((yield from run_queries(gallery, asks, method, rounds)))
    for name in ("none", "rocchio") if rounds else ():
        controls[name] = brief((yield from across(transfer, replace(method, feedback=name))))
    return report | {"same_modality_precision_at_10": same["precision_at_10"], "controls": controls}


def _twins(source: Collection, target: Collection) -> tuple[Ints, Ints]:
    """The rows of both that show the same places."""
    names = []
    for collection in (source, target):
        assert collection.sheet and collection.sheet.chips
        files = collection.sheet.chips.files
        paths = (PurePosixPath(files[number]).with_suffix("") for number in collection.places)
        names.append([str(path) for path in paths])
    shared, rows, twins = np.intersect1d(names[0], names[1], return_indices=True)
    if len(shared) < 8:
        raise RetrievalError(
            f"The two folders share {len(shared)} file names, which is too few. A place needs the "
            "same class folder and file name in both."
        )
    return rows, twins


def _places(source: Floats, target: Floats) -> Ints:
    from scipy.sparse.csgraph import connected_components

    alike = (source @ source.T > NEAR_DUPLICATE) & (target @ target.T > NEAR_DUPLICATE)
    return connected_components(alike, directed=False)[1]
