"""Setting a query up against one group of scenes: its scale, its transfer and its marks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.index.catalogue import Background, Catalogue, Group, same_scale
from rsretrieval_gui.engine.index.scene_index import SceneIndex
from rsretrieval_gui.engine.query.classes import class_patches
from rsretrieval_gui.engine.query.examples import EmptyPatchError, Example, drawn, vector_of
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.feedback import FEEDBACK, Evidence
from rsretrieval_gui.search.ranking import BACKGROUND, Ranker
from rsretrieval_gui.search.transfer import (
    BEST_FIRST,
    TRANSFERS,
    Bridge,
    Crossing,
    Mapper,
    NoTransferError,
    Side,
    within,
)
from rsretrieval_gui.storage.models import SavedModel, Sensor

_QUANTILES = np.linspace(0, 0.98, 50)


class Snapshot(NamedTuple):
    """A snapshot of all that a search reads."""

    catalogue: Catalogue
    work: Work
    models: Sequence[SavedModel]
    latest_work: Callable[[], Work]
    """For an export, which may come after notes have been added to the hits."""
    device: Device | None
    """If it has been chosen. That loads torch, which takes longer than any search."""


@dataclass(frozen=True, eq=False)
class Matcher:
    """Scores any vector of its group's scenes against the query."""

    group: Group
    bridge: Bridge
    ranker: Ranker
    background: Background
    size: tuple[float, float]
    """The width and height of a hit, in cells."""
    whole_tiles: bool
    """Whether hits must be the index's very tiles."""
    first_stage: Callable[[Floats], Ints] | None
    """In a two-stage search by trained codes, a vector's Hamming distance from the query."""
    common_scale: Mapper
    """Takes the ranker's scores to the scale of a search within the query's own modality."""

    def index(self, name: str) -> SceneIndex:
        """The one that was searched, which across sensors may be a reduced one."""
        return next(index for index in self.group.indexes if index.scene.name == name)

    def scores(self, vectors: Floats) -> Floats:
        return self.common_scale(self.ranker.scorer(self.bridge.target(vectors)))


def match(snapshot: Snapshot, query: Query, examples: list[Example], group: Group) -> Matcher:
    """Raises `NoTransferError` if the group is of a modality that the query can't reach."""
    modalities = [example.scene.modality for example in examples]
    modality = group.sensor.modality if group.sensor.modality in modalities else modalities[0]
    examples = [example for example in examples if example.scene.modality == modality]
    matching = _match_within if modality == group.sensor.modality else _match_across
    return matching(snapshot, query, examples, group)


def _match_within(
    snapshot: Snapshot, query: Query, examples: list[Example], group: Group
) -> Matcher:
    catalogue, method, sensor = snapshot.catalogue, query.method, group.sensor
    vectors, background = (
        _vectors(catalogue, examples, sensor, group),
        catalogue.background(sensor.modality),
    )
    bridge, first_stage = within(background.centring, method.metric), None
    if method.codes:
        codes = TrainedCodes.find(snapshot.models, method.codes, catalogue.extractor)
        if not codes.encoder.binary:
            mapper = partial(codes.compared, metric=method.metric)
            bridge = Bridge("", mapper, mapper)
        elif method.metric == "cosine":
            mapper = partial(codes.beside, background.centring)
            bridge = Bridge("", mapper, mapper)
        else:
            first_stage = partial(codes.distances, vectors)
    ranker = _ranker(catalogue, query, vectors, group, bridge, [sensor], background)
    size = _hit_size(catalogue, query, examples, sensor)
    return Matcher(
        group, bridge, ranker, background, size, method.whole_tiles, first_stage, np.asarray
    )


def _match_across(
    snapshot: Snapshot, query: Query, examples: list[Example], group: Group
) -> Matcher:
    catalogue = snapshot.catalogue
    source, group, vectors, bridge = _cross(snapshot, query, examples, group)
    home, away = _background(catalogue, source), _background(catalogue, group.sensor)
    ranker = _ranker(catalogue, query, vectors, group, bridge, [source, group.sensor], away)
    common_scale: Mapper = np.asarray
    if bridge.own_scale and len(home.vectors) >= BACKGROUND // 4:
        # The same tiles, scored both ways, show what a score across the bridge is worth at home.
        inside = within(home.centring, query.method.metric)
        at_home = _ranker(catalogue, query, vectors, group, inside, [source], home)
        known, worth = (
            np.r_[np.quantile(scorer(side(home.vectors)), _QUANTILES), scorer(side(vectors)).max()]
            for scorer, side in ((ranker.scorer, bridge.source), (at_home.scorer, inside.source))
        )
        # Above the sample's range nothing is known, and a match across sensors counts for half.
        known[-1] += max(known[-1] - known[-2], 1e-3)
        common_scale = partial(_matched, np.sort(known), np.sort(worth))
    size = _hit_size(catalogue, query, examples, group.sensor)
    return Matcher(group, bridge, ranker, away, size, query.method.whole_tiles, None, common_scale)


def _ranker(
    catalogue: Catalogue,
    query: Query,
    vectors: Floats,
    group: Group,
    bridge: Bridge,
    sensors: list[Sensor],
    background: Background,
) -> Ranker:
    """`sensors` are the bridge's source and any other target. Marks on a third are of no use."""

    def marks(tiles: tuple[Tile, ...]) -> Floats:
        parts = [bridge.source(vectors[:0])]
        for example in (drawn(catalogue, tile.patch) for tile in tiles):
            for sensor, mapper in zip(sensors, (bridge.source, bridge.target), strict=False):
                if sensor.modality == example.scene.modality:
                    with suppress(EmptyPatchError):
                        parts.append(mapper(_vectors(catalogue, [example], sensor, group)))
        return np.vstack(parts)

    typical = bridge.target(background.vectors[:BACKGROUND])
    evidence = Evidence(bridge.source(vectors), marks(query.relevant), marks(query.wrong), typical)
    feedback = FEEDBACK[query.method.feedback]
    return Ranker(evidence, feedback, query.method.metric, exact_query=bridge.exact_query)


def _background(catalogue: Catalogue, sensor: Sensor) -> Background:
    """At the sensor's scale, if the modality is indexed there."""
    reduced = catalogue.background(sensor.modality, sensor.resolution)
    return reduced if len(reduced.vectors) else catalogue.background(sensor.modality)


def _matched(known: Floats, worth: Floats, scores: Floats) -> Floats:
    """Piecewise linear from `known` to `worth`. Past their ends, a slight slope keeps order."""
    return np.interp(scores, known, worth) + 1e-3 * (scores - scores.clip(known[0], known[-1]))


def _vectors(catalogue: Catalogue, examples: list[Example], sensor: Sensor, group: Group) -> Floats:
    return np.array([vector_of(catalogue, e, sensor.resolution, group.chip_size) for e in examples])


def _hit_size(
    catalogue: Catalogue, query: Query, examples: list[Example], target: Sensor
) -> tuple[float, float]:
    tile = catalogue.tiling.tile
    width, height = np.median([example.size_at(target.resolution) for example in examples], axis=0)
    # A large photograph with no scale says nothing of how large the thing in it is.
    no_scale = query.image and not examples[0].scene.georef.pixel_size
    if query.method.whole_tiles or (no_scale and max(width, height) > 4 * tile):
        width = height = tile
    return width / catalogue.extractor.cell, height / catalogue.extractor.cell


def _cross(
    snapshot: Snapshot, query: Query, examples: list[Example], group: Group
) -> tuple[Sensor, Group, Floats, Bridge]:
    """The first transfer that works, with the query and the group as it needs to see them."""
    catalogue, method = snapshot.catalogue, query.method
    modality, lacks = examples[0].scene.modality, []
    # Naming a class asks for its modality difference.
    asked = method.transfer or (method.class_name and "difference")
    for name in [asked] if asked else BEST_FIRST:
        alignment, source, seen = None, Sensor(modality, group.sensor.resolution), group
        if name != "difference" and (found := _find_alignment(snapshot, modality, group)):
            alignment, source, seen = found
        vectors = _vectors(catalogue, examples, source, seen)
        sides = side_of(snapshot, source, seen), side_of(snapshot, seen.sensor, seen)
        try:
            crossing = Crossing(vectors, *sides, alignment, method.class_name, method.metric)
            return source, seen, vectors, TRANSFERS[name](crossing)
        except NoTransferError as error:
            lacks.append(str(error))
    raise NoTransferError(
        f"To search {group.sensor.modality} scenes with an example from {modality}, "
        f"{'; or '.join(reversed(lacks))}."
    )


def side_of(snapshot: Snapshot, sensor: Sensor, group: Group) -> Side:
    catalogue = snapshot.catalogue
    patches = partial(class_patches, catalogue, snapshot.work.patches, sensor, group.chip_size)
    return Side(sensor.modality, catalogue.background(sensor.modality).centring, cache(patches))


def _find_alignment(
    snapshot: Snapshot, modality: str, group: Group
) -> tuple[Alignment, Sensor, Group] | None:
    """The best mapping from `modality`, with the query's sensor and the group at its scales."""
    catalogue, found = snapshot.catalogue, []
    for model in snapshot.models:
        card = model.card
        if card.slot != "transfer" or not card.takes(catalogue.extractor.fingerprint):
            continue
        for reverse, (first, second) in enumerate((card.sensors, card.sensors[::-1])):
            if card.works and (first.modality, second.modality) == (
                modality,
                group.sensor.modality,
            ):
                seen = catalogue.group_at(group, second.resolution)
                if seen is not group:
                    whole = [index for index in seen.indexes if not index.missing]
                    seen = seen._replace(indexes=whole) if whole else group
                fits = same_scale(second.resolution, seen.sensor.resolution)
                tested = card.scores.get("candidates", 0) * card.scores.get("recall_at_10", 0)
                found.append(((fits, seen is group, tested), model, reverse, first, seen))
    if not found:
        return None
    (fits, *_), model, reverse, first, seen = max(found, key=lambda item: item[0])
    alignment = Alignment.from_arrays(model.arrays())
    source = first if fits else Sensor(modality, seen.sensor.resolution)
    return alignment.reversed() if reverse else alignment, source, seen
