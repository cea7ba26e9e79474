"""The protocols for learned codes and features."""

import time
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.encoder import Encoder, Examples
from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.learning.collection import Labelled
from rsretrieval_gui.engine.learning.evaluation.measures import Measures, Report
from rsretrieval_gui.engine.learning.evaluation.queries import (
    brief,
    run_queries,
    shuffled,
    within_sensor,
)
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.search.centring import Centring
from rsretrieval_gui.search.feedback import Nearness
from rsretrieval_gui.search.reference import Reference
from rsretrieval_gui.search.transfer import within

SEARCH_QUERIES = 60

Ranking = Callable[[int, Ints], Ints]
"""Orders some rows of the collection for the query in another row."""


def fit_codes(
    encoder: Encoder,
    index: Index,
    vectors: Floats,
    labels: Ints,
    unlabelled: Floats | None = None,
) -> Steps[TrainedCodes]:
    """An encoder that is not supervised is never shown the labels."""
    unlabelled = vectors[:0] if unlabelled is None else unlabelled
    centring = Centring.fit(np.vstack([vectors, unlabelled]), index.extractor.standardise)
    examples = Examples(centring(vectors), labels, centring(unlabelled))
    if not encoder.supervised:
        examples = Examples(vectors[:0], labels[:0], examples.all_vectors())
    return TrainedCodes(
        encoder, (yield from encoder.fit(examples, index.network.device())), centring
    )


def search_left_out(
    items: Labelled,
    training: Bools,
    reference: Reference,
    method: Method,
    codes: TrainedCodes | None = None,
) -> Steps[Report]:
    """The real search, for what was left out of training.

    The places left out ask once each. If they are too few to find one another, the others ask.
    """
    firsts = np.unique(items.places, return_index=True)[1]
    unseen = firsts[~training[firsts]]
    firsts = unseen if len(unseen) >= 2 * len(items.classes) else firsts[training[firsts]]
    queries = items.rows(firsts[shuffled(len(firsts))[:SEARCH_QUERIES]])
    bridge = codes.bridge(reference.centring, method.metric) if codes else None
    scoring = within_sensor(reference, method, bridge)
    return (yield from run_queries(queries, items.rows(~training), scoring))


def by_features_alone(
    items: Labelled, training: Bools, reference: Reference, method: Method
) -> Steps[Report]:
    """The papers' protocol: the rest query the training share, with no help from neighbours."""
    scoring = within_sensor(reference, replace(method, feedback="average"))
    return (yield from run_queries(items.rows(~training), items.rows(training), scoring))


def by_codes_alone(
    items: Labelled,
    training: Bools,
    reference: Reference,
    index: Index,
    encoder: Encoder,
    method: Method,
    rerank: int,
) -> Steps[Report]:
    """The papers' protocol: the rest query the training share, by the codes' distance alone.

    No search ranks like that by default, so `search` has the real one, beside its own control.
    """
    vectors, labels, rows = items.vectors, items.labels, np.arange(len(items.labels))
    started = time.perf_counter()
    codes = yield from fit_codes(encoder, index, vectors[training], labels[training])
    seconds, ranking = time.perf_counter() - started, _ranking(codes, vectors, method, rerank)
    report = (yield from _measured(items, ranking, rows[~training], rows[training])).report()
    unseen = yield from _measured(items, ranking, rows[~training], rows[~training])
    searched = yield from search_left_out(items, training, reference, method, codes)
    report |= {
        "protocol": "Hamming distance alone" if encoder.binary else "the codes' distance alone",
        "map_unseen_gallery": unseen.brief()["map"],
        "search_map": searched["map"],
        "search_precision_at_10": searched["precision_at_10"],
        "training_seconds": seconds,
        "bytes_per_tile": -(-encoder.bits // 8) if encoder.binary else 4 * encoder.bits,
        "controls": {
            "features": brief((yield from by_features_alone(items, training, reference, method))),
            "search with no codes": brief(
                (yield from search_left_out(items, training, reference, method))
            ),
        },
    }
    if (count := len(items.classes)) >= 3:
        new = np.isin(labels, shuffled(count)[: max(1, count // 4)])
        known = training & ~new
        codes = yield from fit_codes(encoder, index, vectors[known], labels[known])
        ranking = _ranking(codes, vectors, method, rerank)
        measures = yield from _measured(items, ranking, rows[~training & new], rows[training])
        report["map_unseen_classes"] = measures.brief()["map"]
    return report


def _ranking(codes: TrainedCodes, vectors: Floats, method: Method, rerank: int) -> Ranking:
    exact = within(codes.centring, method.metric).target(vectors)
    bits, numbers = codes.bits(vectors), codes.compared(vectors, method.metric)

    def rank(query: int, rows: Ints) -> Ints:
        if codes.encoder.binary:
            far = hamming.distances(bits[rows], bits[query, None])[0]
        else:
            far = -Nearness(numbers[query], method.metric)(numbers[rows])
        rows = rows[np.argsort(far, kind="stable")]
        head = rows[:rerank]
        scores = Nearness(exact[query], method.metric)(exact[head])
        rows[:rerank] = head[np.argsort(-scores, kind="stable")]
        return rows

    return rank


def _measured(items: Labelled, ranking: Ranking, queries: Ints, gallery: Ints) -> Steps[Measures]:
    measures, labels, places = Measures(items.classes), items.labels, items.places
    gallery = gallery[shuffled(len(gallery))]
    for done, query in enumerate(queries.tolist()):
        measures.add(
            labels[query], labels[ranking(query, gallery[places[gallery] != places[query]])]
        )
        yield Progress("Searching", done, len(queries))
    return measures
