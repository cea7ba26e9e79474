"""The best windows of a group of scenes: all of them scored, or a shortlist."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints, unit
from rsretrieval_gui.core.grid import Lattice
from rsretrieval_gui.engine.index import overviews
from rsretrieval_gui.engine.index.codebook import EXACT_TILES, Codebook, find_codebook
from rsretrieval_gui.engine.index.scene_index import MOSTLY, SceneIndex, chunks
from rsretrieval_gui.engine.index.shortlist import shortlist
from rsretrieval_gui.engine.query.limits import Limits
from rsretrieval_gui.engine.query.matching import Matcher, Snapshot
from rsretrieval_gui.search.space import Centring

SHORTLIST = 4
"""How many times more windows the codes pick than are wanted."""
READ_BUDGET = 700_000
"""In cells. Larger windows get shorter lists, so that searches take about as long."""
ROW_COST = 22
"""Reaching a row of a window among hundreds of shards takes as long as reading this many cells."""
SCATTERED_CELLS = 64
"""Listed windows up to this size are read row by row."""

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
    factor = _factor(matcher, limits)
    lattices = {
        index: limits.narrowed(index, index.lattice(matcher.size, factor))
        for index in matcher.group.indexes
    }
    # Codes cover whole scenes, so look-alikes outside an area would use up a shortlist.
    listed = {} if limits.areas else _listed(snapshot, matcher, lattices, factor, count)
    parts: list[Candidates] = []
    for place, (index, lattice) in enumerate(lattices.items()):
        cells, short = lattice.width * lattice.height // factor**2, listed.get(index)
        measure: Measure = partial(overviews.vectors, factor)
        if short is not None and factor == 1 and cells <= SCATTERED_CELLS:
            measure = SceneIndex.scattered_vectors
        for numbers in chunks(lattice.size if short is None else len(short), cells):
            windows = lattice.windows(numbers) if short is None else short[numbers]
            parts.append(_scored(place, windows, measure, matcher, limits))
            if sum(len(part.merit) for part in parts) > (SHORTLIST + 1) * count:
                parts = [Candidates.joined(parts).best(count)]
    searched = sum(
        round((index.tile_count if index.scene.chips else lattice.size) * index.share_done)
        for index, lattice in lattices.items()
    )
    return Candidates.joined(parts).best(count), searched


def _factor(matcher: Matcher, limits: Limits) -> int:
    """Of the overview that the windows are pooled from, and in whose squares they are laid out."""
    tiles = {index: limits.narrowed(index, index.tiles).size for index in matcher.group.indexes}
    if sum(tiles.values()) <= EXACT_TILES:
        return 1
    index = max(tiles, key=tiles.__getitem__)
    if matcher.whole_tiles:
        return overviews.factor_of(index, index.tiles)
    return overviews.factor_for(index, matcher.size)


def _listed(
    snapshot: Snapshot,
    matcher: Matcher,
    lattices: dict[SceneIndex, Lattice],
    factor: int,
    count: int,
) -> dict[SceneIndex, Ints]:
    """The shortlist of each scene that has one. All the windows of the others are scored."""
    width, height = np.max([lattice[2:] for lattice in lattices.values()], axis=0) / factor
    cost = height * (width + (ROW_COST if factor == 1 else 0))
    length = int(np.clip(READ_BUDGET / cost, count, SHORTLIST * count))
    tiles = sum(index.tiles.size for index in lattices)
    if tiles <= EXACT_TILES or sum(lattice.size for lattice in lattices.values()) <= length:
        return {}
    if not (codebook := find_codebook(snapshot.catalogue, matcher.group.sensor.modality)):
        return {}
    return shortlist(codebook, lattices, _probes(matcher, codebook), length, snapshot.device)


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
