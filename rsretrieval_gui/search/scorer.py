"""From examples, marks and a method to the function that scores any vector.

A search, the score layer, the heatmaps and `evaluate` all score through `build_scorer`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints, unit
from rsretrieval_gui.core.query import DEFAULT_TOP, Method
from rsretrieval_gui.search.expansion import LOOK_ALIKE, Expanded
from rsretrieval_gui.search.feedback import FEEDBACK, Evidence, Scorer
from rsretrieval_gui.search.reference import Reference
from rsretrieval_gui.search.thresholds import upper_otsu
from rsretrieval_gui.search.transfer import Bridge, within

LEAST_CALIBRATION = 32
"""How many typical windows it takes to put scores across sensors on the usual scale."""
_QUANTILES = np.linspace(0, 0.98, 50)


class Marks(NamedTuple):
    """The (n, channels) vectors of the hits that were marked in one modality."""

    relevant: Floats
    wrong: Floats


@dataclass(frozen=True, eq=False)
class QueryScorer:
    """Scores the searched sensor's vectors. A score depends on its own vector, and no other."""

    bridge: Bridge
    reference: Reference
    """Of the searched sensor."""
    query: Floats
    """As the extractor gave it."""
    evidence: Evidence
    compare: Scorer
    """Both are across the bridge."""
    look_alike: float
    """A score that look-alikes are known to reach on this scale; infinite if none is."""
    rescale: Callable[[Floats], Floats] = np.asarray

    def __call__(self, vectors: Floats) -> Floats:
        """(n,) scores of (n, channels) vectors as the extractor gives them."""
        return self.projected(self.bridge.target(vectors))

    def projected(self, vectors: Floats) -> Floats:
        """The scores of vectors that are already across the bridge."""
        return self.rescale(self.compare(vectors))

    def merit(self, vectors: Floats, scores: Floats) -> Floats:
        """What candidates are chosen by. In a search of two stages, that is their codes first."""
        if not self.bridge.first_stage:
            return scores
        return np.tanh(scores / 100) / 2 - self.bridge.first_stage(self.query, vectors)

    def suggested_threshold(self) -> float:
        """From the reference's scores, and so one that the searched scenes don't move."""
        return min(upper_otsu(self.projected(self.evidence.background), 2 / 3), self.look_alike)

    def probes(self) -> Floats:
        """(n, channels) vectors of the searched sensor, near which the best windows lie."""
        centring, typical = self.reference.centring, self.reference.vectors
        if not len(typical):
            return self.query
        directions = self.compare.probe[None]
        if self.bridge.target is not centring:
            # Take the probe back across the bridge by regression, and add the best typical ground.
            centred, across = centring(typical), self.evidence.background
            mean = across.mean(0)
            gram = (across - mean).T @ (across - mean)
            ridge = (1e-2 * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
            back = np.linalg.solve(gram + ridge, directions[0] - mean) @ (across - mean).T @ centred
            directions = np.stack([back, centred[np.argsort(-self.compare(across))[:5]].mean(0)])
        return centring.inverse(unit(directions).astype(np.float32), like=typical[:256])


def build_scorer(
    query: Floats,
    reference: Reference,
    method: Method,
    marks: Marks | None = None,
    bridge: Bridge | None = None,
) -> QueryScorer:
    """For a search within one sensor. `bridge` changes the space, as trained codes do."""
    bridge = bridge or within(reference.centring, method.metric)
    return _built(query, reference, method, bridge, marks, None)


def build_scorer_across(
    query: Floats,
    references: tuple[Reference, Reference],
    method: Method,
    bridge: Bridge,
    marks: tuple[Marks | None, Marks | None] = (None, None),
) -> QueryScorer:
    """For another sensor than the query's. Each pair is of the query's side, then the other."""
    home, away = references
    scorer = _built(query, away, method, bridge, *marks)
    if not bridge.own_scale or len(home.vectors) < LEAST_CALIBRATION:
        return scorer
    # The same ground, scored both ways, shows what a score across the bridge is worth at home.
    at_home = build_scorer(query, home, method, marks[0])
    known, worth = (
        np.r_[np.quantile(compare(side(home.vectors)), _QUANTILES), compare(side(query)).max()]
        for compare, side in (
            (scorer.compare, bridge.source),
            (at_home.compare, at_home.bridge.source),
        )
    )
    # Above the sample's range nothing is known, and a match across sensors counts for a quarter.
    known[-1] += 3 * max(known[-1] - known[-2], 1e-3)
    return replace(scorer, rescale=partial(_matched, np.sort(known), np.sort(worth)))


def _built(
    query: Floats,
    reference: Reference,
    method: Method,
    bridge: Bridge,
    source_marks: Marks | None,
    target_marks: Marks | None,
) -> QueryScorer:
    feedback, background = FEEDBACK[method.feedback], reference.background(bridge.target)
    sides = (bridge.source, source_marks), (bridge.target, target_marks)
    used = [(project, marks) for project, marks in sides if marks and feedback.uses_marks]
    asked = bridge.source(query)
    relevant = np.vstack([asked[:0], *(project(marks.relevant) for project, marks in used)])
    wrong = np.vstack([asked[:0], *(project(marks.wrong) for project, marks in used)])
    evidence = Evidence(asked, relevant, wrong, background.vectors)
    compare = feedback.scorer(evidence, method.metric)
    expands = feedback.smooths and method.metric == "cosine" and len(background.vectors) > 0
    if expands and (len(relevant) or not bridge.exact_query):
        compare = Expanded.fit(compare, evidence, background)
    return QueryScorer(
        bridge, reference, query, evidence, compare, LOOK_ALIKE if expands else np.inf
    )


def candidate_count(top: int = DEFAULT_TOP) -> int:
    """How many windows are ordered by score for `top` hits: a place is under as many as nine."""
    return 9 * max(top, DEFAULT_TOP)


def ranking(scorer: QueryScorer, vectors: Floats, projected: Floats, count: int) -> Ints:
    """The rows of `vectors` in the order of a search that takes `count` candidates.

    Ties keep their order. `projected` are the same vectors across the bridge.
    """
    scores = scorer.projected(projected)
    order = np.argsort(-scorer.merit(vectors, scores), kind="stable")
    order[:count] = order[:count][np.argsort(-scores[order[:count]], kind="stable")]
    return order


def _matched(known: Floats, worth: Floats, scores: Floats) -> Floats:
    """Piecewise linear from `known` to `worth`. Past their ends, a slight slope keeps order."""
    return np.interp(scores, known, worth) + 1e-3 * (scores - scores.clip(known[0], known[-1]))
