"""How many there are: the confirmed ones, and what the chances of the rest add up to."""

import math
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats

NEGLIGIBLE = 0.1
"""Smaller chances are left out. There are thousands of them, and too little is known of each."""
MOST_DOUBT, LEAST_DOUBT = 2.2, 0.6
"""How far the log-odds of all hits may be off together: before any marks, and after many."""
ENOUGH_MARKS, ENOUGH_WRONG = 30, 10
"""With fewer marks, or fewer wrong ones, a search has not seen where its good hits end."""


class Count(NamedTuple):
    confirmed: int
    """The examples drawn on searched scenes, and the hits marked relevant."""
    likely: int
    """How many of the unmarked hits are expected to be right."""
    low: int
    high: int
    """The range of `likely`."""
    marked: bool
    """Whether there are marks. Without any, `likely` is little more than a guess."""
    settled: bool
    """Whether further marking is unlikely to find more."""

    def __str__(self) -> str:
        known = f"{self.confirmed:,} confirmed"
        if self.settled:
            return f"{known}. Further marking is unlikely to find more."
        if not self.high:
            return f"{known}, and no other is likely."
        if not self.marked:
            return f"{known}, perhaps {self.low:,} to {self.high:,} more. Mark hits to get a count."
        return f"{known}, about {self.likely:,} more likely ({self.low:,} to {self.high:,})."


def estimate_count(chances: Floats, confirmed: int, relevant: int, wrong: int) -> Count:
    """From the (n,) chances of the unmarked hits, and how many marks of each kind there are."""

    def expected(shift: float) -> float:
        raised = chances * math.exp(shift)
        shifted = raised / (raised + 1 - chances)
        return float(shifted[shifted >= NEGLIGIBLE].sum())

    marks = relevant + wrong
    # It takes marks of both kinds to show where the right hits end.
    doubt = max(LEAST_DOUBT, MOST_DOUBT / math.sqrt(1 + min(relevant, wrong) / 3 + marks / 100))
    likely = expected(0)
    low, high = (
        likely + sign * math.hypot(expected(sign * doubt) - likely, math.sqrt(likely))
        for sign in (-1, 1)
    )
    taught = marks >= ENOUGH_MARKS and wrong >= ENOUGH_WRONG
    settled = taught and likely < max(1, confirmed / 50) and np.all(chances < 0.5)
    return Count(
        confirmed, round(likely), max(0, math.floor(low)), math.ceil(high), marks > 0, bool(settled)
    )
