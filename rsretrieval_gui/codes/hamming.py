"""Exact search of binary codes by Hamming distance.

The kernels release the GIL and run on a thread pool of our own, because numba's `parallel=True`
clashes with torch's OpenMP. The environment variable NUMBA_NUM_THREADS sets the pool's size.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError

Codes = NDArray[np.uint64]
"""(n, words) binary codes, 64 bits to a word."""

THREADS: int = numba.config.NUMBA_NUM_THREADS

_POOL = ThreadPoolExecutor(THREADS, "hamming")
_WORDS_PER_THREAD = 400_000  # Any fewer are compared sooner than a thread wakes.
_WORDS_PER_CHUNK = 4096  # 32 kB, which stay in the first-level cache for all the queries.
_GROUP = 64  # Codes that are tested at once, one for each bit of a mask.
_NUMBER_BITS = 48  # A key is a distance above a code's number, so keys sort as results do.
_NO_KEY = np.iinfo(np.int64).max


def pack(values: Floats) -> Codes:
    """(n, words) codes of (n, bits) values: a bit is set where its value is positive."""
    count, bits = values.shape
    packed = np.zeros((count, -(-bits // 64) * 8), np.uint8)
    packed[:, : -(-bits // 8)] = np.packbits(values > 0, axis=1, bitorder="little")
    return packed.view(np.uint64)


def distances(codes: Codes, queries: Codes) -> Ints:
    """(q, n) distances from each query to every code."""
    table = np.empty((len(queries), len(codes)), np.int32)
    _tabulate(*_operands(codes, queries), table)
    return table


def nearest(codes: Codes, queries: Codes, k: int) -> tuple[Ints, Ints]:
    """The distances and the numbers of each query's nearest codes, both (q, min(k, n)).

    The nearest comes first, and among equals the lowest number, however many threads there are.
    """
    if k < 0:
        raise RetrievalError(f"The number of nearest codes can't be negative, as {k} is.")
    operands = _operands(codes, queries)
    k = min(k, len(codes))
    threads = max(1, min(THREADS, codes.size * len(queries) // _WORDS_PER_THREAD))
    own, *others = pairwise(len(codes) * part // threads for part in range(threads + 1))
    pending = [_POOL.submit(_candidates, *operands, *span, k) for span in others]
    keys = np.hstack([_candidates(*operands, *own, k), *(job.result() for job in pending)])
    keys.sort()
    return keys[:, :k] >> _NUMBER_BITS, keys[:, :k] & ((1 << _NUMBER_BITS) - 1)


def _operands(codes: Codes, queries: Codes) -> tuple[Codes, Codes, tuple[int, ...]]:
    """What the kernels take: flat words, and a tuple as long as a code.

    A tuple's length is part of its type, so numba compiles for each width and can vectorise across
    codes. The words are always read-only, so that memory maps need no second compilation.
    """
    if codes.shape[1] != queries.shape[1]:
        raise RetrievalError(
            f"Codes of {codes.shape[1]} words can't be compared with queries of {queries.shape[1]}."
        )
    words, query_words = np.ravel(codes), np.ravel(queries)
    words.flags.writeable = query_words.flags.writeable = False
    return words, query_words, (0,) * codes.shape[1]


@intrinsic
def _count_ones(_: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _, builder, __, args: builder.ctpop(*args)


@numba.njit(inline="always")
def _distance(codes: Codes, number: int, queries: Codes, query: int, width: tuple[int, ...]) -> int:
    total = 0
    for word in range(len(width)):
        # Unsigned indices spare the test for negative ones, which would prevent vectorising.
        here, there = np.uint64(number * len(width) + word), np.uint64(query * len(width) + word)
        total += _count_ones(codes[here] ^ queries[there])
    return total


@numba.njit(nogil=True, cache=True)
def _tabulate(codes: Codes, queries: Codes, width: tuple[int, ...], table: Ints) -> None:
    for query in range(table.shape[0]):
        for number in range(table.shape[1]):
            table[query, number] = _distance(codes, number, queries, query, width)


@numba.njit(nogil=True, cache=True)
def _candidates(
    codes: Codes, queries: Codes, width: tuple[int, ...], start: int, stop: int, k: int
) -> Ints:
    """(q, 2k) unordered keys, among them those of the k nearest codes from `start` to `stop`.

    Each query has a bound: the distance within which it already holds k codes. Only a nearer code
    can enter, and few do, so nearly all the work is the vectorised test against the bound.
    """
    count, bits = len(queries) // len(width), 64 * len(width)
    keys = np.empty((count, 2 * k), np.int64)
    tallies = np.zeros((count, bits + 2), np.int64)
    bounds = np.full(count, bits + 1 if k else 0)
    nearer = np.zeros(count, np.int64)
    held = np.zeros(count, np.int64)
    chunk = max(1, _WORDS_PER_CHUNK // len(width) // _GROUP) * _GROUP
    for first in range(start, stop, chunk):
        for query in range(count):
            bound = bounds[query]
            for group in range(first, min(first + chunk, stop), _GROUP):
                mask = 0
                if group + _GROUP <= stop:
                    for place in range(_GROUP):
                        if _distance(codes, group + place, queries, query, width) < bound:
                            mask |= 1 << place
                else:
                    mask = (1 << (stop - group)) - 1
                while mask:
                    number = group + _count_ones(~mask & (mask - 1))
                    mask &= mask - 1
                    distance = _distance(codes, number, queries, query, width)
                    if distance >= bound:
                        continue
                    if held[query] == 2 * k:
                        held[query] = _prune(keys[query], bound, k - nearer[query])
                    keys[query, held[query]] = distance << _NUMBER_BITS | number
                    held[query] += 1
                    tallies[query, distance] += 1
                    nearer[query] += 1
                    while nearer[query] >= k:
                        bound -= 1
                        nearer[query] -= tallies[query, bound]
            bounds[query] = bound
    for query in range(count):
        for place in range(held[query], 2 * k):
            keys[query, place] = _NO_KEY
    return keys


@numba.njit(nogil=True, cache=True)
def _prune(keys: Ints, bound: int, ties: int) -> int:
    """Keep, at the front, the keys nearer than `bound` and the first `ties` at it. Count them."""
    kept = 0
    for key in keys:
        distance = key >> _NUMBER_BITS
        ties -= distance == bound
        keys[kept] = key
        kept += (distance < bound) | ((distance == bound) & (ties >= 0))
    return kept
