"""Looking into CM-CBIR: the vectors behind a modality difference, and how well it carries."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.engine.index.references import reference_for
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.query.examples import drawn
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.search.reference import ClassPatches, Reference
from rsretrieval_gui.search.transfer import Crossing, difference
from rsretrieval_gui.storage.models import ModelCard


class ClassVectors(NamedTuple):
    """As the extractor gives them. Each is absent until what it needs has been drawn."""

    source: ClassPatches | None
    target: ClassPatches | None
    query: Floats | None

    @property
    def difference(self) -> Floats | None:
        return (
            self.target.composite - self.source.composite if self.source and self.target else None
        )

    @property
    def transformed(self) -> Floats | None:
        return (
            None if self.query is None or self.difference is None else self.query + self.difference
        )


def class_vectors(snapshot: Snapshot, name: str, source: str, target: str) -> ClassVectors:
    """Of one class, from the modality `source` to `target`, with the project's open query."""
    index, scale = snapshot.index, _scale(snapshot, target)
    examples = [drawn(index, patch) for patch in snapshot.work.query.patches]
    queries = [one.embed(index, scale) for one in examples if one.scene.modality == source]
    one, other = (side.patches().get(name) for side in _sides(snapshot, source, target))
    return ClassVectors(one, other, np.mean(queries, axis=0) if queries else None)


def check_differences(snapshot: Snapshot) -> ModelCard:
    """Leave a patch out on each side, carry one across, and see how high the other ranks."""
    modalities = dict.fromkeys(scene.modality for scene in snapshot.ground.values())
    beaten, classes = [], set()
    for source, target in permutations(modalities, 2):
        sides = _sides(snapshot, source, target)
        typical = sides[1].vectors
        for name in sides[0].patches().keys() & sides[1].patches().keys():
            classes.add(name)
            patches = [side.patches()[name] for side in sides]
            fewest = min(len(part.weights) for part in patches)
            for out in range(fewest if fewest > 1 and len(typical) else 0):
                query, twin = (part.vectors[out, None] for part in patches)
                one, other = (_without(side, name, out) for side in sides)
                bridge = difference(Crossing(query, one, other, None, name, "cosine"))
                scores = bridge.target(np.vstack([twin, typical])) @ bridge.source(query)[0]
                beaten.append((scores[1:] < scores[0]).mean())
    if not classes:
        raise RetrievalError(
            "No class has training patches in two modalities. Draw at least 1 of a class on each."
        )
    scores, verdict = {}, "Ready. Draw 2 patches of a class in each modality to get a score."
    if beaten:
        scores = {"tiles_outranked": float(np.mean(beaten)), "queries": len(beaten)}
        verdict = (
            f"A patch left out ranks above {np.mean(beaten):.0%} of the other modality's tiles."
        )
    return ModelCard(
        name="difference",
        slot="transfer",
        method="difference",
        classes=tuple(sorted(classes)),
        scores=scores,
        verdict=verdict,
    )


def _scale(snapshot: Snapshot, modality: str) -> Scale:
    for sensor in snapshot.index.sensors():
        if sensor.modality == modality:
            return sensor.scale
    raise RetrievalError(f"The project has no {modality} scene.")


def _sides(snapshot: Snapshot, source: str, target: str) -> list[Reference]:
    """With the patches of both seen at the target's scale."""
    references = (reference_for(snapshot.index, modality) for modality in (source, target))
    return [snapshot.with_patches(one, _scale(snapshot, target)) for one in references]


def _without(side: Reference, name: str, row: int) -> Reference:
    rest = ClassPatches(*(np.delete(part, row, axis=0) for part in side.patches()[name]))
    return side.with_patches(lambda: {name: rest})
