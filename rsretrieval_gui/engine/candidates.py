"""The best windows of a group of scenes: all of them scored, or a shortlist."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints, unit
from rsretrieval_gui.core.grid import Lattice, centres, overlapping
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.engine.catalogue import Catalogue
from rsretrieval_gui.engine.matching import Matcher
from rsretrieval_gui.engine.scene_index import MOSTLY, SceneIndex
from rsretrieval_gui.engine.shortlist import EXACT_TILES, Codebook, chunks, find_codebook, shortlist
from rsretrieval_gui.search.space import Centring

SHORTLIST = 6000
SHORTLIST_CELLS = 250_000
"""Larger windows get a shorter list, so that a search reads about as much whatever their size."""


class Candidates(NamedTuple):
    scenes: Ints
    """Places in the group's list of scenes."""
    windows: Ints
    vectors: Floats
    """Across the bridge."""
    merit: Floats

    @classmethod
    def best(cls, parts: list[Self], count: int) -> Self:
        joined = cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))
        if len(joined.merit) <= count:
            return joined
        rows = np.sort(np.argpartition(-joined.merit, count)[:count])
        scenes, windows, vectors, merit = joined
        return cls(scenes[rows], windows[rows], vectors[rows], merit[rows])


class Limits(NamedTuple):
    """By scene name."""

    taken: Mapping[str, list[Box]]
    """Ground that no candidate may touch."""
    areas: Mapping[str, Patch]
    """Ground in which a candidate's centre must lie."""


def gather(
    catalogue: Catalogue, matcher: Matcher, limits: Limits, count: int
) -> tuple[Candidates, int]:
    """The best `count` windows, and the number that they were chosen from."""
    indexes = matcher.group.indexes
    lattices = {index: _lattice(index, matcher, limits) for index in indexes}
    listed: dict[SceneIndex, Ints] = {}
    large = sum(index.tiles.size for index in indexes) > EXACT_TILES and not limits.areas
    if large and (codebook := find_codebook(catalogue, matcher.group.sensor.modality)):
        cells = 1 if matcher.group.chip_size else max(1, matcher.size[0] * matcher.size[1])
        length = int(count * np.clip(SHORTLIST_CELLS / cells, 400, SHORTLIST) / SHORTLIST)
        listed = shortlist(codebook, lattices, _probes(catalogue, matcher, codebook), length)
    parts: list[Candidates] = []
    for place, index in enumerate(indexes):
        lattice = lattices[index]
        for numbers in [listed[index]] if index in listed else chunks(lattice):
            parts.append(_scored(place, index, lattice.windows(numbers), matcher, limits))
            if sum(len(part.merit) for part in parts) > 3 * count:
                parts = [Candidates.best(parts, count)]
    searched = sum(round(lattice.size * index.share_done) for index, lattice in lattices.items())
    return Candidates.best(parts, count), searched


def _lattice(index: SceneIndex, matcher: Matcher, limits: Limits) -> Lattice:
    lattice, area = index.lattice(matcher.size), limits.areas.get(index.scene.name)
    return lattice.touching(index.grid.window(area.box)) if area else lattice


def _scored(
    place: int, index: SceneIndex, windows: Ints, matcher: Matcher, limits: Limits
) -> Candidates:
    grid, name = index.grid, index.scene.name
    for box in limits.taken.get(name, ()):
        if box.intersection(index.scene.box):
            windows = windows[~overlapping(windows, grid.window(box))]
    if area := limits.areas.get(name):
        import shapely

        polygon = shapely.Polygon(grid.to_cells(np.array(area.outline)))
        windows = windows[shapely.contains_xy(polygon, centres(windows))]
    vectors, shares = index.vectors(windows)
    if not (mostly := shares > MOSTLY).all():
        windows, vectors = windows[mostly], vectors[mostly]
    across = matcher.bridge.target(vectors)
    merit = matcher.ranker.scorer(across)
    if matcher.first_stage:  # The nearest codes first, and among equal codes the best score.
        merit = np.tanh(merit / 100) / 2 - matcher.first_stage(vectors)
    return Candidates(np.full(len(windows), place), windows, across, merit)


def _probes(catalogue: Catalogue, matcher: Matcher, codebook: Codebook) -> Floats:
    """Vectors of the searched modality near which the best windows lie."""
    background = catalogue.background(matcher.group.sensor.modality).vectors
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
