"""What closer looks keep in memory from one search to the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.closer.cell_layer import CellLayer, Reduction
from rsretrieval_gui.engine.closer.example_views import ExampleViews
from rsretrieval_gui.engine.closer.plane import PANEL, Plane
from rsretrieval_gui.engine.index.lazy import LazyModel
from rsretrieval_gui.engine.query.examples import Example
from rsretrieval_gui.search.objects.detector import Exemplar
from rsretrieval_gui.search.reference import sample_rows
from rsretrieval_gui.storage.looks import LookCache

FINE, STRONG = Reduction(64, 0.5, 1), Reduction(96, 1, 1.3)
SIZE_PRIORS = 0.1, 0.27
"""See `Exemplar`. The second is for enlarged ground, whose blur makes any speck look like a
small thing."""
TYPICAL_PANELS, TYPICAL_BLOCKS = 40, 64
"""How many pieces of the reference each network is shown, to learn what is typical."""


class Networks(NamedTuple):
    fine: LazyModel
    finer: LazyModel
    """With cells of half the side, for a plane that is enlarged."""
    strong: LazyModel


@dataclass(eq=False)
class Subject:
    """Some examples, and what has been learned of them."""

    views: ExampleViews
    fine: Exemplar
    strong: Exemplar | None = None
    """By both networks."""


@dataclass(eq=False)
class Magnifier:
    """A plane as the two networks see it, against the typical ground of some of its scenes."""

    plane: Plane
    reference: Sequence[str]
    """The names of those scenes."""
    fine: CellLayer
    strong: CellLayer
    _subjects: LRUCache[tuple[Example, ...], Subject] = field(default_factory=lambda: LRUCache(4))

    @classmethod
    def of(
        cls, plane: Plane, reference: Sequence[str], networks: Networks, cache: LookCache
    ) -> "Magnifier":
        fine = CellLayer(
            plane,
            networks.finer if plane.zoom > 1 else networks.fine,
            FINE,
            cache,
            "Looking closer",
        )
        strong = CellLayer(plane, networks.strong, STRONG, cache, "Checking the likeliest ground")
        return cls(plane, reference, fine, strong)

    def in_reference(self, boxes: Floats) -> Bools:
        """Which of these boxes lie in the reference's scenes."""
        return np.isin(self.plane.owners(boxes), [self.plane.numbers[n] for n in self.reference])

    def typical_panels(self) -> Ints:
        scenes = [self.plane.scenes[self.plane.numbers[name]] for name in self.reference]
        scenes.sort(key=lambda scene: scene.fingerprint)
        panels = np.vstack([self.plane.pieces(scene.name, PANEL) for scene in scenes])
        data = max(float(np.mean([scene.valid_fraction for scene in scenes])), 0.01)
        return panels[sample_rows(len(panels), math.ceil(TYPICAL_PANELS / data))]

    def subject(self, examples: tuple[Example, ...]) -> Steps[Subject]:
        if examples not in self._subjects:
            yield from self.fine.learn(panels := self.typical_panels())
            views, ground = ExampleViews(self.plane, examples), (yield from self.fine.map(panels))
            seen, prior = (yield from views.seen_by(self.fine)), SIZE_PRIORS[self.plane.zoom > 1]
            self._subjects[examples] = Subject(
                views, Exemplar([seen], views.boxes, [ground], prior)
            )
        return self._subjects[examples]

    def strengthen(self, subject: Subject) -> Steps[Exemplar]:
        if subject.strong is None:
            views, boxes, (ground,) = subject.fine.views, subject.fine.boxes, subject.fine.ground
            blocks = ground.places[sample_rows(len(ground.places), TYPICAL_BLOCKS)]
            yield from self.strong.learn(blocks)
            seen = yield from subject.views.seen_by(self.strong)
            typical = yield from self.strong.map(blocks)
            subject.strong = Exemplar(
                [*views, seen], boxes, [ground, typical], subject.fine.size_prior
            )
        return subject.strong
