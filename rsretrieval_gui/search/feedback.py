"""The feedback slot: a query and its marks become a scorer."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from rsretrieval_gui.core.arrays import Floats, unit
from rsretrieval_gui.core.query import Metric
from rsretrieval_gui.core.registry import Slot
from rsretrieval_gui.search.kernel_regression import KernelRegression


class Evidence(NamedTuple):
    """Each is (n, channels), of unit length under the cosine metric."""

    query: Floats
    relevant: Floats
    wrong: Floats
    background: Floats
    """Tiles picked at random, most of which are not what is wanted."""


class Scorer(Protocol):
    @property
    def probe(self) -> Floats:
        """(channels,): the best tiles lie near this vector, which is used to draw a shortlist."""

    def __call__(self, vectors: Floats) -> Floats:
        """(n,) scores, higher for a better match."""


class Feedback(NamedTuple):
    scorer: Callable[[Evidence, Metric], Scorer]
    smooths: bool
    """Whether the example's neighbours in the reference add to the score: see `expansion`."""
    uses_marks: bool = True


FEEDBACK = Slot[Feedback]("feedback")


class Nearness(NamedTuple):
    """The cosine to one vector, or minus the distance from it."""

    probe: Floats
    metric: Metric

    def __call__(self, vectors: Floats) -> Floats:
        if self.metric == "cosine":
            return vectors @ unit(self.probe)
        return -np.linalg.norm(vectors - self.probe, {"l1": 1, "l2": 2}[self.metric], axis=1)


class KernelRidge:
    """Regression to 1 on what is wanted, to `wrong` on what is wrong, and weakly to 0 elsewhere.

    A target below 0 for wrong marks would let plain ground outrank near misses.
    """

    MARK_NOISE = 0.1
    BACKGROUND_NOISE = 5.0
    BACKGROUND = 128

    def __init__(
        self, evidence: Evidence, metric: Metric, sharpness: float = 3, wrong: float = 0
    ) -> None:
        evidence = evidence._replace(background=evidence.background[: self.BACKGROUND])
        counts = [len(part) for part in evidence]
        self._centre = None if metric == "cosine" else evidence.background.mean(0)
        targets = np.repeat([1, 1, wrong, 0], counts)
        noise = np.repeat([self.MARK_NOISE] * 3 + [self.BACKGROUND_NOISE], counts)
        known = self._directions(np.vstack(evidence))
        self._fit = fit = KernelRegression(known, targets, noise, sharpness)
        self.probe = _rocchio(evidence, metric).probe
        if metric == "cosine":  # The way in which the score rises, from among what is wanted.
            self.probe = unit(fit.kernel(known[: sum(counts[:2])]).mean(0) * fit.weights @ known)

    def _directions(self, vectors: Floats) -> Floats:
        return vectors if self._centre is None else unit(vectors - self._centre)

    def __call__(self, vectors: Floats) -> Floats:
        return self._fit(self._directions(vectors))


def _average(evidence: Evidence, metric: Metric) -> Nearness:
    return Nearness(np.vstack([evidence.query.mean(0), evidence.relevant]).mean(0), metric)


def _rocchio(evidence: Evidence, metric: Metric) -> Nearness:
    wanted = np.vstack([evidence.query, evidence.relevant]).mean(0)
    return Nearness(2 * wanted - evidence.wrong.mean(0) if len(evidence.wrong) else wanted, metric)


def _learned(evidence: Evidence, metric: Metric) -> Scorer:
    marked = len(evidence.relevant) + len(evidence.wrong)
    return KernelRidge(evidence, metric) if marked else _average(evidence, metric)


ignore_marks = Feedback(_average, smooths=True, uses_marks=False)
average = Feedback(_average, smooths=False)
"""CM-CBIR's rule: the mean of the query and the relevant tiles."""
rocchio = Feedback(_rocchio, smooths=False)
"""Twice the mean of the query and the relevant tiles, less the mean of the wrong ones."""
learned = Feedback(_learned, smooths=True)
