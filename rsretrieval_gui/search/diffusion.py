"""Diffusion over the graph of nearest neighbours."""

import numpy as np
from numba import njit

from rsretrieval_gui.core.arrays import Floats, Ints, unit

NEIGHBOURS = 15
ROUNDS = 12
RESTART = 0.05
"""The share of its own vector that a tile takes back in each round."""
ONE_WAY = 0.1
"""The weight of a link that only one of its ends counts among its nearest."""
STAY = 0.3
"""The weight of a tile's link to itself, which keeps one with no real look-alike where it is."""


def diffuse(vectors: Floats) -> Floats:
    """Pull (n, channels) unit vectors towards their neighbours.

    Afterwards, two tiles are close when a chain of close tiles joins them.
    """
    vectors = np.ascontiguousarray(vectors, np.float32)
    count = min(NEIGHBOURS, len(vectors) // 8)
    if not count:
        return vectors
    starts, ends, weights = _links(vectors @ vectors.T, count)
    return unit(_spread(vectors, starts, ends, weights))


@njit(nogil=True, cache=True)
def _links(cosines: Floats, count: int) -> tuple[Ints, Ints, Floats]:
    """The graph in compressed rows: where each tile's links start, their far ends and weights."""
    size = len(cosines)
    votes = np.zeros((size, size), np.uint8)
    nearest, best = np.empty(count, np.int64), np.empty(count, np.float32)
    for tile in range(size):
        best[:] = -np.inf
        for other in range(size):
            cosine = cosines[tile, other]
            if cosine > best[-1] and other != tile:
                place = count - 1
                while place and best[place - 1] < cosine:
                    best[place], nearest[place] = best[place - 1], nearest[place - 1]
                    place -= 1
                best[place], nearest[place] = cosine, other
        for other in nearest[best > 0]:
            votes[tile, other] += 1
            votes[other, tile] += 1
    starts = np.zeros(size + 1, np.int64)
    ends, weights = np.empty(2 * size * count, np.int64), np.empty(2 * size * count, np.float32)
    link = 0
    for tile in range(size):
        for other in range(size):
            if votes[tile, other]:
                ends[link] = other
                weights[link] = cosines[tile, other] ** 3 * (votes[tile, other] - 1 + ONE_WAY)
                link += 1
        starts[tile + 1] = link
    return starts, ends, weights


@njit(nogil=True, cache=True, fastmath=True)
def _spread(vectors: Floats, starts: Ints, ends: Ints, weights: Floats) -> Floats:
    size, channels = vectors.shape
    now, new = vectors.copy(), np.empty_like(vectors)
    for _ in range(ROUNDS):
        for tile in range(size):
            share = (1 - RESTART) / (STAY + weights[starts[tile] : starts[tile + 1]].sum())
            total, own, restart = new[tile], np.float32(share * STAY), np.float32(RESTART)
            for channel in range(channels):
                total[channel] = own * now[tile, channel] + restart * vectors[tile, channel]
            for link in range(starts[tile], starts[tile + 1]):
                other, weight = now[ends[link]], np.float32(share * weights[link])
                for channel in range(channels):
                    total[channel] += weight * other[channel]
        now, new = new, now
    return now
