"""The best windows of a group of scenes: all of them scored, or a shortlist."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints, unit
from rsretrieval_gui.engine.index import overviews
from rsretrieval_gui.engine.index.scene_index import MOSTLY, SceneIndex, chunks
from rsretrieval_gui.engine.index.shortlist import (
    EXACT_TILES,
    Codebook,
    find_codebook,
    shortlist,
)
from rsretrieval_gui.engine.query.limits import Limits
from rsretrieval_gui.engine.query.matching import Matcher, Snapshot
from rsretrieval_gui.search.space import Centring

SHORTLIST = 4
"""How many times more windows the codes pick than are wanted."""
SHARD_ROWS = 28_000
OVERVIEW_CELLS = 700_000
"""What a shortlist may read. Larger windows get shorter lists, so that all take about as long."""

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
    snapshot: Snapshot, matcher: Matcher, limits: Limits, count: int
) -> tuple[Candidates, int]:
    """The best `count` windows, and the number that they were chosen from."""
    indexes, modality = matcher.group.indexes, matcher.group.sensor.modality
    tiles = sum(index.tiles.size for index in indexes)
    within = sum(limits.narrowed(index, index.tiles).size for index in indexes)
    widest = max(indexes, key=lambda index: index.tiles.size)
    factor = overviews.factor_for(widest, matcher.size) if within > EXACT_TILES else 1
    lattices = {i: limits.narrowed(i, i.lattice(matcher.size, factor)) for i in indexes}
    width, height = (side // factor for side in lattices[widest][2:])
    measure: Measure = partial(overviews.vectors, factor)

    listed: dict[SceneIndex, Ints] = {}
    # A shortlist is drawn from whole scenes, so a small area would get too little of it.
    worthwhile = within > max(EXACT_TILES, tiles / 4)
    if worthwhile and (codebook := find_codebook(snapshot.catalogue, modality)):
        length = SHARD_ROWS // height if factor == 1 else OVERVIEW_CELLS // max(1, width * height)
        length = max(count, min(length, SHORTLIST * count))
        listed = shortlist(codebook, lattices, _probes(matcher, codebook), length, snapshot.device)

    parts: list[Candidates] = []
    for place, (index, lattice) in enumerate(lattices.items()):
        if index in listed:
            quick = SceneIndex.scattered_vectors if factor == 1 else measure
            parts.append(_scored(place, listed[index], quick, matcher, limits))
            continue
        for numbers in chunks(lattice.size, width * height):
            parts.append(_scored(place, lattice.windows(numbers), measure, matcher, limits))
            if sum(len(part.merit) for part in parts) > 3 * count:
                parts = [Candidates.joined(parts).best(count)]
    searched = sum(
        round((index.tile_count if index.scene.chips else lattice.size) * index.share_done)
        for index, lattice in lattices.items()
    )
    return Candidates.joined(parts).best(count), searched


def _scored(
    place: int, windows: Ints, measure: Measure, matcher: Matcher, limits: Limits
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
