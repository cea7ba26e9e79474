"""A search, from a query to its hits."""

import time
from collections.abc import Collection, Iterator

import numpy as np
from threadpoolctl import ThreadpoolController

from rsretrieval_gui.core.arrays import Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import DEFAULT_TOP, Query, Scope
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.engine.index import overviews
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.query.candidates import gather
from rsretrieval_gui.engine.query.examples import (
    Example,
    drawn,
    from_image,
)
from rsretrieval_gui.engine.query.limits import Limits, in_scope, limits_of
from rsretrieval_gui.engine.query.matching import Matcher, Snapshot, match
from rsretrieval_gui.engine.query.places import Ranked, best_places, confirmed_hits, hit_of
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.search.questions import most_telling
from rsretrieval_gui.search.ranking import HEAD
from rsretrieval_gui.search.spots import distinct_spots
from rsretrieval_gui.search.transfer import NoTransferError

STALE = "{} has changed on disk, so its index is stale. Index again."
QUESTIONS = 12
VERIFIED_BYTES = 512 << 20
"""An index up to this size is checked for damage before its first search; any is when indexing."""


# Its products are small, and BLAS threads that wait for a busy core make it three times as slow.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def search(snapshot: Snapshot, query: Query, stale: Collection[str] = ()) -> Results:
    """Scenes named in `stale` have changed on disk, and are left out."""
    started, catalogue = time.perf_counter(), snapshot.catalogue
    examples = _examples(catalogue, query)
    for name in {patch.scene for patch in query.patches}.intersection(stale):
        raise RetrievalError(STALE.format(name))
    scoped = [index for index in in_scope(catalogue, query.scope) if index.scene.name not in stale]
    read = {*scoped, *(catalogue[patch.scene] for patch in query.patches)}
    if sum(index.bytes_for(list(index.stored)) for index in read) <= VERIFIED_BYTES:
        for index in read:
            list(index.verify())
            overviews.verify(index)
    limits, indexes = limits_of(catalogue, query, examples, [i for i in scoped if i.stored])

    ranked: list[Ranked] = []
    asked: list[Ranked] = []
    matchers: dict[str, Matcher] = {}
    notes: list[str] = []
    unreached, searched, top = [], 0, query.top or DEFAULT_TOP
    for group in catalogue.groups(indexes):
        try:
            matcher = match(snapshot, query, examples, group)
        except NoTransferError as error:
            unreached.append(str(error))
            continue
        best, telling, count = _rank(snapshot, matcher, limits, top)
        ranked, asked, searched = ranked + best, asked + telling, searched + count
        matchers |= {index.scene.name: matcher for index in matcher.group.indexes}
        notes += _remarks(matcher, query, catalogue)
        if waiting := [i.scene.name for i in group.indexes if i.scene.name not in matchers]:
            notes.append(f"Not indexed yet at the other sensor's scale: {', '.join(waiting[:5])}.")
    if unreached and not matchers:
        raise NoTransferError(" ".join(dict.fromkeys(unreached)))
    if query.image and len({index.scene.modality for index in catalogue.indexes.values()}) > 1:
        notes.append(f"The image was taken to be {examples[-1].scene.modality}.")
    notes += map(STALE.format, stale)
    if unfinished := [index.scene.name for index in scoped if index.missing]:
        notes.append(f"Not fully indexed yet: {', '.join(unfinished[:5])}.")
    elif not indexes:
        notes.append(_nothing_in_scope(catalogue, query.scope))
    elif not ranked:
        notes.append(
            "Every tile of this size overlaps the example or a mark, or is mostly empty. "
            "Try a smaller example."
        )

    ranked.sort(key=lambda entry: -entry.score)
    places = best_places(ranked, top)
    confirmed = list(
        confirmed_hits(catalogue, query, matchers, ranked[0].score if ranked else -np.inf)
    )
    hits = [*confirmed, *(hit_of(place[0], place[1:]) for place in places)]
    return Results(
        query=query,
        hits=tuple(hits[: query.top and max(query.top, len(confirmed))]),
        questions=tuple(hit_of(entry) for entry in asked),
        notes=tuple(dict.fromkeys(unreached + notes)),
        unreached=tuple(unreached),
        searched=searched,
        seconds=time.perf_counter() - started,
        examples=tuple(examples),
        matchers=matchers,
        limits=limits,
        snapshot=snapshot,
    )


def _examples(catalogue: Catalogue, query: Query) -> list[Example]:
    examples = [drawn(catalogue, patch) for patch in query.patches]
    if query.image:
        examples.append(from_image(catalogue, query.image, query.image_modality))
    if not examples:
        raise RetrievalError("There is no query: draw a patch, or name an image.")
    for example in examples:
        _ = example.box  # Raises for one that lies outside its scene.
    return examples


def _rank(
    snapshot: Snapshot, matcher: Matcher, limits: Limits, top: int
) -> tuple[list[Ranked], list[Ranked], int]:
    """A group's distinct spots in order, those worth asking about, and how many were searched."""
    # A spot is under as many as nine windows. Trained codes keep the second stage short.
    count = (
        9 * max(top, 60) if matcher.first_stage else max(9 * top, 4 * HEAD * matcher.ranker.smooths)
    )
    candidates, searched = gather(snapshot, matcher, limits, count)

    def thin(order: Ints) -> Ints:
        scenes, windows = candidates.scenes[order], candidates.windows[order]
        return order[distinct_spots(scenes, windows, max(HEAD, 2 * top))]

    order, scores = matcher.ranker.rank(candidates.vectors, thin)
    rows = zip(
        matcher.common_scale(scores).tolist(),
        matcher.common_scale(matcher.ranker.scorer(candidates.vectors[order])).tolist(),
        candidates.scenes[order].tolist(),
        candidates.windows[order].tolist(),
        strict=True,
    )
    indexes = matcher.group.indexes
    ranked = [Ranked(score, own, indexes[at], Box(*box), matcher) for score, own, at, box in rows]
    known = np.vstack(matcher.ranker.evidence[:3])
    telling = most_telling(candidates.vectors[order[:HEAD]], scores[:HEAD], known, QUESTIONS)
    return ranked, [ranked[row] for row in telling], searched


def _nothing_in_scope(catalogue: Catalogue, scope: Scope) -> str:
    if (scope.since or scope.until) and not any(i.scene.date for i in catalogue.indexes.values()):
        return "No scene has a known date, so none passes a filter by date. Clear that filter."
    return "No scene is left to search: widen the filter."


def _remarks(matcher: Matcher, query: Query, catalogue: Catalogue) -> Iterator[str]:
    sensor, cell = matcher.group.sensor, catalogue.extractor.cell
    if matcher.bridge.name == "none":
        yield f"No transfer was used, so likeness to {sensor.modality} tiles means little."
    if matcher.bridge.name and query.method.codes:
        yield f"Trained codes serve one modality, so {sensor.modality} was searched without them."
    if max(matcher.size) < 1.5 and not matcher.group.chip_size:
        yield (
            f"The example is only {max(matcher.size) * cell:.0f} px across in {sensor} scenes, "
            f"where features are {cell} px wide. Draw a larger patch for a better search."
        )
