"""Measures of a ranking, given as whether each of its items is relevant, best first."""

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats

RECALLS = np.linspace(0.05, 1, 20)
CUTS = np.array([1, 5, 10, 20, 50, 100])


def _precisions(relevant: Bools) -> Floats:
    """The precision at each relevant item."""
    ranks = np.flatnonzero(relevant) + 1
    return np.arange(1, len(ranks) + 1) / ranks


def average_precision(relevant: Bools) -> float:
    """Over the whole ranking, which must hold a relevant item."""
    return float(_precisions(relevant).mean())


def precision_at_cuts(relevant: Bools) -> Floats:
    """The share of relevant items among the first k, for each k of `CUTS`."""
    cuts = np.minimum(CUTS, len(relevant))
    return np.cumsum(relevant)[cuts - 1] / cuts


def precision_at_recalls(relevant: Bools) -> Floats:
    """The precision on first reaching each recall of `RECALLS`."""
    precisions = _precisions(relevant)
    return precisions[np.ceil(RECALLS * len(precisions) - 1e-9).astype(int) - 1]
