"""Choosing the tiles whose marks would teach a search the most."""

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints, unit


def most_telling(ranked: Floats, scores: Floats, known: Floats, count: int) -> Ints:
    """Rows of `ranked` (best first) that are in doubt, and unlike `known` tiles and each other.

    Doubt is greatest where the score is halfway between the best tile's and the median.
    """
    if not len(ranked):
        return np.empty(0, np.int64)
    centre = ranked.mean(0)
    ranked, known = unit(ranked - centre), unit(known - centre)
    half = max(float(scores[0] - np.median(scores)) / 2, 1e-9)
    doubt = np.exp(-(((scores - scores[0] + half) / half) ** 2) * 2)
    likeness = (ranked @ known.T).max(1).clip(0)
    chosen: list[int] = []
    for _ in range(min(count, len(ranked))):
        worth = doubt * (1 - likeness)
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        likeness = np.maximum(likeness, ranked @ ranked[chosen[-1]])
    return np.array(chosen)
