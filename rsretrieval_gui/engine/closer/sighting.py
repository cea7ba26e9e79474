"""The two passes of a closer look: which ground each sees, and the proposals that it finds."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.closer.magnifier import Magnifier, Subject
from rsretrieval_gui.engine.closer.plane import PANEL, once_each
from rsretrieval_gui.search.objects.boxes import scaled, unsuppressed
from rsretrieval_gui.search.objects.cell_map import BLOCK, CellMap
from rsretrieval_gui.search.objects.chances import Rater
from rsretrieval_gui.search.objects.detector import SAME_THING, Exemplar, Marked, Proposals
from rsretrieval_gui.search.objects.template import RINGS, Template, describe

GUESSED_FROM = 300
"""Further examples are sought among this many of the best proposals in the reference."""
CORE = 0.7
"""The share of a proposal's side that the strong network must see."""


class Sighting(NamedTuple):
    """What one pass found."""

    maps: Sequence[CellMap]
    exemplar: Exemplar
    template: Template
    proposals: Proposals
    """Best first by the template."""
    in_reference: Bools

    @classmethod
    def of(
        cls, magnifier: Magnifier, maps: Sequence[CellMap], exemplar: Exemplar, marked: Marked
    ) -> Self:
        template = exemplar.template(maps, marked)
        found = exemplar.detect(maps, marked, template)
        found = found.rows(np.argsort(-template(found.described), kind="stable"))
        return cls(maps, exemplar, template, found, magnifier.in_reference(found.boxes))

    def best(self, count: int) -> "Sighting":
        rows = np.arange(min(count, len(self.in_reference)))
        return self._replace(
            proposals=self.proposals.rows(rows), in_reference=self.in_reference[rows]
        )

    def rater(self, marked: Marked, known: Floats) -> Rater:
        """`known` has the boxes of the examples and the marks, wherever they are seen."""
        relevant, wrong = (
            describe(self.maps, boxes[self.maps[-1].covers(boxes[:, :2])]) for boxes in marked
        )
        near = self.proposals.rows(np.flatnonzero(self.in_reference)[:GUESSED_FROM])
        unmarked = near.described[unsuppressed(near.boxes, SAME_THING, known)]
        return Rater.fit(self.exemplar, self.template, relevant, wrong, unmarked)


def fine_pass(
    magnifier: Magnifier, subject: Subject, panels: Ints, marked: Marked
) -> Steps[Sighting]:
    """Over these panels, and those that the marks lie on."""
    marks = magnifier.plane.under(scaled(np.vstack(marked), RINGS[-1]), PANEL)
    seen = yield from magnifier.fine.map(once_each(marks, panels))
    yield Progress("Looking closer", 1, 1)
    return Sighting.of(magnifier, [seen], subject.fine, marked)


def strong_pass(
    magnifier: Magnifier, subject: Subject, fine: Sighting, promising: Ints, marked: Marked
) -> Steps[Sighting]:
    """Over these blocks, and those that the marks lie on."""
    exemplar = yield from magnifier.strengthen(subject)
    blocks = once_each(magnifier.plane.under(scaled(np.vstack(marked), CORE), BLOCK), promising)
    seen = yield from magnifier.strong.map(blocks[fine.maps[0].slots_at(blocks) > 0])
    yield Progress("Checking the likeliest ground", 1, 1)
    return Sighting.of(magnifier, [*fine.maps, seen], exemplar, marked)
