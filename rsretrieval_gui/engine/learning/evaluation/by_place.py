"""The protocol across modalities by place: each tile seeks its own ground in the other scene."""

import time
from functools import partial

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.completing import IndexReport, store_missing
from rsretrieval_gui.engine.learning.evaluation.gallery import Gallery, asking, run_queries
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.sensors import aligning
from rsretrieval_gui.engine.sensors.overlap import Overlap
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.search.transfer import TRANSFERS, ClassPatches, Crossing, Side

GROUND = "ground"
"""The one class of the `difference` transfer here: all the ground that is fitted on."""


def by_place(scenes: list[Scene], catalogue: Catalogue, method: Method, tile: int) -> Steps[Report]:
    """`scenes` are the source and the target, and then perhaps another pair to fit on."""
    catalogue.follow(replace(scene, name=f"{scene.name} ({n})") for n, scene in enumerate(scenes))
    coarser = max(index.resolution or 0 for index in catalogue.indexes.values())
    indexes = [catalogue.at(index, coarser) for index in catalogue.indexes.values()]
    overlaps = [Overlap(*indexes[start : start + 2]) for start in range(0, len(scenes), 2)]
    for overlap in overlaps:
        if not overlap.shared:
            paths = f"{overlap.first.scene.path} and {overlap.second.scene.path}"
            raise RetrievalError(f"{paths} cover no ground in common, or have no georeferencing.")
    yield from store_missing(catalogue, indexes, None, indexing := IndexReport())
    for problem in indexing.problems.values():
        raise RetrievalError(problem)

    indexed, tested, fitted = time.perf_counter(), overlaps[0], overlaps[-1]
    for overlap in overlaps:
        progress = Progress("Measuring the offset", 0, 0)
        overlap.offset = yield from aligning.measure_offset(overlap, overlap.halves()[0], progress)
    region = fitted.halves()[0] if fitted is tested else fitted.shared
    assert region
    alignment, fit_seconds = aligning.fit_on([fitted], [region]), time.perf_counter() - indexed

    side = tile / catalogue.extractor.cell
    known, test = fitted.pairs(region, side, side, 4000), aligning.held_out_pairs([tested], side)
    if alignment is None or min(len(known.first), len(test.first)) < 2:
        raise RetrievalError("The scenes share too little clear ground to fit on and test on.")
    source, target = (
        Side(
            name,
            catalogue.centring(vectors, scene),
            partial(dict, {GROUND: ClassPatches(vectors, np.ones(len(vectors)))}),
        )
        for name, vectors, scene in zip(("source", "target"), known, scenes, strict=False)
    )
    places = np.arange(len(test.first))

    def across(transfer: str) -> Steps[Report]:
        crossing = Crossing(test.first, source, target, alignment, GROUND, method.metric)
        bridge = TRANSFERS[transfer](crossing)
        gallery = Gallery(bridge.target(test.second), places, ("",) * len(places))
        asks = asking(bridge.source(test.first), places, [None] * len(places))
        report = yield from run_queries(gallery, asks, method, exact_query=bridge.exact_query)
        recall = report["precision_at_10"] * min(10, len(places))  # One tile is relevant.
        return {key: report[key] for key in ("map", "precision_at_10")} | {"recall_at_10": recall}

    return (yield from across(method.transfer or "learned")) | {
        "candidates": len(places),
        "offset_metres": [tested.offset.east, tested.offset.north],
        "index_seconds": indexing.seconds,
        "fit_seconds": fit_seconds,
        "controls": {"no transfer": (yield from across("none"))},
    }
