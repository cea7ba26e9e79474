"""How much ground the picture of a hit shows, in the window and in exports."""

from rsretrieval_gui.core.shapes import Box

SMALL = 48
"""A box with no side as long as this, in source pixels, is hard to judge without its ground."""
GROUND = 1.8
"""How many times its own length of ground the picture of a thing shows."""


def is_small(box: Box) -> bool:
    return max(box.width, box.height) < SMALL


def surroundings(box: Box, times: float) -> Box:
    """A square round `box`, `times` as wide as that is long, and never small."""
    side = max(round(times * max(box.width, box.height)), SMALL)
    return Box(box.col - (side - box.width) // 2, box.row - (side - box.height) // 2, side, side)


def framed(box: Box, *, is_thing: bool, on_sheet: bool) -> Box:
    """A thing or a small tile comes with its ground. A chip's neighbours are no part of that."""
    return surroundings(box, GROUND) if not on_sheet and (is_thing or is_small(box)) else box
