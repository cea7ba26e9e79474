"""Positions as people read and type them."""

import re

from rsretrieval_gui.core.errors import RetrievalError

_NUMBER = r"\d+(?:\.\d+)?"
_MINUTES = rf"({_NUMBER})\s*['\u2032]\s*(?:({_NUMBER})\s*[\"\u2033])?"
_ANGLE = rf"([-+]?{_NUMBER})\s*(?:°\s*(?:{_MINUTES})?)?\s*([NSEW]?)"


def format_position(lonlat: tuple[float, float]) -> str:
    lon, lat = lonlat
    return f"{abs(lat):.5f} {'NS'[lat < 0]} {abs(lon):.5f} {'EW'[lon < 0]}"


def parse_position(text: str) -> tuple[float, float]:
    """(lon, lat) from degrees, with or without minutes. With no letters, latitude leads."""
    cleaned = text.strip().upper().replace("\u2212", "-")
    if found := re.fullmatch(rf"{_ANGLE}[\s,;]+{_ANGLE}", cleaned):
        first, second = found.groups("0")[:4], found.groups("0")[4:]
        if first[3] in ("E", "W"):
            first, second = second, first
        lat, lon = _degrees(*first), _degrees(*second)
        if abs(lat) <= 90 and abs(lon) <= 180 and first[3] in "NS" and second[3] in "EW":
            return lon, lat
    raise RetrievalError(
        f"'{text}' is not a position. Write it as 33.94, -118.21 or 33.94 N 118.21 W."
    )


def _degrees(whole: str, minutes: str, seconds: str, side: str) -> float:
    size = abs(float(whole)) + float(minutes) / 60 + float(seconds) / 3600
    return -size if whole.startswith("-") or side in ("S", "W") else size
