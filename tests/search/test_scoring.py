import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn import kernel_ridge
from sklearn import metrics as reference
from sklearn.cross_decomposition import CCA

from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.search import metrics
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.feedback import FEEDBACK, Evidence, KernelRidge
from rsretrieval_gui.search.questions import most_telling
from rsretrieval_gui.search.ranking import Ranker


def directions(count, seed=0):
    return unit(np.random.default_rng(seed).normal(size=(count, 16))).astype(np.float32)


EVIDENCE = Evidence(*(directions(count, count) for count in (1, 3, 4, 30)))
TILES = directions(200)


@given(st.lists(st.booleans(), min_size=2, max_size=150).filter(any).map(np.array))
def test_metrics_agree_with_scikit_learn(relevant):
    scores = -np.arange(len(relevant))
    expected = reference.average_precision_score(relevant, scores)
    assert metrics.average_precision(relevant) == pytest.approx(expected)
    at_cuts = [relevant[:cut].mean() for cut in metrics.CUTS]
    assert metrics.precision_at_cuts(relevant) == pytest.approx(at_cuts)
    precision, recall, _ = reference.precision_recall_curve(relevant, scores)
    first = [precision[recall >= level - 1e-9][-1] for level in metrics.RECALLS]
    assert metrics.precision_at_recalls(relevant) == pytest.approx(first)


def test_kernel_ridge_agrees_with_scikit_learn():
    counts = [len(part) for part in EVIDENCE]
    noise = np.repeat([KernelRidge.MARK_NOISE] * 3 + [KernelRidge.BACKGROUND_NOISE], counts)
    # Between unit vectors, exp(s (cos - 1)) is the Gaussian kernel with gamma = s / 2.
    model = kernel_ridge.KernelRidge(alpha=1, kernel="rbf", gamma=KernelRidge.SHARPNESS / 2)
    model.fit(np.vstack(EVIDENCE), np.repeat([1, 1, KernelRidge.WRONG, 0], counts), 1 / noise)
    assert KernelRidge(EVIDENCE, "cosine")(TILES) == pytest.approx(model.predict(TILES), abs=1e-4)


@pytest.mark.parametrize("metric", ["cosine", "l2", "l1"])
@pytest.mark.parametrize("rule", ["average", "rocchio"])
def test_the_classic_rules_rank_by_distance_from_their_formula(rule, metric):
    mean = np.vstack(EVIDENCE[:2]).mean(0)
    probe = mean if rule == "average" else 2 * mean - EVIDENCE.wrong.mean(0)
    name = {"cosine": "cosine", "l2": "euclidean", "l1": "cityblock"}[metric]
    order, _ = Ranker(EVIDENCE, FEEDBACK[rule], metric).rank(TILES)
    assert order.tolist() == cdist([probe], TILES, name)[0].argsort().tolist()


def test_no_feedback_ignores_the_marks():
    unmarked = EVIDENCE._replace(relevant=TILES[:0], wrong=TILES[:0])
    order, scores = Ranker(EVIDENCE, FEEDBACK["none"], "cosine").rank(TILES)
    assert order.tolist() == Ranker(unmarked, FEEDBACK["learned"], "cosine").rank(TILES)[0].tolist()
    assert sorted(order) == list(range(len(TILES)))
    assert (np.diff(scores) <= 0).all()


def test_questions_are_distinct_and_in_doubt():
    scores = np.linspace(1, 0, len(TILES))
    asked = most_telling(TILES, scores, EVIDENCE.query, 10)
    assert len(set(asked)) == 10
    assert (np.abs(scores[asked] - 0.75) < 0.2).all()


@pytest.fixture
def views():
    """Two views of three shared causes, each with strong noise of its own."""
    random = np.random.default_rng(0)
    shared = random.normal(size=(3000, 3))
    return [
        (shared @ random.normal(size=(3, 12)) + 0.4 * random.normal(size=(3000, 12)) + 5)
        * random.uniform(0.1, 10, 12)
        for _ in range(2)
    ]


def test_the_alignment_spans_the_canonical_directions(views):
    canonical = CCA(3, max_iter=2000).fit_transform(*views)
    for view, projection, theirs in zip(views, Alignment.fit(*views)[:2], canonical, strict=True):
        ours = ((view - projection.mean) @ projection.matrix)[:, :3]
        cosines = np.linalg.svd(np.linalg.qr(ours)[0].T @ np.linalg.qr(theirs)[0])[1]
        assert cosines.min() > 0.98


def test_pairs_with_no_weight_teach_the_alignment_nothing(views):
    first, second = views
    spoiled = np.vstack([second[:1500], -50 * second[:1499:-1]])
    weighted = Alignment.fit(first, spoiled, np.repeat([1.0, 0.0], 1500))
    clean = Alignment.fit(first[:1500], second[:1500])
    assert weighted.cosines(*views) == pytest.approx(clean.cosines(*views), abs=0.02)


def test_own_place_ranks_agree_with_scipy_and_ties_count_against(views):
    alignment, (first, second) = Alignment.fit(*views), (view[:200] for view in views)
    scores = alignment.first(first) @ alignment.targets(second).T
    expected = rankdata(-scores, axis=1).diagonal() - 1
    assert alignment.own_place_ranks(first, second).tolist() == expected.tolist()
    assert alignment.own_place_ranks(first[[0] * 4], second[[0] * 4]).tolist() == [3] * 4
