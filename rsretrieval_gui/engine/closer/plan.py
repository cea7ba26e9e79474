"""Whether a search gets a closer look, at which scenes, and how close."""

import math
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.engine.closer.thing_or_cover import is_cover
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.references import reference_maps, varied
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.query.examples import Example, coarsest_first
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.features.pretrained import Pretrained
from rsretrieval_gui.imagery import Scene

SEEN_SIDE = 72
"""In pixels. Ground is enlarged or reduced, by a power of two, until the example is about this."""
MOST_ZOOM = 2
COARSEST = 2.5
"""A scene whose pixels are more than this many times the example's has no more detail to give."""
MOST_EXAMPLES = 8


class Plan(NamedTuple):
    scenes: tuple[Scene, ...]
    """All that can be looked at, whether or not this search takes them in."""
    reference: tuple[str, ...]
    """The names of those whose ground counts as typical."""
    scale: Scale
    zoom: float


def examples_for(first: Results) -> tuple[Example, ...]:
    """Those with surroundings, of the first one's modality. The one that sets the scale leads."""
    usable = [e for e in first.examples if not e.scene.chips and e.box != e.scene.box]
    alike = (example for example in usable if example.scene.modality == usable[0].scene.modality)
    return tuple(sorted(alike, key=coarsest_first))[:MOST_EXAMPLES]


def plan_for(snapshot: Snapshot, first: Results) -> Plan | None:
    """None where the first ranking is the answer.

    That is so for the papers' methods, for other features than a pretrained network's, for chips,
    for another sensor alone, and for an example that is a piece of ground cover and not one thing.
    """
    query, index, examples = first.query, snapshot.index, examples_for(first)
    method = query.method
    usual = method == Method(transfer=method.transfer, class_name=method.class_name)
    if query.look == 0 or not usual or not isinstance(index.extractor, Pretrained):
        return None
    if not examples:
        return None
    if missing := [e.scene.name for e in examples if e.scene.name in snapshot.absent]:
        raise RetrievalError(f"The file of {missing[0]}, which has the example, is missing.")
    home = examples[0].scene
    scale, unreadable = Scale.of(home), snapshot.unreadable

    def usable(one: FeatureMap) -> bool:
        own, wanted = one.scale.resolution, scale.resolution
        too_coarse = own and wanted and own > COARSEST * wanted
        return one.shards.complete and not (
            one.scene.chips or too_coarse or one.scene.name in unreadable
        )

    scenes = {one.scene.name: one.scene for one in index.of_modality(home.modality) if usable(one)}
    typical = reference_maps(
        index,
        home.modality,
        home=index.map_of(home),
        among=query.basis.scenes if query.basis else (),
        preferred=snapshot.added_by(home.name),
    )
    reference = tuple(one.scene.name for one in varied(typical) if one.scene.name in scenes)
    if not (reference and scenes.keys() & first.targets.keys()) or is_cover(index, examples[0]):
        return None
    side = np.median([math.sqrt(math.prod(e.size_at(scale.resolution))) for e in examples])
    zoom = min(MOST_ZOOM, 2.0 ** round(math.log2(SEEN_SIDE / side)))
    return Plan(tuple(scenes.values()), reference, scale, zoom)
