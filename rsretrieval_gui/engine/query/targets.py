"""Setting a query up against one sensor's scenes: at which scale, and by which scorer."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.grid import WindowGrid
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.engine.index.feature_map import EmptyPatchError, FeatureMap
from rsretrieval_gui.engine.index.index import SensorMaps
from rsretrieval_gui.engine.index.references import reference_for
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.query.examples import Example, coarsest_first
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.reference import Reference
from rsretrieval_gui.search.scorer import Marks, QueryScorer, build_scorer, build_scorer_across
from rsretrieval_gui.search.transfer import Crossing, best_transfer


class Target(NamedTuple):
    """One scene, as a search sees it."""

    map: FeatureMap
    """At the level that is searched."""
    windows: WindowGrid
    scorer: QueryScorer
    """Scenes that are searched at one scale share it."""
    own_sensor: bool
    """Whether the scene is of the example's modality and resolution."""
    unbuilt_level: FeatureMap | None
    """The coarser level that would serve better, if that is not stored yet."""
    stored: frozenset[Box]
    """The shards that the map had when it was searched."""


class _Mapping(NamedTuple):
    """A learned mapping between two modalities, and the scale of each at which it was learned."""

    alignment: Alignment
    source: Scale
    target: Scale


def targets_in(
    snapshot: Snapshot, query: Query, examples: list[Example], sensor: SensorMaps
) -> Iterator[Target]:
    """Ground is compared at the coarser of the two scales, since enlarging invents no detail.

    Raises `NoTransferError` for a modality that the examples can't reach.
    """
    modalities = [example.scene.modality for example in examples]
    modality = sensor.modality if sensor.modality in modalities else modalities[0]
    examples = [example for example in examples if example.scene.modality == modality]
    examples.sort(key=coarsest_first)
    own_scale, across = _scale_of(snapshot, examples[0], sensor), modality != sensor.modality
    mapping = _best_mapping(snapshot, modality, own_scale, sensor) if across else None
    coarse = sensor.at(mapping.target if mapping else own_scale)
    own_sensor = not across and sensor.scale.matches(own_scale)
    pairs = list(zip(sensor.maps, coarse.maps, strict=True))
    ready = [(level, None) for own, level in pairs if level is own or level.shards.complete]
    waiting = [(own, level) for own, level in pairs if not (level is own or level.shards.complete)]
    for scale, maps in ((coarse.scale, ready), (sensor.scale, waiting)):
        if maps:
            asked = _Asked(snapshot, query, examples, scale)
            scorer = asked.across(sensor.modality, mapping) if across else asked.within()
            size = cache(asked.size)
            for one, unbuilt in maps:
                windows = one.tiles if query.method.whole_tiles else one.windows(size(one.scale))
                yield Target(one, windows, scorer, own_sensor, unbuilt, one.shards.stored)


@dataclass(frozen=True)
class _Asked:
    """A query whose examples are of one modality, for ground at one scale."""

    snapshot: Snapshot
    query: Query
    examples: list[Example]
    scale: Scale

    @property
    def modality(self) -> str:
        return self.examples[0].scene.modality

    def size(self, scale: Scale) -> tuple[float, float]:
        """The width and height of a hit, in the cells of a map at `scale`."""
        index, sizes = (
            self.snapshot.index,
            [e.size_at(scale.resolution) for e in self.examples],
        )
        width, height = np.median(sizes, axis=0).tolist()
        # A large photograph with no scale says nothing of how large the thing in it is.
        no_scale = self.query.image and not self.examples[0].scene.georef.pixel_size
        if self.query.method.whole_tiles or (
            no_scale and max(width, height) > 4 * index.tiling.tile
        ):
            width = height = index.tiling.tile
        return width / index.extractor.cell, height / index.extractor.cell

    def within(self) -> QueryScorer:
        snapshot, method = self.snapshot, self.query.method
        reference, bridge = self._reference(self.modality, self.scale), None
        if method.codes:
            codes = TrainedCodes.find(snapshot.models, method.codes, snapshot.index.extractor)
            bridge = codes.bridge(reference.centring, method.metric)
        marks = self._marks(self.modality, self.scale)
        return build_scorer(self._vectors(self.scale), reference, method, marks, bridge)

    def across(self, modality: str, mapping: _Mapping | None) -> QueryScorer:
        method, source = self.query.method, self.scale
        if mapping and not source.chip and mapping.target.matches(source):
            source = mapping.source
        sides = (self.modality, source), (modality, self.scale)
        home, away = (self.snapshot.with_patches(self._reference(*side), side[1]) for side in sides)
        vectors, alignment = self._vectors(source), mapping.alignment if mapping else None
        crossing = Crossing(vectors, home, away, alignment, method.class_name, method.metric)
        bridge = best_transfer(crossing, method.transfer)
        marks = self._marks(*sides[0]), self._marks(*sides[1])
        return build_scorer_across(vectors, (home, away), method, bridge, marks)

    def _vectors(self, scale: Scale) -> Floats:
        return np.array([example.embed(self.snapshot.index, scale) for example in self.examples])

    def _reference(self, modality: str, scale: Scale) -> Reference:
        """At `scale`, if the modality is indexed there."""
        index, basis = self.snapshot.index, self.query.basis
        home = index.map_of(self.examples[0].scene)
        size = self.size(home.scale if home.scale.matches(self.scale) else self.scale)
        side = None if self.scale.chip else math.sqrt(math.prod(size))
        among, earlier = basis.scenes if basis else (), self.snapshot.added_by(home.scene.name)
        for at in (scale, None):
            found = reference_for(
                index, modality, at, side=side, home=home, among=among, preferred=earlier
            )
            if len(found.vectors):
                break
        return found

    def _marks(self, modality: str, scale: Scale) -> Marks:
        index = self.snapshot.index

        def vectors(tiles: tuple[Tile, ...]) -> Floats:
            found = [index.no_vectors]
            for tile in tiles:
                if (one := index.maps.get(tile.scene)) and one.scene.modality == modality:
                    with suppress(EmptyPatchError):
                        found.append(one.embed(tile.patch, scale)[None])
            return np.vstack(found)

        return Marks(vectors(self.query.relevant), vectors(self.query.wrong))


def _scale_of(snapshot: Snapshot, example: Example, searched: SensorMaps) -> Scale:
    """The example's scale, taken to be that of a sensor or a stored level if it is near enough.

    Otherwise every slightly different resolution would have the project indexed again.
    """
    own = Scale.of(example.scene)
    if not own.resolution:
        return own
    sensors = [sensor for sensor in snapshot.index.sensors() if sensor.scale.resolution]
    sensors.sort(key=lambda sensor: sensor.modality != example.scene.modality)
    known = chain((sensor.scale for sensor in sensors), searched.maps[0].stored_scales())
    return next(filter(own.matches, known), Scale(float(f"{own.resolution:.2g}")))


def _best_mapping(
    snapshot: Snapshot, modality: str, own: Scale, sensor: SensorMaps
) -> _Mapping | None:
    """Of those that work: at scales that both sides have, then the finest, then the best tested."""
    found = []
    for model in snapshot.models:
        card = model.card
        if (
            card.slot == "transfer"
            and card.works
            and card.takes(snapshot.index.extractor.fingerprint)
        ):
            for reverse, (first, second) in enumerate((card.sensors, card.sensors[::-1])):
                if (first.modality, second.modality) == (modality, sensor.modality):
                    source, target = Scale(first.resolution), Scale(second.resolution)
                    merits = (
                        not target.finer_than(sensor.scale),
                        not source.finer_than(own),
                        not sensor.scale.finer_than(target),
                        card.scores.get("candidates", 0) * card.scores.get("recall_at_10", 0),
                    )
                    found.append((merits, model, reverse, source, target))
    if not found:
        return None
    _, model, reverse, source, target = max(found, key=lambda item: item[0])
    alignment = Alignment.from_arrays(model.arrays())
    return _Mapping(alignment.reversed() if reverse else alignment, source, target)
