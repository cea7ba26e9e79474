"""Choosing the ground that an example is scored against, so that its scores hold still.

An example on a large and varied scene takes that scene alone, and then no other scene has a say.
Any other takes its sensor's scenes together, less those that are all one thing, such as open sea.
"""

import math
from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.search.reference import SAMPLE_SIZE, Reference, sample_rows

LARGEST_WINDOW = 192
"""In pixels. A larger example is scored against windows of this size, of which there are more."""
OWN_WINDOWS = 200
"""A scene with fewer windows of that size is too small to stand for its sensor."""
LEAST_VARIETY = 0.02
"""A scene with less `variety` than this is too monotonous to."""
LEAST_SHARE_OF_VARIETY = 0.15
"""Of the most varied scene's. A scene with less is left out of a reference of several."""
VARIETY_WINDOWS = 16, 64
"""The fewest windows from which a scene's variety can be told, and the most that are read."""
MOST_SCENES = 256


class _Sampling(NamedTuple):
    side: int
    """Of the windows, in cells."""
    size: int
    """How many."""

    @classmethod
    def suiting(cls, side: float | None, cell: int) -> Self:
        """A wide example has few places to find, so a half or a quarter of the sample will do."""
        largest = LARGEST_WINDOW / cell
        halvings = int(np.clip(2 * math.log2((side or largest) / largest), 0, 2))
        return cls(max(1, round(min(side or largest, largest))), SAMPLE_SIZE >> halvings)


def reference_for(
    index: Index,
    modality: str,
    scale: Scale | None = None,
    *,
    side: float | None = None,
    home: FeatureMap | None = None,
    among: Collection[str] = (),
) -> Reference:
    """For windows of `side` cells in one modality, at `scale` or else at each scene's own.

    `home` is the map that the example is drawn on. `among` names the scenes that may take part: a
    saved search keeps to those that it was saved with, unless none of them is of this sensor.
    """

    def usable(maps: list[FeatureMap]) -> list[FeatureMap]:
        levels = [one.at(scale) if scale else one for one in maps if one.scene.modality == modality]
        return [
            one for one in levels if one.shards.stored and one.scale.matches(scale or one.scale)
        ]

    sampling = _Sampling.suiting(side, index.extractor.cell)
    for own in usable([home] if home else []):
        if _stands_alone(index, own):
            return _reference(index, modality, [own], sampling)
    every = usable(list(index.maps.values()))
    kept = [one for one in every if one.scene.name in among] or every
    return _reference(index, modality, kept, sampling)


def standardised(index: Index, kinds: Collection[str]) -> bool:
    """Whether every channel counts alike in scenes of these kinds.

    A network's channels are weighted for photographs. In SAR, the fine texture that its early
    layers see tells more.
    """
    return index.extractor.standardise or "sar" in kinds


def variety(vectors: Floats) -> float:
    """The variance of (n, channels) vectors, as a share of the square of their mean."""
    return float(vectors.var(0).sum() / max(np.square(vectors.mean(0)).sum(), 1e-12))


def _stands_alone(index: Index, one: FeatureMap) -> bool:
    if (key := (one, one.shards.stored)) not in index.derived:
        side = LARGEST_WINDOW / one.extractor.cell
        windows = one.count(one.windows((side, side))) * one.scene.valid_fraction
        index.derived[key] = windows >= OWN_WINDOWS and LEAST_VARIETY <= _variety(one) < math.inf
    return index.derived[key]


def _reference(
    index: Index, modality: str, maps: list[FeatureMap], sampling: _Sampling
) -> Reference:
    key = modality, sampling, tuple((one, one.shards.stored) for one in maps)
    if key not in index.derived:
        vectors = _mixed(_varied(maps), sampling) if maps else index.no_vectors
        kinds = {one.scene.kind for one in maps}
        index.derived[key] = Reference.of(modality, vectors, standardised(index, kinds))
    return index.derived[key]


def _varied(maps: list[FeatureMap]) -> list[FeatureMap]:
    """In an order that owes nothing to the order in which they were added."""
    if len(maps) == 1:
        return maps
    maps = sorted(maps, key=lambda one: one.scene.fingerprint)[:MOST_SCENES]
    varieties = [_variety(one) for one in maps]
    least = LEAST_SHARE_OF_VARIETY * max(filter(math.isfinite, varieties), default=0)
    return [one for one, found in zip(maps, varieties, strict=True) if found >= least]


def _variety(one: FeatureMap) -> float:
    """It is infinite for a scene that is too small to tell, so that such a scene is kept."""
    fewest, most = VARIETY_WINDOWS
    vectors = one.sample(LARGEST_WINDOW / one.extractor.cell, most)
    return variety(vectors) if len(vectors) >= fewest else math.inf


def _mixed(maps: list[FeatureMap], sampling: _Sampling) -> Floats:
    """Each scene gives by its size, up to what it could fill the sample with alone."""
    side, count = sampling
    if len(maps) == 1:
        return maps[0].sample(side, count)
    sizes = [min(count, one.count(one.windows((side, side)))) for one in maps]
    counts = [math.ceil(size * count / sum(sizes)) for size in sizes]
    vectors = np.vstack([one.sample(side, n) for one, n in zip(maps, counts, strict=True)])
    return vectors[sample_rows(len(vectors), count)]
