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
from rsretrieval_gui.engine.catalogue import Catalogue, Group, same_scale
from rsretrieval_gui.engine.classes import class_patches
from rsretrieval_gui.engine.examples import EmptyPatchError, Example, drawn, vector_of
from rsretrieval_gui.engine.trained_codes import TrainedCodes
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.feedback import FEEDBACK, Evidence
from rsretrieval_gui.search.ranking import BACKGROUND, Ranker
from rsretrieval_gui.search.transfer import (
    BEST_FIRST,
    TRANSFERS,
    Bridge,
    Crossing,
    NoTransferError,
    Side,
    within,
)
from rsretrieval_gui.storage.models import SavedModel, Sensor


class Context(NamedTuple):
    """A snapshot of all that a search reads."""

    catalogue: Catalogue
    work: Work
    models: Sequence[SavedModel]


@dataclass(frozen=True, eq=False)
class Matcher:
    """Scores any vector of its group's scenes against the query."""

    group: Group
    bridge: Bridge
    ranker: Ranker
    size: tuple[float, float]
    """The width and height of a hit, in cells."""
    first_stage: Callable[[Floats], Ints] | None
    """Under trained binary codes, a vector's Hamming distance from the query."""
    common_scale: Callable[[Floats], Floats]
    """Takes the ranker's scores to the scale of a search within the query's own modality."""

    def scores(self, vectors: Floats) -> Floats:
        return self.common_scale(self.ranker.scorer(self.bridge.target(vectors)))


def match(context: Context, query: Query, examples: list[Example], group: Group) -> Matcher:
    """Raises `NoTransferError` if the group is of a modality that the query can't reach."""
    catalogue, method, target = context.catalogue, query.method, group.sensor
    modalities = [example.scene.modality for example in examples]
    modality = target.modality if target.modality in modalities else modalities[0]
    examples = [example for example in examples if example.scene.modality == modality]
    first_stage = None
    if modality == target.modality:
        source = target
        vectors = _vectors(catalogue, examples, source, group)
        bridge = within(catalogue.background(modality).centring, method.metric)
        if method.codes:
            codes = TrainedCodes.find(context.models, method.codes, catalogue.extractor)
            if codes.encoder.binary:
                first_stage = partial(codes.distances, vectors)
            else:
                mapper = partial(codes.compared, metric=method.metric)
                bridge = Bridge("", mapper, mapper)
    else:
        source, vectors, bridge = _cross(context, query, examples, group)

    def marks(tiles: tuple[Tile, ...], sides: dict[Sensor, Callable[[Floats], Floats]]) -> Floats:
        parts = [sides[source](vectors[:0])]
        for tile in tiles:
            example = drawn(catalogue, tile.patch)
            for sensor, mapper in sides.items():
                if sensor.modality == example.scene.modality:
                    with suppress(EmptyPatchError):
                        parts.append(mapper(_vectors(catalogue, [example], sensor, group)))
        return np.vstack(parts)

    def ranker(sides: dict[Sensor, Callable[[Floats], Floats]], searched: Sensor) -> Ranker:
        background = catalogue.background(searched.modality).vectors[:BACKGROUND]
        evidence = Evidence(
            sides[source](vectors),
            marks(query.relevant, sides),
            marks(query.wrong, sides),
            sides[searched](background),
        )
        feedback = FEEDBACK[method.feedback]
        return Ranker(evidence, feedback, method.metric, exact_query=bridge.exact_query)

    across = ranker({source: bridge.source, target: bridge.target}, target)
    common_scale: Callable[[Floats], Floats] = np.asarray
    home = catalogue.background(modality)
    if source != target and len(home.vectors) >= BACKGROUND // 4:
        # The same tiles, scored both ways, show what a score across the bridge is worth at home.
        inside = within(home.centring, method.metric).target
        tiles = np.vstack([vectors, home.vectors])
        common_scale = partial(
            _matched,
            np.sort(across.scorer(bridge.source(tiles))),
            np.sort(ranker({source: inside}, source).scorer(inside(tiles))),
        )
    size = _hit_size(catalogue, query, examples, target)
    return Matcher(group, bridge, across, size, first_stage, common_scale)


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
    context: Context, query: Query, examples: list[Example], group: Group
) -> tuple[Sensor, Floats, Bridge]:
    """The first transfer that works, with the query as that transfer needs to see it."""
    catalogue, method = context.catalogue, query.method
    modality, lacks = examples[0].scene.modality, []
    alignment, aligned = find_alignment(context, modality, group.sensor)
    for name in [method.transfer] if method.transfer else BEST_FIRST:
        source = aligned if name == "learned" else Sensor(modality, group.sensor.resolution)
        vectors = _vectors(catalogue, examples, source, group)
        sides = side_of(context, source, group), side_of(context, group.sensor, group)
        try:
            crossing = Crossing(vectors, *sides, alignment, method.class_name, method.metric)
            if name == "learned" and method.class_name and not method.transfer:
                continue  # Naming a class asks for its modality difference.
            return source, vectors, TRANSFERS[name](crossing)
        except NoTransferError as error:
            lacks.append(str(error))
    raise NoTransferError(
        f"To search {group.sensor.modality} scenes with an example from {modality}, "
        f"{'; or '.join(reversed(lacks))}."
    )


def side_of(context: Context, sensor: Sensor, group: Group) -> Side:
    catalogue = context.catalogue
    patches = partial(class_patches, catalogue, context.work.patches, sensor, group.chip_size)
    return Side(sensor.modality, catalogue.background(sensor.modality).centring, cache(patches))


def find_alignment(
    context: Context, modality: str, target: Sensor
) -> tuple[Alignment | None, Sensor]:
    """The best mapping from `modality` to `target`, and the scale at which it takes a query."""
    found = []
    for model in context.models:
        card = model.card
        if card.slot != "transfer" or card.features != context.catalogue.extractor.fingerprint:
            continue
        for reverse, (first, second) in enumerate((card.sensors, card.sensors[::-1])):
            if card.works and (first.modality, second.modality) == (modality, target.modality):
                fits = same_scale(second.resolution, target.resolution)
                merit = fits, card.scores.get("candidates", 0) * card.scores.get("recall_at_10", 0)
                found.append((merit, model, reverse, first, second))
    if not found:
        return None, Sensor(modality, target.resolution)
    (fits, _), model, reverse, first, second = max(found, key=lambda item: item[0])
    if not fits and first.resolution and second.resolution and target.resolution:
        # Keep the ratio of scales that the mapping was learned at.
        first = Sensor(modality, first.resolution * target.resolution / second.resolution)
    alignment = Alignment.from_arrays(model.arrays())
    return alignment.reversed() if reverse else alignment, first
