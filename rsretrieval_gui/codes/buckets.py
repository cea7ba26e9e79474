"""IDLH's classifier: a tile takes the commonest label in its hash bucket."""

import numpy as np

from rsretrieval_gui.codes.hamming import Codes, distances
from rsretrieval_gui.core.arrays import Ints

NO_LABEL = -1

_DISTANCES_AT_ONCE = 1_000_000


def majority_labels(codes: Codes, labelled_codes: Codes, labels: Ints, radius: int = 2) -> Ints:
    """(n,) the commonest of `labels` among the labelled codes equal to each of `codes`.

    A few examples leave nearly every bucket empty, so there the nearest occupied buckets vote, if
    they are within `radius` bits. Beyond it a tile gets `NO_LABEL`: most of a scene is of no drawn
    class. A tied vote goes to the lowest label.
    """
    found = np.full(len(codes), NO_LABEL)
    if not len(labels):
        return found
    buckets, bucket_numbers = np.unique(labelled_codes, axis=0, return_inverse=True)
    names, classes = np.unique(labels, return_inverse=True)
    votes = np.zeros((len(buckets), len(names)), np.float32)
    np.add.at(votes, (bucket_numbers.ravel(), classes), 1)

    rows = _DISTANCES_AT_ONCE // len(buckets) + 1
    for first in range(0, len(codes), rows):
        table = distances(codes[first : first + rows], buckets)
        least = table.min(axis=0)
        near = np.flatnonzero(least <= radius)
        found[first + near] = names[((table[:, near] == least[near]).T @ votes).argmax(axis=1)]
    return found
