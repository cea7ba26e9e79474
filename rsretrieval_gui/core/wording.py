"""Phrases that messages share."""

from collections.abc import Iterable

MOST_LISTED = 8


def listed(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    every = list(dict.fromkeys(names))
    more = len(every) - MOST_LISTED
    return ", ".join(every[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
