"""Searching labelled vectors as a project would, with the labels standing in for the analyst."""

from collections.abc import Callable, Sequence

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.learning.collection import Labelled
from rsretrieval_gui.engine.learning.evaluation.measures import Measures, Report
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.reference import Reference
from rsretrieval_gui.search.scorer import (
    Marks,
    QueryScorer,
    build_scorer,
    build_scorer_across,
    candidate_count,
    ranking,
)
from rsretrieval_gui.search.transfer import Bridge, Crossing, best_transfer

MARKS_PER_ROUND = 10
FEEDBACK_QUERIES = 200

Scoring = Callable[[Floats, int, Marks], QueryScorer]
"""Gives the scorer for a (1, channels) query of a class, with marks on the gallery."""


def shuffled(count: int) -> Ints:
    """The order in which ties break. File order would follow the class."""
    return np.random.default_rng(0).permutation(count)


def within_sensor(reference: Reference, method: Method, bridge: Bridge | None = None) -> Scoring:
    return lambda query, _, marks: build_scorer(query, reference, method, marks, bridge)


def across_sensors(
    home: Reference, away: Reference, alignment: Alignment, method: Method, classes: Sequence[str]
) -> Scoring:
    """The transfer is told each query's class, which only a modality difference makes use of."""

    def scorer(query: Floats, label: int, marks: Marks) -> QueryScorer:
        crossing = Crossing(query, home, away, alignment, classes[label], method.metric)
        bridge = best_transfer(crossing, method.transfer)
        return build_scorer_across(query, (home, away), method, bridge, (None, marks))

    return scorer


def run_queries(
    queries: Labelled, gallery: Labelled, scoring: Scoring, rounds: int = 0
) -> Steps[Report]:
    """With `rounds`, a sample of the queries, measured over what is still unmarked at the end."""
    gallery = gallery.rows(shuffled(len(gallery.labels)))
    if rounds:
        queries = queries.rows(shuffled(len(queries.labels))[:FEEDBACK_QUERIES])
    vectors, labels = gallery.vectors, gallery.labels
    measures, found, projection = Measures(gallery.classes), 0, None
    for done, (vector, label, place) in enumerate(zip(*queries[:3], strict=True)):
        right, marked = labels == label, np.zeros(len(labels), bool)
        for turn in range(rounds + 1):
            marks = Marks(vectors[marked & right], vectors[marked & ~right])
            scorer = scoring(vector[None], int(label), marks)
            if scorer.bridge.target != projection:
                projection = scorer.bridge.target
                projected = projection(vectors)
            ranked = ranking(scorer, vectors, projected, candidate_count())
            ranked = ranked[~marked[ranked] & (gallery.places[ranked] != place)]
            if turn < rounds:
                marked[ranked[:MARKS_PER_ROUND]] = True
        measures.add(label, labels[ranked])
        found += int((marked & right).sum())
        yield Progress("Searching", done, len(queries.labels))
    return measures.report() | ({"found": found / len(queries.labels)} if rounds else {})


def brief(report: Report) -> Report:
    return {key: report[key] for key in ("map", "precision_at_10", "found") if key in report}
