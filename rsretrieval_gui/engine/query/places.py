"""Ranked windows into hits: one for each place, led by those marked relevant."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.scene_index import SceneIndex
from rsretrieval_gui.engine.query.examples import (
    EmptyPatchError,
    drawn,
    vector_of,
)
from rsretrieval_gui.engine.query.matching import Matcher
from rsretrieval_gui.engine.query.results import Hit
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import in_space, is_located


class Ranked(NamedTuple):
    score: float
    likeness: float
    stored: SceneIndex
    window: Box
    matcher: Matcher

    @property
    def tile(self) -> Tile:
        return Tile(self.stored.scene.name, self.stored.grid.box(self.window))


def best_places(ranked: list[Ranked], top: int) -> list[list[Ranked]]:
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
    places: list[list[Ranked]] = []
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


def hit_of(entry: Ranked, also: Iterable[Ranked] = ()) -> Hit:
    hit = _hit_at(entry.stored.scene, entry.tile, entry.score, entry.likeness, entry.matcher)
    return hit._replace(also=tuple(other.tile for other in also))


def _hit_at(scene: Scene, tile: Tile, score: float, likeness: float, matcher: Matcher) -> Hit:
    centre = tile.box.centre
    chip = scene.chips.at(*centre) if scene.chips else None
    file = None if chip is None else scene.chip_path(chip)
    return Hit(tile, score, likeness, scene.lonlat(centre), transfer=matcher.bridge.name, file=file)


def confirmed_hits(
    catalogue: Catalogue, query: Query, matchers: Mapping[str, Matcher], floor: float
) -> list[Hit]:
    """The tiles marked relevant. They lead the hits, so none scores under the best of the rest."""
    hits = []
    for tile in query.relevant:
        if matcher := matchers.get(tile.scene):
            example, group = drawn(catalogue, tile.patch), matcher.group
            with suppress(EmptyPatchError):
                vector = vector_of(catalogue, example, group.sensor.resolution, group.chip_size)
                own = float(matcher.scores(vector[None])[0])
                hit = _hit_at(example.scene, tile, max(own, floor), own, matcher)
                hits.append(hit._replace(mark="relevant"))
    return sorted(hits, key=lambda hit: -hit.score)
