"""Learning the mapping between two sensors from the ground that both have covered."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import msgspec
import numpy as np

from rsretrieval_gui.core.arrays import Arrays, Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import Work, find_offset
from rsretrieval_gui.engine.index.build import IndexReport, build, coarser_levels
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.index import Index, SensorMaps
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.query.snapshot import Snapshot, class_patches
from rsretrieval_gui.engine.sensors.offsets import measure_offset
from rsretrieval_gui.engine.sensors.overlap import FIT_SIDE, LEAST_PAIRS, Overlap, Pairs
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.storage.models import ModelCard, SavedModel

FIT_PAIRS = 24_000
TEST_SIDE = 4
TEST_TILES = 2000
LEAST_TEST_TILES = 12
MANY_OVERLAPS = 12
PATCH_SHARE = 0.1
"""The weight of all the analyst's patches together, beside that of the shared ground."""

Save = Callable[[ModelCard, Arrays], SavedModel]


class SensorPair(NamedTuple):
    """Two sensors, and the places where their scenes overlap."""

    name: str
    first: SensorMaps
    second: SensorMaps
    """Both at the scale of the coarser."""
    overlaps: list[Overlap]

    def inputs(self, index: Index, work: Work) -> str:
        sides = (side.scene for o in self.overlaps for side in (o.first, o.second))
        scenes = [(scene.fingerprint, scene.georef) for scene in sides]
        recipe = index.extractor.fingerprint, scenes, work.offsets, work.patches
        return hashlib.sha256(msgspec.json.encode(recipe)).hexdigest()[:16]


def sensor_pairs(index: Index) -> Iterator[SensorPair]:
    """Those of different modalities whose indexed scenes share ground."""
    ground = Ground(one.scene for one in index.maps.values())
    sensors = [
        sensor._replace(maps=[one for one in sensor.maps if one.shards.complete])
        for sensor in sorted(index.sensors(), key=lambda sensor: sensor.modality)
        if sensor.scale.resolution
    ]
    for first, second in combinations(sensors, 2):
        if first.modality != second.modality:
            one, other = first.at(second.scale), second.at(first.scale)
            others = {level.scene.name: level for level in other.maps}
            found = [
                Overlap(level, others[name])
                for level in one.maps
                for name in ground.neighbours(level.scene.name)
                if name in others
            ]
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


def _mapped_levels(index: Index, models: Sequence[SavedModel]) -> list[FeatureMap]:
    """The coarser levels that the mappings, learned or about to be, need of finer scenes."""
    sensors = [side for pair in sensor_pairs(index) for side in (pair.first, pair.second)]
    cards = (model.card for model in models if model.card.slot == "transfer")
    for card in (card for card in cards if card.works and card.takes(index.extractor.fingerprint)):
        for own, mapped in product(index.sensors(), card.sensors):
            if own.modality == mapped.modality:
                sensors.append(own.at(Scale(mapped.resolution)))
    levels = dict.fromkeys(level for sensor in sensors for level in sensor.maps)
    return [level for level in levels if level is not index.maps.get(level.scene.name)]


def align(
    snapshot: Snapshot, features: str, save: Save, scheduler: str | None
) -> Steps[list[ModelCard]]:
    """Index scenes at the scale of each coarser sensor that they meet, and learn the mappings.

    `features` is the name of the index's extractor. It tells apart mappings of the same sensors.
    """
    index, report, unreadable = snapshot.index, IndexReport(), snapshot.unreadable
    levels = dict.fromkeys(coarser_levels(index) + _mapped_levels(index, snapshot.models))
    if due := [one for one in levels if one.shards.complete or one.scene.name not in unreadable]:
        yield from build(index, due, scheduler, report)
    cards = yield from _learn_all(snapshot, features, save)
    if report.problems:
        raise RetrievalError(" ".join(report.problems.values()))
    return cards


def _learn_all(snapshot: Snapshot, features: str, save: Save) -> Steps[list[ModelCard]]:
    """The mapping of each pair of sensors, learned and saved unless it is current."""
    index, work, cards = snapshot.index, snapshot.work, []
    known = {card.name: card for card, _ in snapshot.models}
    for pair in sensor_pairs(index):
        longer = f"{pair.name}, by {features}"
        taken = pair.name in known and not known[pair.name].takes(index.extractor.fingerprint)
        pair = pair._replace(name=longer) if taken or longer in known else pair
        if pair.name in known and known[pair.name].inputs == pair.inputs(index, work):
            cards.append(known[pair.name])
        elif learned := (yield from _learn(pair, index, work)):
            cards.append(save(learned[0], learned[1].to_arrays()).card)
    return cards


def _learn(pair: SensorPair, index: Index, work: Work) -> Steps[tuple[ModelCard, Alignment] | None]:
    """Measure the offsets, test a mapping on ground left out, then fit one on all the ground."""
    label, count = (
        f"Learning how {pair.first.modality} and {pair.second.modality} relate",
        len(pair.overlaps),
    )
    for done, overlap in enumerate(pair.overlaps):
        assert overlap.shared
        chosen = find_offset(work.offsets, overlap.offset.first, overlap.offset.second)
        progress = Progress(label, done, count + 2)
        key = overlap.first, overlap.second
        if not chosen and key not in index.derived:
            index.derived[key] = yield from measure_offset(overlap, overlap.shared, progress)
        overlap.offset = chosen or index.derived[key]
    yield Progress(label, count, count + 2)
    ranks = held_out_ranks(pair.overlaps, TEST_SIDE)
    yield Progress(label, count + 1, count + 2)
    ground = _fit_pairs(pair.overlaps, [overlap.shared for overlap in pair.overlaps])
    if len(ground.first) < LEAST_PAIRS:
        return None
    drawn, weights = _patch_pairs(pair, index, work)
    weights = np.r_[np.ones(len(ground.first)), weights * PATCH_SHARE * len(ground.first)]
    alignment = Alignment.fit(*_joined([ground, *drawn]), weights)
    works, scores, verdict = _judge(ranks)
    card = ModelCard(
        name=pair.name,
        slot="transfer",
        method="learned",
        features=index.extractor.fingerprint,
        sensors=(pair.first.sensor, pair.second.sensor),
        scores=scores,
        verdict=verdict,
        works=works,
        offsets=tuple(overlap.offset for overlap in pair.overlaps),
        inputs=pair.inputs(index, work),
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


def _fit_pairs(overlaps: list[Overlap], regions: Sequence[Box | None]) -> Pairs:
    most = FIT_PAIRS // len(overlaps)
    places = zip(overlaps, regions, strict=True)
    return _joined([overlap.pairs(box, FIT_SIDE, 1, most) for overlap, box in places if box])


def _joined(parts: list[Pairs]) -> Pairs:
    return Pairs(*(np.vstack(side) for side in zip(*parts, strict=True)))


def _patch_pairs(pair: SensorPair, index: Index, work: Work) -> tuple[list[Pairs], Floats]:
    """Each training patch with its class's composite in the other modality. Weights sum to 1."""
    first, second = (
        class_patches(index, work.patches, side.modality, side.scale)
        for side in (pair.first, pair.second)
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
