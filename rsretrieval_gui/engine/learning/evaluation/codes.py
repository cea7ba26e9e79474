"""The protocol for learned codes and features: the rest query the share that was trained on."""

import time
from collections.abc import Callable
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.encoder import Encoder, Examples
from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.engine.learning.evaluation.gallery import (
    Gallery,
    asking,
    brief,
    run_queries,
    shuffled,
)
from rsretrieval_gui.engine.learning.evaluation.measures import Measures, Report
from rsretrieval_gui.engine.query.trained_codes import TrainedCodes
from rsretrieval_gui.search.feedback import Nearness
from rsretrieval_gui.search.space import Centring
from rsretrieval_gui.search.transfer import within

Ranking = Callable[[int, Ints], Ints]
"""Orders some rows of the collection for the query in another row."""


def fit_codes(
    encoder: Encoder,
    catalogue: Catalogue,
    vectors: Floats,
    labels: Ints,
    unlabelled: Floats | None = None,
) -> Steps[TrainedCodes]:
    """An encoder that is not supervised is never shown the labels."""
    unlabelled = vectors[:0] if unlabelled is None else unlabelled
    centring = Centring.fit(np.vstack([vectors, unlabelled]), catalogue.extractor.standardise)
    examples = Examples(centring(vectors), labels, centring(unlabelled))
    if not encoder.supervised:
        examples = Examples(vectors[:0], labels[:0], examples.all_vectors())
    return TrainedCodes(encoder, (yield from encoder.fit(examples, catalogue.device())), centring)


def score_features(
    collection: Collection, catalogue: Catalogue, vectors: Floats, training: Bools, method: Method
) -> Steps[Report]:
    """By plain likeness, with no help from neighbours, as the papers measure."""
    centring = catalogue.centring(vectors[training], collection.examples[0].scene)
    compared, labels = within(centring, method.metric).target(vectors), collection.labels
    gallery = Gallery(compared[training], labels[training], collection.classes)
    asks = asking(compared[~training], labels[~training], repeat(None))
    return (yield from run_queries(gallery, asks, replace(method, feedback="average")))


def score_codes(
    collection: Collection,
    catalogue: Catalogue,
    vectors: Floats,
    training: Bools,
    encoder: Encoder,
    method: Method,
    *,
    rerank: int = 0,
    unlabelled: Floats | None = None,
    leave_classes_out: bool = True,
) -> Steps[Report]:
    labels, rows = collection.labels, np.arange(len(vectors))

    def ranking_from(known: Bools) -> Steps[Ranking]:
        codes = yield from fit_codes(encoder, catalogue, vectors[known], labels[known], unlabelled)
        return _ranking(codes, vectors, method, rerank)

    started = time.perf_counter()
    ranking = yield from ranking_from(training)
    seconds = time.perf_counter() - started
    report = (yield from _measured(collection, ranking, rows[~training], rows[training])).report()
    unseen = yield from _measured(collection, ranking, rows[~training], rows[~training])
    plain = yield from score_features(collection, catalogue, vectors, training, method)
    report |= {
        "map_unseen_gallery": unseen.brief()["map"],
        "training_seconds": seconds,
        "bytes_per_tile": -(-encoder.bits // 8) if encoder.binary else 4 * encoder.bits,
        "controls": {"features": brief(plain)},
    }
    if leave_classes_out and (count := len(collection.classes)) >= 3:
        new = np.isin(labels, shuffled(count)[: max(1, count // 4)])
        ranking = yield from ranking_from(training & ~new)
        measures = yield from _measured(collection, ranking, rows[~training & new], rows[training])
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


def _measured(
    collection: Collection, ranking: Ranking, queries: Ints, gallery: Ints
) -> Steps[Measures]:
    measures, labels, places = Measures(collection.classes), collection.labels, collection.places
    gallery = gallery[shuffled(len(gallery))]
    for done, query in enumerate(queries.tolist()):
        measures.add(
            labels[query], labels[ranking(query, gallery[places[gallery] != places[query]])]
        )
        yield Progress("Searching", done, len(queries))
    return measures
