"""The query and its hits on one picture, or on the pages of a PDF."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.export.cards import SIDE, Card, CardDeck
from rsretrieval_gui.export.colours import heat_colours
from rsretrieval_gui.export.lettering import Lettering
from rsretrieval_gui.imagery.pictures import as_image

MARGIN, GAP, HEADER, CAPTION, EXAMPLE, BADGE = 56, 16, 226, 78, 176, 36
EXAMPLES_SHOWN = 3
PAGE_COLUMNS = PAGE_ROWS = 5
A4_INCHES = 210 / 25.4, 297 / 25.4

INK, MUTED, FAINT, ACCENT = "#1b2430", "#566170", "#e6e9ee", "#1f6feb"
MARK_COLOURS = {"relevant": "#0a8754", "wrong": "#d1342f"}
TITLE, BODY = Lettering(30, INK, bold=True), Lettering(17, MUTED)
RANK, SCORE, SMALL = Lettering(18, INK, bold=True), Lettering(17, INK), Lettering(14, MUTED)
TAG = Lettering(14, "white", bold=True)


def write_mosaic(path: Path, deck: CardDeck) -> Steps[None]:
    """A PDF, or a picture in the format that the extension names."""
    hits = deck.hits
    with writing(path) as draft:
        if path.suffix.lower() != ".pdf":
            columns = _columns(len(hits))
            height = _top(math.ceil(len(hits) / columns)) + MARGIN - GAP
            sheet = Image.new("RGB", (_width(columns), height), "white")
            yield from _draw(sheet, deck, hits, columns)
            sheet.save(draft, quality=92, subsampling=0, compress_level=3)
            return
        width, step = _width(PAGE_COLUMNS), PAGE_COLUMNS * PAGE_ROWS
        dpi, pages = width / A4_INCHES[0], max(1, math.ceil(len(hits) / step))
        for number in range(pages):
            page = Image.new("RGB", (width, round(dpi * A4_INCHES[1])), "white")
            list(_draw(page, deck, hits[number * step :][:step], PAGE_COLUMNS))
            folio = f"Page {number + 1} of {pages}"
            SMALL.write(ImageDraw.Draw(page), MARGIN, page.height - MARGIN + GAP, folio)
            page.save(draft, append=number > 0, resolution=dpi, quality=92, subsampling=0)
            yield Progress("Writing the mosaic", number + 1, pages)


def _columns(count: int) -> int:
    """A multiple of five, so that a rank is easy to find, that makes the sheet about square."""
    return 5 * max(1, round(math.sqrt(count * 1.5) / 5))


def _width(columns: int) -> int:
    return 2 * MARGIN + columns * (SIDE + GAP) - GAP


def _top(row: int) -> int:
    return MARGIN + HEADER + row * (SIDE + CAPTION)


def _draw(sheet: Image.Image, deck: CardDeck, cards: Sequence[Card], columns: int) -> Steps[None]:
    _draw_header(sheet, deck)
    for number, card in enumerate(cards):
        row, column = divmod(number, columns)
        _draw_card(sheet, MARGIN + column * (SIDE + GAP), _top(row), card)
        yield Progress("Writing the mosaic", number, len(cards))


def _draw_header(sheet: Image.Image, deck: CardDeck) -> None:
    draw, x, bottom = ImageDraw.Draw(sheet), MARGIN, MARGIN + EXAMPLE
    for card in deck.examples[:EXAMPLES_SHOWN]:
        _paste(sheet, x, MARGIN, card, EXAMPLE)
        draw.rectangle((x, MARGIN, x + EXAMPLE - 1, bottom - 1), outline=ACCENT, width=3)
        draw.rectangle((x, MARGIN, x + TAG.width(card.label) + 16, MARGIN + 24), ACCENT)
        TAG.write(draw, x + 8, MARGIN + 17, card.label)
        x += EXAMPLE + GAP
    x += GAP
    right = sheet.width - MARGIN
    TITLE.write(draw, x, MARGIN + 28, deck.title, right - x)
    lines = [(RANK, deck.tally)] * bool(deck.tally) + [(BODY, line) for line in deck.summary]
    for number, (lettering, line) in enumerate(lines):
        lettering.write(draw, x, MARGIN + 60 + 25 * number, line, right - x)
    _draw_legend(sheet, x, bottom, deck)
    draw.line((MARGIN, bottom + 24, right, bottom + 24), FAINT, 2)


def _draw_legend(sheet: Image.Image, x: int, bottom: int, deck: CardDeck) -> None:
    draw, side = ImageDraw.Draw(sheet), 22

    def label(x: int, text: str, space: int) -> int:
        SMALL.write(draw, x, bottom - 6, text)
        return x + round(SMALL.width(text)) + space

    for mark in dict.fromkeys(card.mark for card in deck.hits if card.mark):
        sheet.paste(badge := _badge(mark, side), (x, bottom - side), badge)
        x = label(x + side + 8, mark.capitalize(), 24)
    if deck.heatmaps:
        x = label(x, "In each hit: less like the query", 10)
        ramp = Image.fromarray(heat_colours(np.tile(np.linspace(0, 1, 160), (14, 1))))
        sheet.paste(ramp, (x, bottom - 18), ramp)
        label(x + ramp.width + 10, "more", 0)


def _draw_card(sheet: Image.Image, x: int, y: int, card: Card) -> None:
    draw, bottom = ImageDraw.Draw(sheet), y + SIDE
    _paste(sheet, x, y, card, SIDE)
    if card.mark:
        draw.rectangle((x, y, x + SIDE - 1, bottom - 1), outline=MARK_COLOURS[card.mark], width=4)
        sheet.paste(badge := _badge(card.mark, BADGE), (x + SIDE - BADGE - 10, y + 10), badge)
    RANK.write(draw, x, bottom + 22, card.label)
    if card.score:
        SCORE.write(draw, x + SIDE - SCORE.width(card.score), bottom + 22, card.score)
    SMALL.write(draw, x, bottom + 42, card.place, SIDE)
    SMALL.write(draw, x, bottom + 60, card.scene, SIDE)


def _paste(sheet: Image.Image, x: int, y: int, card: Card, side: int) -> None:
    tile = ImageOps.pad(as_image(card.pixels), (side, side))
    sheet.paste(FAINT, (x, y, x + side, y + side))
    sheet.paste(tile, (x, y), tile)


@cache
def _badge(mark: Mark, side: int) -> Image.Image:
    """A tick in a circle, or a cross in a square. Drawn large, since Pillow does not antialias."""
    badge = Image.new("RGBA", (200, 200))
    draw = ImageDraw.Draw(badge)
    if mark == "relevant":
        draw.ellipse((0, 0, 199, 199), MARK_COLOURS[mark], "white", 12)
        draw.line((52, 104, 86, 138, 148, 68), "white", 22, joint="curve")
    else:
        draw.rounded_rectangle((4, 4, 195, 195), 24, MARK_COLOURS[mark], "white", 12)
        draw.line((60, 60, 140, 140), "white", 22)
        draw.line((60, 140, 140, 60), "white", 22)
    return badge.resize((side, side), Image.Resampling.LANCZOS)
