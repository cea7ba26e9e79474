"""The protocol across modalities by place: each tile seeks its own ground in the other scene."""

import time
from functools import partial

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.build import IndexReport, store_missing
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.references import reference_for
from rsretrieval_gui.engine.learning.collection import Labelled
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.queries import across_sensors, run_queries
from rsretrieval_gui.engine.sensors import mappings
from rsretrieval_gui.engine.sensors.offsets import measure_offset
from rsretrieval_gui.engine.sensors.overlap import Overlap
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.search.reference import ClassPatches

GROUND = "ground"
"""The one class of the `difference` transfer here: all the ground that is fitted on."""


def by_place(scenes: list[Scene], index: Index, method: Method, tile: int) -> Steps[Report]:
    """`scenes` are the source and the target, and then perhaps another pair to fit on."""
    index.follow(replace(scene, name=f"{scene.name} ({n})") for n, scene in enumerate(scenes))
    coarsest = max((one.scale for one in index.maps.values()), key=lambda s: s.resolution or 0)
    maps = [one.at(coarsest) for one in index.maps.values()]
    overlaps = [Overlap(*maps[start : start + 2]) for start in range(0, len(scenes), 2)]
    for overlap in overlaps:
        if not overlap.shared:
            paths = f"{overlap.first.scene.path} and {overlap.second.scene.path}"
            raise RetrievalError(f"{paths} cover no ground in common, or have no georeferencing.")
    yield from store_missing(index, maps, None, indexing := IndexReport())
    for problem in indexing.problems.values():
        raise RetrievalError(problem)

    indexed, tested, fitted = time.perf_counter(), overlaps[0], overlaps[-1]
    for overlap in overlaps:
        progress = Progress("Measuring the offset", 0, 0)
        overlap.offset = yield from measure_offset(overlap, overlap.halves()[0], progress)
    region = fitted.halves()[0] if fitted is tested else fitted.shared
    assert region
    alignment, fit_seconds = mappings.fit_on([fitted], [region]), time.perf_counter() - indexed

    side = tile / index.extractor.cell
    known, test = fitted.pairs(region, side, side, 4000), mappings.held_out_pairs([tested], side)
    if alignment is None or min(len(known.first), len(test.first)) < 2:
        raise RetrievalError("The scenes share too little clear ground to fit on and test on.")
    home, away = (
        reference_for(
            index, one.scene.modality, coarsest, side=side, among=[one.scene.name]
        ).with_patches(partial(dict, {GROUND: ClassPatches(vectors, np.ones(len(vectors)))}))
        for one, vectors in zip(maps[:2], known, strict=True)
    )
    places, names = np.arange(len(test.first)), (GROUND,) * len(test.first)
    # Each place is a class of its own, which its query may find.
    queries = Labelled(test.first, places, -1 - places, names)
    gallery = Labelled(test.second, places, places, names)

    def across(transfer: str) -> Steps[Report]:
        scoring = across_sensors(home, away, alignment, replace(method, transfer=transfer), names)
        report = yield from run_queries(queries, gallery, scoring)
        recall = report["precision_at_10"] * min(10, len(places))  # One tile is relevant.
        return {key: report[key] for key in ("map", "precision_at_10")} | {"recall_at_10": recall}

    return (yield from across(method.transfer or "learned")) | {
        "candidates": len(places),
        "offset_metres": [tested.offset.east, tested.offset.north],
        "index_seconds": indexing.seconds,
        "fit_seconds": fit_seconds,
        "controls": {"no transfer": (yield from across("none"))},
    }
