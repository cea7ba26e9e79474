from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rsretrieval_gui.codes.buckets import NO_LABEL, majority_labels

short_codes = st.integers(0, 63)


def column(codes):
    return np.array(codes, np.uint64).reshape(-1, 1)


def vote(code, examples, radius):
    for reach in range(radius + 1):
        votes = Counter(label for other, label in examples if (code ^ other).bit_count() == reach)
        if votes:
            return max(sorted(votes), key=votes.get)
    return NO_LABEL


@given(
    st.lists(short_codes),
    st.lists(st.tuples(short_codes, st.sampled_from([0, 3, 7])), max_size=80),
    st.integers(0, 3),
)
def test_the_nearest_buckets_within_the_radius_vote(codes, examples, radius):
    labelled, labels = np.array(examples, int).reshape(-1, 2).T
    found = majority_labels(column(codes), column(labelled), labels, radius)
    assert found.tolist() == [vote(code, examples, radius) for code in codes]


def test_many_codes_of_several_words():
    chance = np.random.default_rng(0)
    labelled = chance.integers(2**64, size=(1000, 4), dtype=np.uint64)
    labels, picks = chance.integers(5, size=1000), chance.integers(1000, size=3000)
    np.testing.assert_array_equal(majority_labels(labelled[picks], labelled, labels), labels[picks])
