"""Searching labelled vectors as the window would, with the labels standing in for the analyst."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.learning.evaluation.measures import Measures, Report
from rsretrieval_gui.search.feedback import FEEDBACK, Evidence
from rsretrieval_gui.search.ranking import Ranker

MARKS_PER_ROUND = 10
FEEDBACK_QUERIES = 200


class Gallery(NamedTuple):
    vectors: Floats
    """Where they are compared."""
    labels: Ints
    classes: tuple[str, ...]


class Ask(NamedTuple):
    vector: Floats
    label: int
    own: int | None = None
    """The gallery's row that shows the query's own place, which is left out."""


def shuffled(count: int) -> Ints:
    """The order in which ties break. File order would follow the class."""
    return np.random.default_rng(0).permutation(count)


def run_queries(
    gallery: Gallery, asks: list[Ask], method: Method, rounds: int = 0, *, exact_query: bool = False
) -> Steps[Report]:
    """With `rounds`, a sample of the queries, measured over what is still unmarked at the end."""
    order = shuffled(len(gallery.labels))
    vectors, labels, row_of = gallery.vectors[order], gallery.labels[order], np.argsort(order)
    if rounds:
        asks = [asks[number] for number in shuffled(len(asks))[:FEEDBACK_QUERIES]]
    feedback, measures, found = FEEDBACK[method.feedback], Measures(gallery.classes), 0
    for done, ask in enumerate(asks):
        free, marked = np.ones(len(labels), bool), np.zeros(len(labels), bool)
        if ask.own is not None:
            free[row_of[ask.own]] = False
        right = labels == ask.label
        for turn in range(rounds + 1):
            marks = vectors[marked & right], vectors[marked & ~right]
            evidence = Evidence(ask.vector[None], *marks, vectors)
            ranker = Ranker(evidence, feedback, method.metric, exact_query=exact_query)
            ranked, _ = ranker.rank(vectors, lambda rows, free=free: rows[free[rows]])  # type: ignore[misc]
            if turn < rounds:
                marked[ranked[:MARKS_PER_ROUND]], free[ranked[:MARKS_PER_ROUND]] = True, False
        measures.add(ask.label, labels[ranked])
        found += int((marked & right).sum())
        yield Progress("Searching", done, len(asks))
    return measures.report() | ({"found": found / len(asks)} if rounds else {})


def own_queries(gallery: Gallery) -> list[Ask]:
    """Each item queries all the others."""
    return asking(gallery.vectors, gallery.labels, range(len(gallery.labels)))


def asking(vectors: Floats, labels: Ints, owns: Iterable[int | None]) -> list[Ask]:
    return [Ask(*row) for row in zip(vectors, labels.tolist(), owns, strict=False)]


def brief(report: Report) -> Report:
    return {key: report[key] for key in ("map", "precision_at_10", "found") if key in report}
