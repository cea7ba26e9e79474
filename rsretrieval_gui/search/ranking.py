"""Putting candidates in order. A search and an evaluation both rank through `Ranker`."""

from collections.abc import Callable

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.query import Metric
from rsretrieval_gui.search.feedback import Evidence, Feedback
from rsretrieval_gui.search.neighbours import smooth

HEAD = 1000
"""How many of the best tiles are ranked again with the help of their neighbours."""
BACKGROUND = 128


class Ranker:
    def __init__(
        self, evidence: Evidence, feedback: Feedback, metric: Metric, *, exact_query: bool = False
    ) -> None:
        """With `exact_query`, only marks bring in the neighbours.

        That suits a query that a detailed mapping has carried over from another sensor: it is a
        weak match to everything, so its neighbours would drown what is particular about it.
        """
        if not feedback.uses_marks:
            evidence = evidence._replace(relevant=evidence.relevant[:0], wrong=evidence.wrong[:0])
        self.evidence = evidence._replace(background=evidence.background[:BACKGROUND])
        self._feedback, self._metric = feedback, metric
        wanted = len(evidence.relevant) > 0 or not exact_query
        self.smooths = feedback.smooths and metric == "cosine" and wanted
        self.scorer = feedback.scorer(self.evidence, metric)

    def rank(
        self, candidates: Floats, thin: Callable[[Ints], Ints] = lambda order: order
    ) -> tuple[Ints, Floats]:
        """The rows of `candidates`, best first, and their scores. Ties keep their order.

        `thin` drops rows from the first ordering, before neighbours have a say. Smoothing changes
        the order and leaves the scores: the n-th hit carries the n-th best plain score. Smoothed
        cosines are all near 1, and would not tell a good search from a hopeless one.
        """
        scores = self.scorer(candidates)
        order = thin(np.argsort(-scores, kind="stable"))
        scores = scores[order]
        if self.smooths:
            head = order[:HEAD]
            smoothed = self._smoothed(candidates[head])
            smoothed[:1] = np.inf  # The best plain match stays first: it may be the same place.
            order[:HEAD] = head[np.argsort(-smoothed, kind="stable")]
        return order, scores

    def _smoothed(self, head: Floats) -> Floats:
        known = self.evidence[:3]
        ends = np.cumsum([len(part) for part in known])
        query, relevant, wrong, head = np.split(smooth(np.vstack([*known, head])), ends)
        evidence = Evidence(query, relevant, wrong, self.evidence.background)
        return self._feedback.scorer(evidence, self._metric)(head)
