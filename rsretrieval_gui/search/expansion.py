"""Query expansion: the example's neighbours in the reference help to say what is sought.

Ground of one kind lies along a curved sheet, which a cosine cuts across. Diffusion follows the
sheet, but only over vectors that are in its graph. So it runs once, on the reference, and what it
finds is turned into one direction that can score any vector. A window's score then owes nothing to
the other windows that happen to be searched.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, unit
from rsretrieval_gui.search.diffusion import diffuse
from rsretrieval_gui.search.feedback import Evidence, KernelRidge, Scorer
from rsretrieval_gui.search.reference import Background

HEAD = 600
"""How many of the reference's best matches are in the graph."""
LOCAL = 0.7
"""The share of their mean that is taken out, so that the graph follows what sets them apart."""
MOST_TRUST = 0.55
"""The most that a window can score by being like the neighbours alone."""
LOOK_ALIKE = 0.75 * MOST_TRUST
"""Ground that is typical of the neighbours scores more than this."""
PLAIN = 0.02
"""The share of the plain score, which orders the ground that the rest takes to be unrelated."""
TRUSTED_COSINES = 0.35, 0.7
"""Trust grows from none to all as the neighbours' cosine to the examples goes between these.

Where the reference holds nothing like an example, its nearest ground would only mislead.
"""


@dataclass(frozen=True, eq=False)
class Expanded:
    """A scorer by which a window does well if it is like the examples or like their neighbours.

    Unrelated ground scores near 0, and ground that is identical to the example scores 1.
    """

    plain: Scorer
    best: float
    """What `plain` gives the best of the examples."""
    discriminants: Floats
    """(channels, 2): that of the neighbours, and that of the examples."""
    trust: float
    marked: bool
    probe: Floats

    @classmethod
    def fit(cls, plain: Scorer, evidence: Evidence, background: Background) -> Self:
        wanted = np.vstack([evidence.query, evidence.relevant])
        marked = len(evidence.relevant) + len(evidence.wrong) > 0
        own, neighbours = (
            unit(wanted.mean(0)),
            _neighbours(plain, wanted, evidence.wrong, background),
        )
        discriminants = np.column_stack([background.discriminant(v) for v in (neighbours, own)])
        trust = float(np.interp(own @ unit(neighbours), TRUSTED_COSINES, (0, MOST_TRUST)))
        best = max(float(plain(wanted).max()), 1e-6)
        leads = unit(np.stack([plain.probe, neighbours, discriminants[:, 1]]))
        probe = unit(np.array([1, trust, 0.6], np.float32) @ leads)
        return cls(plain, best, discriminants, trust, marked, probe)

    def __call__(self, vectors: Floats) -> Floats:
        general, particular = (vectors @ self.discriminants).T
        related = self.trust * (1 + np.tanh(1.5 * (general - 0.5))) / 2
        alike = plain = (self.plain(vectors) / self.best).clip(-1, 1)
        if not self.marked:  # A cosine alone gives too much weight to what common ground has too.
            alike = alike.clip(0) * particular.clip(0, 1)
        either = 1 - (1 - related) * (1 - alike * np.sqrt(np.abs(alike)))
        return (1 - PLAIN) * either + PLAIN * plain


def _neighbours(plain: Scorer, wanted: Floats, wrong: Floats, background: Background) -> Floats:
    """The mean of the reference, weighted by how much of `wanted` diffuses to each vector."""
    known = np.vstack([wanted, wrong])
    head = background.vectors[np.argsort(-plain(background.vectors), kind="stable")[:HEAD]]
    head = head[(unit(head) @ unit(known).T).max(1, initial=0) < 0.9999]  # Not the known again.
    if not len(head):
        return wanted.mean(0)
    graph = np.vstack([known, head])
    smooth = diffuse(unit(graph - LOCAL * graph.mean(0)))
    ends = len(wanted), len(wanted), len(known), len(known)
    *parts, diffused = np.split(smooth, ends)
    weights = KernelRidge(Evidence(*parts), "cosine", sharpness=4, wrong=-0.3)(diffused).clip(1e-9)
    return weights @ head / weights.sum()
