"""A search, from a query to its hits."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.scene_index import SceneIndex
from rsretrieval_gui.engine.query.candidates import Limits, gather
from rsretrieval_gui.engine.query.examples import Example, drawn, from_image, vector_of
from rsretrieval_gui.engine.query.matching import Matcher, Snapshot, match
from rsretrieval_gui.engine.query.results import Hit, Results
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import bounding_circles, carry_patch, in_space, is_located
from rsretrieval_gui.search.questions import most_telling
from rsretrieval_gui.search.ranking import HEAD
from rsretrieval_gui.search.spots import distinct_spots
from rsretrieval_gui.search.transfer import NoTransferError

QUESTIONS = 12
VERIFIED_BYTES = 512 << 20
"""An index up to this size is checked for damage before its first search; any is when indexing."""


class _Ranked(NamedTuple):
    score: float
    stored: SceneIndex
    window: Box
    matcher: Matcher

    @property
    def tile(self) -> Tile:
        return Tile(self.stored.scene.name, self.stored.grid.box(self.window))


def search(snapshot: Snapshot, query: Query, stale: Collection[str] = ()) -> Results:
    """Scenes named in `stale` have changed on disk, and are left out."""
    started, catalogue = time.perf_counter(), snapshot.catalogue
    examples = _examples(catalogue, query)
    for name in {patch.scene for patch in query.patches}.intersection(stale):
        raise RetrievalError(f"{name} has changed on disk, so its index is stale. Index again.")
    scoped = [index for index in in_scope(catalogue, query.scope) if index.scene.name not in stale]
    read = {*scoped, *(catalogue[patch.scene] for patch in query.patches)}
    if sum(index.bytes_for(list(index.stored)) for index in read) <= VERIFIED_BYTES:
        for index in read:
            list(index.verify())
    limits, indexes = _limits(catalogue, query, examples, [i for i in scoped if i.stored])

    ranked: list[_Ranked] = []
    asked: list[_Ranked] = []
    matchers: dict[str, Matcher] = {}
    notes, searched = [], 0
    for group in catalogue.groups(indexes):
        try:
            matcher = match(snapshot, query, examples, group)
        except NoTransferError as error:
            notes.append(str(error))
            continue
        best, telling, count = _rank(catalogue, matcher, limits, query.top)
        ranked, asked, searched = ranked + best, asked + telling, searched + count
        matchers |= {index.scene.name: matcher for index in group.indexes}
        notes += _remarks(matcher, catalogue)
    if notes and not matchers:
        raise NoTransferError(" ".join(dict.fromkeys(notes)))
    notes += [f"{name} has changed on disk, so its index is stale. Index again." for name in stale]
    if unfinished := [index.scene.name for index in scoped if index.missing]:
        notes.append(f"Not fully indexed yet: {', '.join(unfinished[:5])}.")
    elif not indexes:
        notes.append("No scene is left to search: widen the filter.")
    elif not ranked:
        notes.append("Every tile of this size overlaps the example or a mark, or is mostly empty.")

    ranked.sort(key=lambda entry: -entry.score)
    places = _places(ranked, query.top)
    confirmed = list(_confirmed(catalogue, query, matchers, ranked[0].score if ranked else -np.inf))
    hits = [*confirmed, *(_hit(place[0], place[1:]) for place in places)]
    return Results(
        query=query,
        hits=tuple(hits[: max(query.top, len(confirmed))]),
        questions=tuple(_hit(entry) for entry in asked),
        notes=tuple(dict.fromkeys(notes)),
        searched=searched,
        seconds=time.perf_counter() - started,
        examples=tuple(examples),
        matchers=matchers,
        snapshot=snapshot,
    )


def in_scope(catalogue: Catalogue, scope: Scope) -> list[SceneIndex]:
    named = [catalogue[name] for name in dict.fromkeys(scope.scenes)]
    dated = scope.since or scope.until
    return [
        index
        for index in named or catalogue.indexes.values()
        if (not scope.modalities or index.scene.modality in scope.modalities)
        and (
            not dated
            or (scope.since or "0") <= (index.scene.date or "")[:10] <= (scope.until or "9")
        )
    ]


def _examples(catalogue: Catalogue, query: Query) -> list[Example]:
    examples = [drawn(catalogue, patch) for patch in query.patches]
    if query.image:
        examples.append(from_image(catalogue, query.image, query.image_modality))
    if not examples:
        raise RetrievalError("There is no query: draw a patch, or name an image.")
    for example in (*examples, *(drawn(catalogue, t.patch) for t in query.relevant + query.wrong)):
        _ = example.box  # Raises for one that lies outside its scene.
    return examples


def _limits(
    catalogue: Catalogue, query: Query, examples: list[Example], indexes: list[SceneIndex]
) -> tuple[Limits, list[SceneIndex]]:
    """The ground that is ruled out or in, and the scenes that are left.

    The query's own ground is left out of every scene, unless the analyst has asked for other scenes
    only: they then want to see it there. Marked ground is left out of its modality.
    """
    areas = {}
    if area := query.scope.area:
        source = catalogue[area.scene].scene
        carried = ((index, carry_patch(area, source, index.scene)) for index in indexes)
        areas = {i.scene.name: p for i, p in carried if p and p.box.intersection(i.scene.box)}
        indexes = [index for index in indexes if index.scene.name in areas]
    names = {index.scene.name for index in indexes}
    own = [drawn(catalogue, patch) for patch in query.patches if patch.scene in names]
    marked = [drawn(catalogue, tile.patch) for tile in (*query.relevant, *query.wrong)]
    taken = defaultdict(list)
    for example in (*own, *marked):
        for scene in scenes_over(example, [index.scene for index in indexes]):
            alike = example in own or scene.modality == example.scene.modality
            if alike and (patch := carry_patch(example.patch, example.scene, scene)):
                taken[scene.name].append(patch.box)
    return Limits(taken, areas), indexes


def scenes_over(example: Example, scenes: list[Scene]) -> list[Scene]:
    """Those of `scenes` that may cover the example's ground."""
    others = [scene for scene in scenes if scene is not example.scene and is_located(scene)]
    if not others or not is_located(example.scene):
        return [example.scene]
    place = in_space(example.scene.georef.to_lonlat(example.box.centre))
    middles, radii = bounding_circles(others)
    near = np.linalg.norm(middles - place, axis=1) < radii + max(example.size_at(1))
    return [example.scene, *(scene for scene, close in zip(others, near, strict=True) if close)]


def _rank(
    catalogue: Catalogue, matcher: Matcher, limits: Limits, top: int
) -> tuple[list[_Ranked], list[_Ranked], int]:
    """A group's distinct spots in order, those worth asking about, and how many were searched."""
    # A spot is under as many as nine windows. Trained codes keep the second stage short.
    count = (
        9 * max(top, 60) if matcher.first_stage else max(9 * top, 4 * HEAD * matcher.ranker.smooths)
    )
    candidates, searched = gather(catalogue, matcher, limits, count)

    def thin(order: Ints) -> Ints:
        scenes, windows = candidates.scenes[order], candidates.windows[order]
        return order[distinct_spots(scenes, windows, max(HEAD, 2 * top))]

    order, scores = matcher.ranker.rank(candidates.vectors, thin)
    rows = zip(
        matcher.common_scale(scores).tolist(),
        candidates.scenes[order].tolist(),
        candidates.windows[order].tolist(),
        strict=True,
    )
    indexes = matcher.group.indexes
    ranked = [_Ranked(score, indexes[place], Box(*box), matcher) for score, place, box in rows]
    known = np.vstack(matcher.ranker.evidence[:3])
    telling = most_telling(candidates.vectors[order[:HEAD]], scores[:HEAD], known, QUESTIONS)
    return ranked, [ranked[row] for row in telling], searched


def _remarks(matcher: Matcher, catalogue: Catalogue) -> Iterator[str]:
    sensor, cell = matcher.group.sensor, catalogue.extractor.cell
    if matcher.bridge.name == "none":
        yield f"No transfer was used, so likeness to {sensor.modality} tiles means little."
    if max(matcher.size) < 0.75 and not matcher.group.chip_size:
        yield (
            f"The example is only {max(matcher.size) * cell:.0f} px across in {sensor} scenes, "
            f"where features are {cell} px wide. Draw a larger patch for a better search."
        )


def _places(ranked: list[_Ranked], top: int) -> list[list[_Ranked]]:
    """The best `top` places. One that several scenes of a modality show is one place."""
    if len({entry.stored for entry in ranked if is_located(entry.stored.scene)}) < 2:
        return [[entry] for entry in ranked[:top]]
    spots = np.full((len(ranked), 3), np.nan)
    rows = defaultdict(list)
    for row, entry in enumerate(ranked):
        rows[entry.stored].append(row)
    for index, numbers in rows.items():
        if is_located(index.scene):
            middles = np.array([ranked[row].window.centre for row in numbers]) * index.grid[2:]
            spots[numbers] = in_space(index.scene.georef.to_lonlat(middles))
    modalities = np.array([entry.stored.scene.modality for entry in ranked])
    free = np.ones(len(ranked), bool)
    places: list[list[_Ranked]] = []
    for row, entry in enumerate(ranked):
        if len(places) == top:
            break
        if free[row]:
            metres = (entry.matcher.group.sensor.resolution or 0) * entry.stored.extractor.cell
            near = np.linalg.norm(spots - spots[row], axis=1) < 0.9 * min(entry.window[2:]) * metres
            rivals = np.flatnonzero(free & near & (modalities == modalities[row])).tolist()
            same = [other for other in rivals if ranked[other].stored is not entry.stored]
            free[[row, *same]] = False
            best_of_each = {ranked[other].stored: ranked[other] for other in reversed(same)}
            places.append([entry, *best_of_each.values()])
    return places


def _hit(entry: _Ranked, also: Iterable[_Ranked] = ()) -> Hit:
    hit = _hit_at(entry.stored.scene, entry.tile, entry.score, entry.matcher)
    return hit._replace(also=tuple(other.tile for other in also))


def _hit_at(scene: Scene, tile: Tile, score: float, matcher: Matcher) -> Hit:
    centre = tile.box.centre
    chip = scene.chips.at(*centre) if scene.chips else None
    file = None if chip is None else scene.chip_path(chip)
    return Hit(tile, score, scene.lonlat(centre), transfer=matcher.bridge.name, file=file)


def _confirmed(
    catalogue: Catalogue, query: Query, matchers: Mapping[str, Matcher], floor: float
) -> list[Hit]:
    """The tiles marked relevant. They lead the hits, so none scores under the best of the rest."""
    hits = []
    for tile in query.relevant:
        if matcher := matchers.get(tile.scene):
            example, group = drawn(catalogue, tile.patch), matcher.group
            vector = vector_of(catalogue, example, group.sensor.resolution, group.chip_size)
            score = max(float(matcher.scores(vector[None])[0]), floor)
            hits.append(_hit_at(example.scene, tile, score, matcher)._replace(mark="relevant"))
    return sorted(hits, key=lambda hit: -hit.score)
