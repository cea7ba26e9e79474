"""Choosing the ground that an example is scored against, so that its scores hold still.

An example on a large and varied scene takes that scene alone. One on a smaller scene takes its
sensor's scenes as they were when that scene was added. Either way, scenes that come later have no
say. Scenes that are all one thing, such as open sea, are left out.
"""

import math
from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.search.reference import SAMPLE_SIZE, Reference, sample_rows

LARGEST_WINDOW = 192
"""In pixels. A larger example is scored against windows of this size, of which there are more."""
ENOUGH_FOR_ONE, ENOUGH_FOR_SEVERAL = 200, 32
"""How many windows of that size a scene needs to serve alone, and some scenes to serve together."""
LEAST_VARIETY = 0.03
"""Scenes that all have less `variety` than this are too monotonous to serve, if others could."""
LEAST_SHARE_OF_VARIETY = 0.15
"""A scene with less than this share of the most varied one's variety is left out of a sample."""
VARIETY_WINDOW, VARIETY_WINDOWS = 96, range(4, 64)
"""In pixels; and the fewest windows from which variety can be told, and the most that are read."""
MOST_SCENES = 256

_varieties = WeakKeyDictionary[FeatureMap, tuple[object, float]]()
"""Each with the shards that its map had when it was measured."""


class _Sampling(NamedTuple):
    side: int
    """Of the windows, in cells."""
    size: int
    """How many."""

    @classmethod
    def suiting(cls, side: float | None, cell: int) -> Self:
        """A wide example has few places to find, so part of the sample will do."""
        largest = LARGEST_WINDOW / cell
        halvings = int(np.clip(2.5 * math.log2((side or largest) / largest), 0, 3))
        return cls(max(1, round(min(side or largest, largest))), SAMPLE_SIZE >> halvings)


def reference_for(
    index: Index,
    modality: str,
    scale: Scale | None = None,
    *,
    side: float | None = None,
    home: FeatureMap | None = None,
    among: Collection[str] = (),
    preferred: Collection[str] = (),
) -> Reference:
    """For windows of `side` cells, from the ground that `reference_maps` chooses."""
    maps = reference_maps(index, modality, scale, home=home, among=among, preferred=preferred)
    return _reference(index, modality, maps, _Sampling.suiting(side, index.extractor.cell))


def reference_maps(
    index: Index,
    modality: str,
    scale: Scale | None = None,
    *,
    home: FeatureMap | None = None,
    among: Collection[str] = (),
    preferred: Collection[str] = (),
) -> list[FeatureMap]:
    """The typical ground of one modality, at `scale` or else at each scene's own.

    `home` is the map that the example is drawn on. Only the scenes in `among` take part, unless
    none of them is of this sensor; and of those only the `preferred`, if they are ground enough.
    """

    def usable(maps: list[FeatureMap]) -> list[FeatureMap]:
        levels = [one.at(scale) if scale else one for one in maps if one.scene.modality == modality]
        return [
            one for one in levels if one.shards.stored and one.scale.matches(scale or one.scale)
        ]

    if (own := usable([home] if home else [])) and serves_alone(*own):
        return own
    maps = usable(list(index.maps.values()))
    maps = _named(maps, among) or maps
    fewer = _named(maps, preferred)
    return fewer if _serve(fewer, ENOUGH_FOR_SEVERAL) else maps


def serves_alone(one: FeatureMap) -> bool:
    """Whether an example on this map is scored against no other."""
    return _serve([one], ENOUGH_FOR_ONE)


def standardised(index: Index, kinds: Collection[str]) -> bool:
    """Whether every channel counts alike in scenes of these kinds.

    A network's channels are weighted for photographs. In SAR, the fine texture that its early
    layers see tells more.
    """
    return index.extractor.standardise or "sar" in kinds


def _named(maps: list[FeatureMap], names: Collection[str]) -> list[FeatureMap]:
    names = set(names)
    return [one for one in maps if one.scene.name in names]


def _serve(maps: list[FeatureMap], windows: int) -> bool:
    """Whether the maps have this many of the largest windows with data, and any of them variety."""
    totals = accumulate(
        one.count(one.windows((LARGEST_WINDOW / one.extractor.cell,) * 2))
        * one.scene.valid_fraction
        for one in maps
    )
    enough = any(total >= windows for total in totals)
    return enough and any(LEAST_VARIETY <= _variety(one) < math.inf for one in maps)


def _reference(
    index: Index, modality: str, maps: list[FeatureMap], sampling: _Sampling
) -> Reference:
    key = modality, sampling, tuple((one, one.shards.stored) for one in maps)
    if key not in index.derived:
        vectors = _mixed(varied(maps), sampling) if maps else index.no_vectors
        kinds = {one.scene.kind for one in maps}
        index.derived[key] = Reference.of(modality, vectors, standardised(index, kinds))
    return index.derived[key]


def varied(maps: list[FeatureMap]) -> list[FeatureMap]:
    """Those that are not all one thing, in an order that owes nothing to when they were added."""
    if len(maps) == 1:
        return maps
    maps = sorted(maps, key=lambda one: one.scene.fingerprint)[:MOST_SCENES]
    varieties = [_variety(one) for one in maps]
    least = LEAST_SHARE_OF_VARIETY * max(filter(math.isfinite, varieties), default=0)
    return [one for one, found in zip(maps, varieties, strict=True) if found >= least]


def _variety(one: FeatureMap) -> float:
    """The variance of a scene's windows, as a share of the square of their mean.

    It is infinite for a scene that is too small to tell, so that such a scene is kept.
    """
    if (known := _varieties.get(one)) is None or known[0] != one.shards.stored:
        side = (
            LARGEST_WINDOW if one.overviews else VARIETY_WINDOW
        )  # An overview is quicker to read.
        vectors = one.sample(side / one.extractor.cell, VARIETY_WINDOWS.stop)
        variety = math.inf
        if len(vectors) >= VARIETY_WINDOWS.start:
            variety = float(vectors.var(0).sum() / max(np.square(vectors.mean(0)).sum(), 1e-12))
        _varieties[one] = known = one.shards.stored, variety
    return known[1]


def _mixed(maps: list[FeatureMap], sampling: _Sampling) -> Floats:
    """Each scene gives by its size, up to what it could fill the sample with alone."""
    side, count = sampling
    if len(maps) == 1:
        return maps[0].sample(side, count)
    sizes = [min(count, one.count(one.windows((side, side)))) for one in maps]
    counts = [math.ceil(size * count / sum(sizes)) for size in sizes]
    vectors = np.vstack([one.sample(side, n) for one, n in zip(maps, counts, strict=True)])
    return vectors[sample_rows(len(vectors), count)]
