"""The protocol across modalities by class, on collections where a file name is a place."""

from pathlib import PurePosixPath

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.learning.collection import Collection, Labelled
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.queries import (
    across_sensors,
    brief,
    run_queries,
    shuffled,
    within_sensor,
)
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.reference import ClassPatches, Reference

PATCHES_PER_CLASS = 3
NEAR_DUPLICATE = 0.9
"""The cosine, in both modalities, from which two places are taken to overlap."""


def by_class(
    source: Collection, target: Collection, index: Index, method: Method, rounds: int
) -> Steps[Report]:
    rows, twins = _twins(source, target)
    (here, home), (there, away) = (
        (yield from source.labelled(index)),
        (yield from target.labelled(index)),
    )
    here, there = here.rows(rows), there.rows(twins)
    there = there._replace(labels=here.labels, places=here.places, classes=here.classes)
    places = _places(home.centring(here.vectors), away.centring(there.vectors))
    training = Collection([], here.labels, here.classes, places).split(0.5)
    alignment = Alignment.fit(here.vectors[training], there.vectors[training])
    home, away = _with_patches(home, here.rows(training)), _with_patches(away, there.rows(training))
    queries, gallery = here.rows(~training), there.rows(~training)

    def across(method: Method) -> Steps[Report]:
        scoring = across_sensors(home, away, alignment, method, queries.classes)
        return run_queries(queries, gallery, scoring, rounds)

    def inside(queries: Labelled) -> Steps[Report]:
        return run_queries(queries, gallery, within_sensor(away, method), rounds)

    method = replace(method, transfer=method.transfer or "learned")
    report, same = (yield from across(method)), (yield from inside(gallery))
    controls = {"no transfer": brief((yield from across(replace(method, transfer="none"))))}
    if method.transfer == "difference":
        composites = np.array(
            [away.patches()[queries.classes[n]].composite for n in queries.labels]
        )
        controls["composite alone"] = brief(
            (yield from inside(queries._replace(vectors=composites)))
        )
    for name in ("none", "rocchio") if rounds else ():
        controls[name] = brief((yield from across(replace(method, feedback=name))))
    return report | {"same_modality_precision_at_10": same["precision_at_10"], "controls": controls}


def _with_patches(reference: Reference, known: Labelled) -> Reference:
    """The first few of each class, in a seeded order, stand for the analyst's training patches."""
    known, patches = known.rows(shuffled(len(known.labels))), {}
    for label in np.unique(known.labels).tolist():
        vectors = known.vectors[known.labels == label][:PATCHES_PER_CLASS]
        patches[known.classes[label]] = ClassPatches(vectors, np.ones(len(vectors)))
    return reference.with_patches(lambda: patches)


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
