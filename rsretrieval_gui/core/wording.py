"""Phrases that messages share."""

from collections.abc import Iterable

MOST_LISTED = 8


def listed(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    every = list(dict.fromkeys(names))
    more = len(every) - MOST_LISTED
    return ", ".join(every[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def score_text(score: float, is_chance: bool, digits: int = 3) -> str:
    """A chance as a percentage, and any other score with so many decimals."""
    if is_chance:  # Only what is certain reads 100%.
        return f"{score if score >= 1 else min(score, 0.99):.0%}"
    return f"{score:z.{digits}f}"
