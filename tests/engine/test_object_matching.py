"""The judging behind the objects protocol."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

from rsretrieval_gui.api import Box, RetrievalError, Tile
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.learning.evaluation import object_matching as matching
from rsretrieval_gui.engine.learning.evaluation.object_peaks import peak_inside
from rsretrieval_gui.engine.learning.evaluation.objects import choose_examples

boxes = st.builds(Box, *[st.integers(0, 40)] * 2, *[st.integers(1, 40)] * 2)


def tile(col, row=0, side=20, scene="a"):
    return Tile(scene, Box(col, row, side, side))


@given(st.integers(0, 2**32))
def test_judging_agrees_with_a_painted_map_and_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    painted, things = np.full((2, 120, 120), -1), []
    for number, slot in enumerate(rng.permutation(32)[:20]):
        scene, row, col = map(int, np.unravel_index(slot, (2, 4, 4)))
        box = Box(30 * col, 30 * row, *rng.integers(8, 30, 2).tolist())
        painted[scene, box.row : box.bottom, box.col : box.right] = number
        things.append((Tile(str(scene), box),))
    exempt, wanted = set(range(4)), 16
    places = rng.integers(0, painted.shape, (rng.integers(1, 80), 3))
    hits = [tile(col - 4, row - 4, 9, str(scene)) for scene, row, col in places.tolist()]

    under = painted[tuple(places.T)]
    under = under[~np.isin(under, list(exempt))]
    expected = np.isin(np.arange(len(under)), np.unique(under, return_index=True)[1]) & (under >= 0)
    right = matching.rightness(matching.judge(hits, things, exempt))
    np.testing.assert_array_equal(right, expected)

    # Objects that were never found come last, among so many wrong hits that they add nothing.
    missed = wanted - expected.sum()
    truth = [*expected, *[True] * missed, False]
    scores = [*range(len(expected), 0, -1), *[0] * (missed + 1)]
    reference = average_precision_score(truth, scores, sample_weight=[1] * len(truth[1:]) + [1e12])
    assert matching.average_precision(right, wanted) == pytest.approx(reference, abs=1e-9)
    assert matching.f1(right, wanted) == pytest.approx(f1_score(truth, np.array(scores) > 0))


@given(boxes, boxes)
def test_overlap_agrees_with_shapely(first, second):
    a, b = (shapely.Polygon(box.corners) for box in (first, second))
    assert matching.overlap(first, second) == pytest.approx((a & b).area / (a | b).area)


def test_where_objects_overlap_a_hit_claims_the_one_that_it_fits():
    things = [(tile(0),), (tile(6),)]
    verdicts = matching.judge([tile(5), tile(5), tile(5)], things, ())
    assert [verdict.found for verdict in verdicts] == [tile(6).box, tile(0).box, None]
    assert matching.judge([tile(0), tile(6)], things, {0}) == [(1, tile(6).box)]


def test_an_object_in_two_scenes_is_claimed_once():
    thing = tile(0, scene="a"), tile(0, scene="b")
    assert matching.rightness(matching.judge(thing[::-1], [thing], ())).tolist() == [True, False]


def test_precision_is_nothing_at_a_recall_that_is_never_reached():
    curve = matching.precision_at_recalls(np.array([True, False, True]), 4)
    np.testing.assert_allclose(curve, np.repeat([1, 2 / 3, 0, 0], 5))


def test_examples_are_seeded_and_from_the_middle_half_of_those_that_count():
    things = [(tile(0, side=side),) for side in range(4, 36)]
    chosen = choose_examples({"tank": things}, "objects.csv")["tank"]
    assert len(set(chosen)) == 4 and all(21 <= things[n][0].box.width <= 30 for n in chosen)
    assert choose_examples({"ship": things[-2:], "tank": things}, "objects.csv")["tank"] == chosen
    with pytest.raises(RetrievalError, match="only one 'tank' of 16 px"):
        choose_examples({"tank": things[:13]}, "objects.csv")


def test_a_peak_is_judged_beside_chance_and_ties_share_it():
    values = np.zeros((4, 4))
    surface, box = Surface("a", Box(100, 100, 40, 40), values), Box(110, 110, 20, 20)
    assert peak_inside(surface, box) == (0.25, 0.25)
    values[1, 2] = 1
    assert peak_inside(surface, box) == (1, 0.25)
    values[0] = np.nan, np.nan, np.nan, 1
    assert peak_inside(surface, box) == (0.5, 4 / 13)
