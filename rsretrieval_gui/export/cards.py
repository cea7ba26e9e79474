"""A search as a reader sees it, in the mosaic and in the report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.export.colours import HIT_COLOUR

SIDE = 256
"""Of a card's picture, in pixels."""


class Card(NamedTuple):
    pixels: Pixels
    label: str
    """A hit's rank, or what else the tile is."""
    scene: str
    place: str
    score: str = ""
    mark: Mark | None = None
    note: str = ""


class CardDeck(NamedTuple):
    title: str
    summary: Sequence[str]
    examples: Sequence[Card]
    hits: Sequence[Card]
    heatmaps: bool
    """Whether the hits' pictures are tinted, and so need a legend."""
    tally: str = ""
    """How many there are, where the hits are single things and their scores are chances."""


def spotlit(pixels: Pixels, box: Box, patch: Patch) -> Pixels:
    """A picture of `box`, darkened outside `patch`."""
    rows, cols = pixels.valid.shape
    light = Image.new("F", (cols, rows), 0.35)
    outline = np.subtract(patch.outline, box[:2]) * (cols / box.width, rows / box.height)
    ImageDraw.Draw(light).polygon(outline.ravel().tolist(), 1)
    return pixels._replace(rgb=(pixels.rgb * np.asarray(light)).astype(np.uint8))


def boxed(pixels: Pixels, around: Box, box: Box) -> Pixels:
    """A picture of `around`, with a thin line just outside `box` and a shadow outside that."""
    rows, cols = pixels.valid.shape
    ends = np.subtract(box.corners[::2], around[:2]) * (cols / around.width, rows / around.height)
    lines = Image.new("RGBA", (cols, rows))
    for margin, width, colour in ((3, 1, "#0000006e"), (2, 2, HIT_COLOUR)):
        corners = np.rint(ends).ravel() + np.array((-margin, -margin, margin - 1, margin - 1))
        ImageDraw.Draw(lines).rectangle(corners.tolist(), outline=colour, width=width)
    layer = np.asarray(lines).transpose(2, 0, 1)
    blend = pixels.rgb + (layer[:3].astype(float) - pixels.rgb) * (layer[3] / 255)
    return Pixels(np.rint(blend).astype(np.uint8), pixels.valid | (layer[3] == 255))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
