"""A project at one moment."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from rsretrieval_gui.core.work import TrainingPatch, Work
from rsretrieval_gui.engine.index.feature_map import EmptyPatchError
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.search.reference import ClassPatches, Reference
from rsretrieval_gui.storage.models import SavedModel


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that a search reads."""

    path: Path
    """The project's folder."""
    index: Index
    ground: Ground
    batches: Mapping[str, int]
    """As `Manifest.batches`."""
    work: Work
    models: Sequence[SavedModel]
    stale: Collection[str]
    """The scenes whose files have changed since they were indexed."""
    absent: Collection[str]
    """Those whose files are missing. Their features can still be searched."""
    device: Device | None
    """If it has been chosen. That loads torch, which takes longer than any search."""

    @property
    def unreadable(self) -> set[str]:
        """The scenes from whose files no features can be made."""
        return {*self.stale, *self.absent}

    def added_by(self, name: str) -> list[str]:
        """The scenes that were in the project once this one was, with those that came with it."""
        if name not in self.ground:
            return []
        return [n for n in self.ground if self.batches.get(n, 0) <= self.batches.get(name, 0)]

    def with_patches(self, reference: Reference, scale: Scale) -> Reference:
        """`reference` with the training patches of its modality, which a transfer may ask for."""
        patches = partial(class_patches, self.index, self.work.patches, reference.modality, scale)
        return reference.with_patches(cache(patches))


def class_patches(
    index: Index, patches: Iterable[TrainingPatch], modality: str, scale: Scale
) -> dict[str, ClassPatches]:
    """Those drawn on one modality, seen at `scale`, by class.

    A patch with no weight, or over no data, has nothing to teach and is left out.
    """
    found = defaultdict(list)
    for patch in patches:
        one = index[patch.patch.scene]
        if one.scene.modality == modality and patch.weight > 0:
            with suppress(EmptyPatchError):
                vector = one.embed(patch.patch, scale)
                found[patch.class_name].append((vector, patch.weight))
    return {
        name: ClassPatches(*(np.array(column) for column in zip(*rows, strict=True)))
        for name, rows in found.items()
    }
