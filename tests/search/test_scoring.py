import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn import kernel_ridge
from sklearn import metrics as reference
from sklearn.cross_decomposition import CCA
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.core.query import Method
from rsretrieval_gui.search import metrics
from rsretrieval_gui.search.active_learning import most_telling
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.feedback import FEEDBACK, Evidence, KernelRidge
from rsretrieval_gui.search.reference import WIDE, Background, Reference
from rsretrieval_gui.search.scorer import Marks, build_scorer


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
    model = kernel_ridge.KernelRidge(alpha=1, kernel="rbf", gamma=3 / 2)
    model.fit(np.vstack(EVIDENCE), np.repeat([1, 1, 0, 0], counts), 1 / noise)
    assert KernelRidge(EVIDENCE, "cosine")(TILES) == pytest.approx(model.predict(TILES), abs=1e-4)


@pytest.mark.parametrize("metric", ["cosine", "l2", "l1"])
@pytest.mark.parametrize("rule", ["average", "rocchio"])
def test_the_classic_rules_rank_by_distance_from_their_formula(rule, metric):
    mean = np.vstack(EVIDENCE[:2]).mean(0)
    probe = mean if rule == "average" else 2 * mean - EVIDENCE.wrong.mean(0)
    name = {"cosine": "cosine", "l2": "euclidean", "l1": "cityblock"}[metric]
    order = np.argsort(-FEEDBACK[rule].scorer(EVIDENCE, metric)(TILES))
    assert order.tolist() == cdist([probe], TILES, name)[0].argsort().tolist()


REFERENCE = Reference.of("optical", directions(300, 7), standardise=False)
MARKS = Marks(EVIDENCE.relevant, EVIDENCE.wrong)


def test_no_feedback_ignores_the_marks():
    ignoring = build_scorer(EVIDENCE.query, REFERENCE, Method(feedback="none"), MARKS)
    unmarked = build_scorer(EVIDENCE.query, REFERENCE, Method())
    np.testing.assert_array_equal(ignoring(TILES), unmarked(TILES))


@given(st.lists(st.integers(0, 199), min_size=1), st.sampled_from([None, MARKS]))
def test_a_score_owes_nothing_to_what_else_is_scored(rows, marks):
    scorer = build_scorer(EVIDENCE.query, REFERENCE, Method(), marks)
    np.testing.assert_allclose(scorer(TILES[rows]), scorer(TILES)[rows], atol=1e-5)


@pytest.mark.parametrize("typical", [0, 1, 5, 300])
def test_the_examples_twin_scores_one_however_little_is_indexed(typical):
    reference = Reference.of("optical", REFERENCE.vectors[:typical], standardise=False)
    scorer = build_scorer(EVIDENCE.query, reference, Method())
    assert scorer(EVIDENCE.query) == pytest.approx([1], abs=1e-4)
    assert scorer(TILES).max() < 0.95


def test_neighbours_lead_along_a_kind_of_ground_that_a_cosine_cuts_across():
    random, turns = np.random.default_rng(0), np.linspace(0, 2, 60)
    arc = np.c_[np.cos(turns), np.sin(turns), np.zeros((60, 14))] + 0.03 * random.normal(
        size=(60, 16)
    )
    vectors = np.vstack([unit(arc), directions(900)]).astype(np.float32)
    reference, right = Reference.of("optical", vectors, False), np.arange(960) < 60
    expanded, plain = (
        average_precision_score(
            right, build_scorer(vectors[:1], reference, Method(feedback=name))(vectors)
        )
        for name in ("learned", "average")
    )
    assert expanded > plain + 0.05


@pytest.mark.parametrize("channels", [16, WIDE + 6])
def test_the_discriminant_is_the_direction_of_ridge_regression(channels):
    rows = unit(np.random.default_rng(0).normal(size=(50, channels)))
    model = Ridge(50 * (0.3 / channels + 2 / 50), fit_intercept=False).fit(rows, np.eye(50)[0])
    found = Background(rows).discriminant(rows[0])
    np.testing.assert_allclose(found, model.coef_ / (model.coef_ @ rows[0]), atol=1e-6)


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
