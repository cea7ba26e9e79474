"""A search as a reader sees it, in the mosaic and in the report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.shapes import Box, Patch

SIDE = 256
"""Of a card's picture, in pixels."""


class Card(NamedTuple):
    pixels: Pixels
    label: str
    """A hit's rank, or what else the tile is."""
    scene: str
    place: str
    score: float | None = None
    mark: Mark | None = None
    note: str = ""


class CardDeck(NamedTuple):
    title: str
    summary: Sequence[str]
    examples: Sequence[Card]
    hits: Sequence[Card]
    heatmaps: bool
    """Whether the hits' pictures are tinted, and so need a legend."""


def spotlit(pixels: Pixels, box: Box, patch: Patch) -> Pixels:
    """A picture of `box`, darkened outside `patch`."""
    rows, cols = pixels.valid.shape
    light = Image.new("F", (cols, rows), 0.35)
    outline = np.subtract(patch.outline, box[:2]) * (cols / box.width, rows / box.height)
    ImageDraw.Draw(light).polygon(outline.ravel().tolist(), 1)
    return pixels._replace(rgb=(pixels.rgb * np.asarray(light)).astype(np.uint8))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
