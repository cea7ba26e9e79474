"""The Hamming scan against FAISS `IndexBinaryFlat`, on the same threads and random codes."""

from collections.abc import Iterator
from functools import partial

import faiss
import numpy as np

from benchmarks.timing import Row, race
from rsretrieval_gui.codes.hamming import THREADS, nearest

MILLION = 1_000_000


def measure() -> Iterator[Row]:
    faiss.omp_set_num_threads(THREADS)
    for bits in (64, 256):
        yield from compare(MILLION, bits, [(1, 100), (32, 100), (1, 4000), (32, 4000)])
    yield from compare(100 * MILLION, 64, [(1, 100), (8, 100)])


def compare(count: int, bits: int, searches: list[tuple[int, int]]) -> Iterator[Row]:
    """A row for each search, given as (queries, k), of `count` codes."""
    chance = np.random.default_rng(0)
    codes = chance.integers(2**64, size=(count, bits // 64), dtype=np.uint64)
    index = faiss.IndexBinaryFlat(bits)
    index.add(codes.view(np.uint8))
    for batch, k in searches:
        queries = chance.integers(2**64, size=(batch, bits // 64), dtype=np.uint64)
        ours = partial(nearest, codes, queries, k)
        peer = partial(index.search, queries.view(np.uint8), k)
        np.testing.assert_array_equal(ours(), peer())
        asked = "1 query" if batch == 1 else f"{batch} queries"
        work = f"Hamming top {k:,} of {count // MILLION} million {bits}-bit codes, {asked}"
        yield race(work, "FAISS IndexBinaryFlat", ours, peer)
