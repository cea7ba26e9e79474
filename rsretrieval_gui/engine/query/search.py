"""A search, from a query to its hits."""

import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import DEFAULT_TOP, Query
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.core.wording import listed
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.query.candidates import Candidates, gather
from rsretrieval_gui.engine.query.examples import Example, examples_of
from rsretrieval_gui.engine.query.hits import best_places, confirmed_places, hits_at, listed_hits
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.scope import Limits, in_scope, limits_of
from rsretrieval_gui.engine.query.scored_boxes import ScoredBoxes
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.engine.query.targets import Target, targets_in
from rsretrieval_gui.search.active_learning import most_telling
from rsretrieval_gui.search.scorer import candidate_count
from rsretrieval_gui.search.transfer import TRANSFERS, NoTransferError
from rsretrieval_gui.storage.models import Sensor

STALE = "{} has changed on disk, so its index is stale. Index again."
QUESTIONS = 12
VERIFIED_BYTES = 512 << 20
"""An index up to this size is checked for damage before its first search; any is when indexing."""


def search(snapshot: Snapshot, query: Query) -> Steps[Results]:
    """Rank whatever is stored so far."""
    started, index, ground = time.perf_counter(), snapshot.index, snapshot.ground
    _check(query, snapshot)
    examples, unused = examples_of(index, query)
    names, areas, notes = in_scope(ground, query.scope)
    maps = [index[name] for name in names if name not in snapshot.stale]
    _verify({*maps, *(index[patch.scene] for patch in query.patches)})

    targets, unreached = _targets(snapshot, query, examples, maps)
    limits = limits_of(ground, query, targets, areas)
    places, questions = yield from _ranked(snapshot, targets, limits, query.top or DEFAULT_TOP)
    confirmed = confirmed_places(snapshot, query.relevant, targets, limits)

    tile_notes = list(_tile_remarks(targets.values()))
    notes += *unused, *_remarks(query, targets.values())
    if query.image and len({scene.modality for scene in ground.values()}) > 1:
        notes.append(f"The image was taken to be {examples[-1].scene.modality}.")
    notes += map(STALE.format, snapshot.stale)
    if unfinished := [one.scene.name for one in maps if not one.shards.complete]:
        notes.append(f"Not fully indexed yet: {listed(unfinished)}.")
    elif not names:
        notes.append("No scene is left to search: widen the filter.")
    elif maps and not len(places.scores):
        tile_notes.append(
            "Every tile of this size overlaps the example or a mark, or is mostly empty. "
            + ("Try a larger area, or a smaller example." if areas else "Try a smaller example.")
        )
    lead = max(targets.values(), key=lambda target: target.own_sensor, default=None)
    return Results(
        query=query,
        hits=listed_hits(confirmed, places, ground, targets, query.top),
        questions=tuple(hits_at(questions, ground, targets)),
        suggested_threshold=lead.scorer.suggested_threshold() if lead else 0.0,
        notes=tuple(dict.fromkeys(unreached + notes + tile_notes)),
        tile_notes=tuple(tile_notes),
        unreached=tuple(unreached),
        improvable=bool(maps_to_build(snapshot, targets)),
        searched=sum(
            round(one.count(limits.narrowed(one, windows)) * one.shards.share_done)
            for one, windows, *_ in targets.values()
        ),
        seconds=time.perf_counter() - started,
        project=snapshot.path,
        features=index.extractor.fingerprint,
        examples=tuple(examples),
        targets=targets,
        limits=limits,
    )


def maps_to_build(snapshot: Snapshot, targets: Mapping[str, Target]) -> list[FeatureMap]:
    """The maps that were found damaged, and the coarser levels that the search had to do without.

    A scene that is still being indexed is left to that, and one that can't be read is left out.
    """
    index = snapshot.index
    damaged = [level for one in index.maps.values() for level in one.levels if level.shards.damaged]
    unbuilt = [
        t.unbuilt_level for t in targets.values() if t.unbuilt_level and t.map.shards.complete
    ]
    unreadable = snapshot.unreadable
    return [one for one in dict.fromkeys(damaged + unbuilt) if one.scene.name not in unreadable]


def _check(query: Query, snapshot: Snapshot) -> None:
    """Refuse an example on a changed scene, and an unknown transfer even where none is needed."""
    if query.method.transfer:
        TRANSFERS[query.method.transfer]
    if stale := [patch.scene for patch in query.patches if patch.scene in snapshot.stale]:
        raise RetrievalError(STALE.format(stale[0]))


def _verify(maps: set[FeatureMap]) -> None:
    levels = [level for one in maps for level in one.levels]
    if sum(level.shards.bytes_for(level.shards.stored) for level in levels) <= VERIFIED_BYTES:
        for level in levels:
            level.verify()


def _targets(
    snapshot: Snapshot, query: Query, examples: list[Example], maps: list[FeatureMap]
) -> tuple[dict[str, Target], list[str]]:
    """By the name of the scene; and what it would take to reach the modalities that have none."""
    targets: dict[str, Target] = {}
    unreached, stored = [], {one for one in maps if one.shards.stored}
    for sensor in snapshot.index.sensors():
        if chosen := [one for one in sensor.maps if one in stored]:
            try:
                found = list(targets_in(snapshot, query, examples, sensor._replace(maps=chosen)))
            except NoTransferError as error:
                unreached.append(str(error))
            else:
                targets |= {target.map.scene.name: target for target in found}
    if unreached and not targets:
        raise NoTransferError(" ".join(dict.fromkeys(unreached)))
    return targets, unreached


def _ranked(
    snapshot: Snapshot, targets: Mapping[str, Target], limits: Limits, top: int
) -> Steps[tuple[ScoredBoxes, ScoredBoxes]]:
    """The best places, and those that are worth asking about."""
    groups = [list(group) for _, group in groupby(targets.values(), lambda target: target.scorer)]
    count = candidate_count(top)
    while True:
        found = []
        for group in groups:
            found.append((group, (yield from gather(snapshot, group, limits, count))))
        boxes = ScoredBoxes.joined([ScoredBoxes.of(*pair) for pair in found])
        places = best_places(boxes, limits.ground, targets, top)
        if len(places.scores) == top or all(len(best.scores) < count for _, best in found):
            break
        count *= 4  # Many dates of the same few places have used up the candidates.
    questions = ScoredBoxes.joined([_questions(*pair) for pair in found])
    return places, questions.distinct(limits.ground, QUESTIONS * len(groups))


def _questions(targets: list[Target], candidates: Candidates) -> ScoredBoxes:
    """Tiles that are worth a mark: twice as many as are wanted, since some will overlap."""
    ranked = candidates.rows(np.argsort(-candidates.scores, kind="stable"))
    known = np.vstack(targets[0].scorer.evidence[:3])
    rows = most_telling(ranked.vectors, ranked.scores, known, 2 * QUESTIONS)
    return ScoredBoxes.of(targets, ranked.rows(rows))


def _remarks(query: Query, targets: Iterable[Target]) -> Iterator[str]:
    for target in targets:
        bridge, modality = target.scorer.bridge, target.map.scene.modality
        if bridge.caveat:
            yield bridge.caveat
        if bridge.name and query.method.codes:
            yield f"Trained codes serve one modality, so {modality} was searched without them."


def _tile_remarks(targets: Iterable[Target]) -> Iterator[str]:
    waiting = []
    for one, windows, _, _, unbuilt_level, _ in targets:
        modality, cell = one.scene.modality, one.extractor.cell
        if windows[2:] == (1, 1) and windows.size > 1 and not one.scale.chip:
            sensor = Sensor(modality, one.scale.resolution)
            yield (
                f"In {sensor} scenes the example spans only one of the features' cells, which "
                f"are {cell} px wide. Draw a larger patch to search those better."
            )
        waiting += [one.scene.name] if unbuilt_level else []
    if waiting:
        yield (
            f"Not indexed yet at the example's coarser scale, and so matched less well: "
            f"{listed(waiting)}."
        )
