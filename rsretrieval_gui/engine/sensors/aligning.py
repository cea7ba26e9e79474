"""Learning the mapping between two sensors from the ground that both have covered."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import Offset, Work, find_offset
from rsretrieval_gui.engine.index.catalogue import Catalogue, Group
from rsretrieval_gui.engine.index.scene_index import SceneIndex
from rsretrieval_gui.engine.query.classes import class_patches
from rsretrieval_gui.engine.sensors.overlap import Overlap, Pairs
from rsretrieval_gui.imagery.ground import bounding_circles
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.storage.models import ModelCard, SavedModel

FIT_SIDE = 2
"""In cells. Small windows give many nearly independent pairs, and the mapping suits any size."""
FIT_PAIRS = 24_000
LEAST_PAIRS = 150
TEST_SIDE = 4
TEST_TILES = 2000
LEAST_TEST_TILES = 12
MANY_OVERLAPS = 12
PATCH_SHARE = 0.1
"""The weight of all the analyst's patches together, beside that of the shared ground."""


class SensorPair(NamedTuple):
    """Two sensors, and the places where their scenes overlap."""

    name: str
    first: Group
    second: Group
    """Both at the scale of the coarser."""
    overlaps: list[Overlap]

    def inputs(self, catalogue: Catalogue, work: Work) -> str:
        sides = (index.scene for o in self.overlaps for index in (o.first, o.second))
        scenes = [(scene.fingerprint, scene.georef) for scene in sides]
        recipe = catalogue.extractor.fingerprint, scenes, work.offsets, work.patches
        return hashlib.sha256(msgspec.json.encode(recipe)).hexdigest()[:16]


def sensor_pairs(catalogue: Catalogue) -> Iterator[SensorPair]:
    indexed = (index for index in catalogue.indexes.values() if not index.missing)
    groups = [group for group in catalogue.groups(indexed) if group.sensor.resolution]
    for first, second in combinations(sorted(groups, key=lambda group: group.sensor.modality), 2):
        if first.sensor.modality != second.sensor.modality:
            coarser = max(group.sensor.resolution or 0 for group in (first, second))
            one, other = (catalogue.group_at(group, coarser) for group in (first, second))
            found = [Overlap(*scenes) for scenes in near_pairs(one, other)]
            if overlaps := _enough(found):
                yield SensorPair(f"{first.sensor} and {second.sensor}", one, other, overlaps)


def _enough(found: list[Overlap]) -> list[Overlap]:
    """The largest overlaps: a dozen, and more while they are small. Slivers teach nothing."""
    sized = [
        (o.shared.width * o.shared.height, o) for o in found if o.shared and min(o.shared[2:]) >= 6
    ]
    chosen: list[Overlap] = []
    total = 0
    for cells, overlap in sorted(sized, key=lambda item: -item[0]):
        if len(chosen) >= MANY_OVERLAPS and total >= FIT_PAIRS / 2:
            break
        chosen.append(overlap)
        total += cells
    return chosen


def reduced_indexes(catalogue: Catalogue, models: Sequence[SavedModel]) -> list[SceneIndex]:
    """Those that the mappings, learned or about to be, need of scenes finer than their own."""
    groups = [group for pair in sensor_pairs(catalogue) for group in (pair.first, pair.second)]
    for group in catalogue.groups():
        for card in (model.card for model in models if model.card.slot == "transfer"):
            if card.works and card.takes(catalogue.extractor.fingerprint):
                sensors = (s for s in card.sensors if s.modality == group.sensor.modality)
                groups += [catalogue.group_at(group, sensor.resolution) for sensor in sensors]
    indexes = dict.fromkeys(index for group in groups for index in group.indexes)
    return [index for index in indexes if index is not catalogue.indexes.get(index.scene.name)]


def near_pairs(first: Group, second: Group) -> Iterator[tuple[SceneIndex, SceneIndex]]:
    """Pairs of scenes whose bounding circles meet."""
    here, radii = bounding_circles([index.scene for index in first.indexes])
    there, other_radii = bounding_circles([index.scene for index in second.indexes])
    apart = np.linalg.norm(here[:, None] - there, axis=2)
    for one, other in np.argwhere(apart < radii[:, None] + other_radii):
        yield first.indexes[one], second.indexes[other]


def learn(
    pair: SensorPair, catalogue: Catalogue, work: Work
) -> Steps[tuple[ModelCard, Alignment] | None]:
    """Measure the offsets, test a mapping on ground left out, then fit one on all the ground."""
    label, count = f"Learning how {pair.name} relate", len(pair.overlaps)
    for done, overlap in enumerate(pair.overlaps):
        assert overlap.shared
        chosen = find_offset(work.offsets, overlap.offset.first, overlap.offset.second)
        progress = Progress(label, done, count + 2)
        key = tuple((index.scene, index.resolution) for index in (overlap.first, overlap.second))
        if not chosen and key not in catalogue.remembered:
            catalogue.remembered[key] = yield from measure_offset(overlap, overlap.shared, progress)
        overlap.offset = chosen or catalogue.remembered[key]
    yield Progress(label, count, count + 2)
    ranks = held_out_ranks(pair.overlaps, TEST_SIDE)
    yield Progress(label, count + 1, count + 2)
    ground = _fit_pairs(pair.overlaps, [overlap.shared for overlap in pair.overlaps])
    if len(ground.first) < LEAST_PAIRS:
        return None
    drawn, weights = _patch_pairs(pair, catalogue, work)
    weights = np.r_[np.ones(len(ground.first)), weights * PATCH_SHARE * len(ground.first)]
    alignment = Alignment.fit(*_joined([ground, *drawn]), weights)
    works, scores, verdict = _judge(ranks)
    card = ModelCard(
        name=pair.name,
        slot="transfer",
        method="learned",
        features=catalogue.extractor.fingerprint,
        sensors=(pair.first.sensor, pair.second.sensor),
        scores=scores,
        verdict=verdict,
        works=works,
        offsets=tuple(overlap.offset for overlap in pair.overlaps),
        inputs=pair.inputs(catalogue, work),
    )
    return card, alignment


def fit_on(overlaps: list[Overlap], regions: Sequence[Box | None]) -> Alignment | None:
    pairs = _fit_pairs(overlaps, regions)
    return Alignment.fit(*pairs) if len(pairs.first) >= LEAST_PAIRS / 2 else None


def held_out_pairs(overlaps: list[Overlap], side: float) -> Pairs:
    """Tiles that do not overlap, in the part of the shared ground that a test fit leaves out."""
    most = TEST_TILES // len(overlaps)
    return _joined([overlap.pairs(overlap.halves()[1], side, side, most) for overlap in overlaps])


def held_out_ranks(overlaps: list[Overlap], side: float) -> Ints:
    """(2, n): where each tile finds its own place in the other sensor, in both directions."""
    alignment = fit_on(overlaps, [overlap.halves()[0] for overlap in overlaps])
    # Only the largest overlap is tested: others may show the same ground on another date.
    test = held_out_pairs(overlaps[:1], side)
    if len(test.first) < LEAST_TEST_TILES and len(overlaps) > 1:  # Too small to cut in two.
        alignment = fit_on(overlaps[::2], [overlap.shared for overlap in overlaps[::2]])
        most = TEST_TILES // len(overlaps)
        test = _joined([o.pairs(o.shared, side, side, most) for o in overlaps[1::2] if o.shared])
    if alignment is None or len(test.first) < LEAST_TEST_TILES:
        return np.zeros((2, 0), int)
    back = alignment.reversed().own_place_ranks(test.second, test.first)
    return np.stack([alignment.own_place_ranks(*test), back])


def measure_offset(overlap: Overlap, region: Box, progress: Progress) -> Steps[Offset]:
    """The shift at which the two scenes agree best, up to about ten cells.

    A mapping fitted on shifted pairs still learns what varies slowly, and that agrees best at the
    true shift. So fit and search alternate, from coarse to fine.
    """
    offset = overlap.offset
    if min(region.width, region.height) < 16:  # A sliver slides out from under itself.
        return offset
    probes = overlap.windows(region, FIT_SIDE, 1, 1000)
    for side, reach, step in ((6, 3, 2.0), (4, 2, 1.0), (2, 1, 1.0), (2, 1, 0.5), (2, 1, 0.5)):
        pairs = overlap.pairs(region, side, 1, 4000, offset)
        if len(pairs.first) < LEAST_PAIRS:
            continue
        alignment = Alignment.fit(*pairs)
        shifts = np.arange(-reach, reach + 1) * step * overlap.cell_metres
        agreement = np.empty((len(shifts),) * 2)
        for (row, north), (col, east) in product(enumerate(shifts), repeat=2):
            moved = replace(offset, east=offset.east + east, north=offset.north + north)
            pairs, clear = overlap.sampled(probes, moved)
            agreement[row, col] = alignment.cosines(*pairs)[clear].sum() / max(1, clear.sum())
            yield progress
        row, col = divmod(int(agreement.argmax()), len(shifts))
        east, north = _peak(shifts, agreement[row], col), _peak(shifts, agreement[:, col], row)
        offset = replace(offset, east=offset.east + east, north=offset.north + north)
    return replace(offset, east=round(offset.east, 1), north=round(offset.north, 1))


def _peak(places: Floats, values: Floats, best: int) -> float:
    """The top of the parabola through the best value and its neighbours."""
    if not 0 < best < len(values) - 1:
        return float(places[best])
    before, top, after = values[best - 1 : best + 2]
    bend = min(before - 2 * top + after, -1e-9)
    return float(places[best] + (places[1] - places[0]) * (before - after) / (2 * bend))


def _fit_pairs(overlaps: list[Overlap], regions: Sequence[Box | None]) -> Pairs:
    most = FIT_PAIRS // len(overlaps)
    places = zip(overlaps, regions, strict=True)
    return _joined([overlap.pairs(box, FIT_SIDE, 1, most) for overlap, box in places if box])


def _joined(parts: list[Pairs]) -> Pairs:
    return Pairs(*(np.vstack(side) for side in zip(*parts, strict=True)))


def _patch_pairs(pair: SensorPair, catalogue: Catalogue, work: Work) -> tuple[list[Pairs], Floats]:
    """Each training patch with its class's composite in the other modality. Weights sum to 1."""
    first, second = (
        class_patches(catalogue, work.patches, group.sensor) for group in (pair.first, pair.second)
    )
    pairs = []
    weights: list[Floats] = [np.zeros(0)]
    for name in [name for name in first if name in second]:
        one, other = first[name], second[name]
        pairs.append(Pairs(one.vectors, np.broadcast_to(other.composite, one.vectors.shape)))
        pairs.append(Pairs(np.broadcast_to(one.composite, other.vectors.shape), other.vectors))
        weights += [one.weights, other.weights]
    joined = np.concatenate(weights)
    return pairs, joined / max(joined.sum(), 1e-9)


def _judge(ranks: Ints) -> tuple[bool, dict[str, float], str]:
    count = ranks.shape[1]
    if not count:
        return False, {}, "Not in use: the scenes share too little clear ground to test a mapping."
    recall, beaten = float((ranks < 10).mean()), 1 - float(ranks.mean()) / (count - 1)
    # A useless mapping beats half of the other tiles, give or take this much.
    works = beaten > max(0.7, 0.5 + 2.5 / math.sqrt(12 * count))
    grade = "Too poor to use" if not works else "Good" if beaten > 0.93 else "Fair"
    best = min(10, max(1, count // 10))
    verdict = (
        f"{grade}. On ground left out of the fit, a tile finds its own place in the other sensor "
        f"among the best {best} of {count} tiles {(ranks < best).mean():.0%} of the time; guessing "
        f"would manage {best / count:.0%}."
    )
    return works, {"recall_at_10": recall, "candidates": count}, verdict
