import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.hamming import distances, nearest, pack
from rsretrieval_gui.core.errors import RetrievalError


def random_codes(count, words, seed=0, below=2**64):
    return np.random.default_rng(seed).integers(below, size=(count, words), dtype=np.uint64)


def assert_as_by_sorting(codes, queries, k):
    table = np.bitwise_count(queries[:, None] ^ codes).sum(axis=2)
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    found, numbers = nearest(codes, queries, k)
    np.testing.assert_array_equal(numbers, order)
    np.testing.assert_array_equal(found, np.take_along_axis(table, order, axis=1))


@given(st.integers(1, 256), st.integers(0, 20))
def test_distance_counts_the_signs_that_differ(bits, count):
    values = np.random.default_rng(bits).integers(-1, 2, (count + 2, bits)).astype(np.float32)
    codes = pack(values)
    assert codes.shape == (count + 2, (bits + 63) // 64)
    expected = ((values[:2, None] > 0) != (values[2:] > 0)).sum(axis=2)
    np.testing.assert_array_equal(distances(codes[2:], codes[:2]), expected)


def test_padding_is_zero():
    assert pack(np.ones((1, 67))).tolist() == [[2**64 - 1, 7]]


@given(
    count=st.sampled_from([0, 1, 63, 64, 65, 1000, 9001]),
    words=st.sampled_from([1, 3, 4]),
    queries=st.integers(0, 3),
    k=st.sampled_from([0, 1, 2, 100, 4000]),
    below=st.sampled_from([1, 8, 2**64]),
)
def test_nearest_is_a_stable_sort(count, words, queries, k, below):
    assert_as_by_sorting(random_codes(count, words, 0, below), random_codes(queries, words, 1), k)


def test_codes_that_come_ever_nearer():
    codes = np.repeat(pack(np.tri(256)[::-1]), 7, axis=0)
    assert_as_by_sorting(codes, np.zeros((1, 4), np.uint64), 10)


@pytest.mark.parametrize("k", [100, 400_000])
def test_threads_share_a_read_only_memory_map(tmp_path, monkeypatch, k):
    monkeypatch.setattr(hamming, "THREADS", 3)
    np.save(tmp_path / "codes.npy", random_codes(700_001, 1))
    codes = np.load(tmp_path / "codes.npy", mmap_mode="r")
    assert_as_by_sorting(codes, random_codes(2, 1, 1), k)


def test_strided_codes_are_searched_and_stay_writable():
    codes = random_codes(500, 4)
    assert_as_by_sorting(codes[::2, :3], codes[:2, :3], 5)
    assert_as_by_sorting(codes, codes, 5)
    assert codes.flags.writeable


def test_bad_searches_are_refused():
    with pytest.raises(RetrievalError, match="4 words"):
        nearest(random_codes(9, 4), random_codes(1, 1), 3)
    with pytest.raises(RetrievalError, match="negative"):
        nearest(random_codes(9, 1), random_codes(1, 1), -1)
