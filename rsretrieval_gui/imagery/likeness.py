"""Giving like images one kind, since the look of a single grey one often misleads."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, Self

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.decisions import guessed_kind
from rsretrieval_gui.imagery.description import Description
from rsretrieval_gui.imagery.raster import Raster
from rsretrieval_gui.imagery.sampling import RasterSample, sample_raster
from rsretrieval_gui.imagery.scene import Kind
from rsretrieval_gui.imagery.sources import Source, grouped, name_pattern, spread

MAJORITY = 2 / 3
"""More than this share of like images must agree. A folder that is more mixed is left as it is."""
SAMPLED_TILES = 12
SAMPLE_SIDE = 128


class GuessedImage(NamedTuple):
    """An image whose kind was guessed from its look alone."""

    source: Source
    kind: Kind
    likeness: Hashable

    @classmethod
    def of(cls, source: Source, description: Description) -> Self | None:
        scene, sample = description
        if sample.is_named or sample.paletted or not source.is_plain_image:
            return None
        file = Path(source.path)
        likeness = file.parent, file.suffix.lower(), scene.bands, scene.dtype, sample.is_grey
        return cls(source, scene.kind, likeness)


def outvoted(frames: Sequence[GuessedImage]) -> list[tuple[Source, Kind]]:
    """The frames that were taken for another kind than most of their like, and that kind.

    Frames that are named alike vote among themselves, and those with one-off names together.
    """
    # 000123 and 123 are of one series only if the numbers are not padded.
    padded = {len(f.source.name) for f in frames if re.search(r"(?<!\d)0\d", f.source.name)}

    def series(frame: GuessedImage) -> Hashable:
        name = frame.source.name
        return frame.likeness, name_pattern(name), len(name) if len(name) in padded else 0

    sizes = Counter(map(series, frames))

    def electorate(frame: GuessedImage) -> Hashable:
        return series(frame) if sizes[series(frame)] > 1 else frame.likeness

    return [
        (frame.source, kind)
        for alike in grouped(frames, electorate)
        if (kind := majority([frame.kind for frame in alike]))
        for frame in alike
        if frame.kind != kind
    ]


def majority(kinds: Sequence[Kind | None]) -> Kind | None:
    kind, votes = Counter(kinds).most_common(1)[0]
    return kind if votes > MAJORITY * len(kinds) else None


def tiles_by_kind(tiles: list[Source]) -> list[list[Source]]:
    """Parts grey tiles into the SAR ones and the rest. A few vote for all that are named alike."""
    if (first := _sample(tiles[0])) and (first.is_named or not first.is_grey):
        return [tiles]
    kinds: dict[str, Kind | None] = {}
    for alike in grouped(tiles, lambda tile: name_pattern(tile.name)):
        votes = {tile.path: _kind(tile) for tile in spread(alike, SAMPLED_TILES)}
        settled = majority([*votes.values()])
        kinds |= {tile.path: settled or votes.get(tile.path) or _kind(tile) for tile in alike}
    return grouped(tiles, lambda tile: kinds[tile.path] == "sar")


def _kind(tile: Source) -> Kind | None:
    return guessed_kind(sample) if (sample := _sample(tile)) else None


def _sample(tile: Source) -> RasterSample | None:
    with suppress(RetrievalError), closing(Raster(tile.layers)) as raster:
        return sample_raster(raster, tile.name, None, SAMPLE_SIDE, collar=False)
    return None
