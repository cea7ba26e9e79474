"""Wording that the notes of a search share."""

from collections.abc import Iterable


def listed(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    every = list(dict.fromkeys(names))
    return ", ".join(every[:5]) + (f" and {len(every) - 5} more" if len(every) > 5 else "")
