"""The best windows of a group of scenes: all of them scored, or a shortlist."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints, unit
from rsretrieval_gui.core.grid import Lattice
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.scene_index import MOSTLY, SceneIndex
from rsretrieval_gui.engine.index.shortlist import (
    EXACT_TILES,
    Codebook,
    chunks,
    estimate,
    find_codebook,
    shortlist,
)
from rsretrieval_gui.engine.query.limits import Limits
from rsretrieval_gui.engine.query.matching import Matcher
from rsretrieval_gui.search.space import Centring

SHORTLIST = 4
"""How many times more windows the codes pick than are wanted."""
ESTIMATED_CELLS = 300_000
POOLED_CELLS = 120_000
"""Larger windows get shorter lists, so that a search reads about as much whatever their size."""

Measure = Callable[[SceneIndex, Ints], tuple[Floats, Floats]]
"""Gives the vectors of windows, and the share of each that holds data."""


class Candidates(NamedTuple):
    scenes: Ints
    """Places in the group's list of scenes."""
    windows: Ints
    vectors: Floats
    """Across the bridge."""
    merit: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, which: Ints) -> "Candidates":
        return Candidates(*(column[which] for column in self))  # type: ignore[arg-type]

    def best(self, count: int) -> "Candidates":
        if len(self.merit) <= count:
            return self
        return self.rows(np.sort(np.argpartition(-self.merit, count)[:count]))


def gather(
    catalogue: Catalogue, matcher: Matcher, limits: Limits, count: int
) -> tuple[Candidates, int]:
    """The best `count` windows, and the number that they were chosen from."""
    indexes = matcher.group.indexes
    lattices = {index: _lattice(index, matcher, limits) for index in indexes}
    share = 1.0
    if limits.areas:
        whole = sum(index.lattice(matcher.size).size for index in indexes)
        share = sum(lattice.size for lattice in lattices.values()) / whole
    # A shortlist is drawn from whole scenes, so a small area would get too little of it.
    large = share > 0.25 and share * sum(index.tiles.size for index in indexes) > EXACT_TILES
    codebook = find_codebook(catalogue, matcher.group.sensor.modality) if large else None
    listed: dict[SceneIndex, Ints] = {}
    parts: list[Candidates] = []
    if codebook:
        listed, parts = _shortlisted(codebook, matcher, lattices, limits, count, catalogue.gpu)
    for place, (index, lattice) in enumerate(lattices.items()):
        for numbers in (
            () if index in listed else chunks(lattice.size, lattice.width * lattice.height)
        ):
            parts.append(_scored(place, lattice.windows(numbers), matcher, limits))
            if sum(len(part.merit) for part in parts) > 3 * count:
                parts = [Candidates.joined(parts).best(count)]
    searched = sum(
        round((index.tile_count if index.scene.chips else lattice.size) * index.share_done)
        for index, lattice in lattices.items()
    )
    return Candidates.joined(parts).best(count), searched


def _shortlisted(
    codebook: Codebook,
    matcher: Matcher,
    lattices: dict[SceneIndex, Lattice],
    limits: Limits,
    count: int,
    gpu: str | None,
) -> tuple[dict[SceneIndex, Ints], list[Candidates]]:
    """Codes pick the list. Windows no smaller than a tile are estimated, and the best pooled."""
    index, lattice = max(lattices.items(), key=lambda item: item[0].tiles.size)
    size, tile = np.array(lattice[2:]), np.array(index.tiles[2:])
    estimated, cells = (size >= tile).all(), size.prod()
    # Reaching a window at all costs as much as reading six cells.
    reads = (
        ESTIMATED_CELLS / (2 * size / tile - 1).prod() if estimated else POOLED_CELLS / (cells + 6)
    )
    length = max(count, min(int(reads), SHORTLIST * count))
    listed = shortlist(codebook, lattices, _probes(matcher, codebook), length, gpu)
    measure: Measure = partial(estimate, codebook) if estimated else SceneIndex.vectors
    parts = [
        _scored(place, listed[index], matcher, limits, measure)
        for place, index in enumerate(lattices)
        if index in listed
    ]
    if parts and estimated and (size != tile).any():
        found = Candidates.joined(parts)
        best, rest = np.split(np.argsort(-found.merit), [POOLED_CELLS // cells])
        scenes, windows = found.scenes[best], found.windows[best]
        parts = [_scored(at, windows[scenes == at], matcher, limits) for at in np.unique(scenes)]
        parts.append(found.rows(rest[:count]))
    return listed, parts


def _lattice(index: SceneIndex, matcher: Matcher, limits: Limits) -> Lattice:
    lattice, area = index.lattice(matcher.size), limits.areas.get(index.scene.name)
    return lattice.touching(index.grid.window(area.box)) if area else lattice


def _scored(
    place: int,
    windows: Ints,
    matcher: Matcher,
    limits: Limits,
    measure: Measure = SceneIndex.vectors,
) -> Candidates:
    index = matcher.group.indexes[place]
    vectors, shares = measure(index, windows)
    allowed = (shares > MOSTLY) & limits.untaken(index, windows) & limits.in_area(index, windows)
    if not allowed.all():
        windows, vectors = windows[allowed], vectors[allowed]
    across = matcher.bridge.target(vectors)
    merit = matcher.ranker.scorer(across)
    if matcher.first_stage:  # The nearest codes first, and among equal codes the best score.
        merit = np.tanh(merit / 100) / 2 - matcher.first_stage(vectors)
    return Candidates(np.full(len(windows), place), windows, across, merit)


def _probes(matcher: Matcher, codebook: Codebook) -> Floats:
    """Vectors of the searched modality near which the best windows lie."""
    background = matcher.background.vectors
    probe = matcher.ranker.scorer.probe
    if isinstance(matcher.bridge.target, Centring):
        return probe[None]
    centred, across = codebook.centring(background), matcher.bridge.target(background)
    # Across a bridge, take the probe back by regression, and add the sample's own best tiles.
    mean = across.mean(0)
    gram = (across - mean).T @ (across - mean)
    ridge = 1e-2 * gram.diagonal().mean() * np.eye(len(gram))
    back = np.linalg.solve(gram + ridge, probe - mean) @ (across - mean).T @ centred
    best = np.argsort(-matcher.ranker.scorer(across))[:5]
    return unit(np.stack([back, centred[best].mean(0)]).astype(np.float32))
