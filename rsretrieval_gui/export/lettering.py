"""Drawing text in any script that the system has a font for."""

from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple, cast

from PIL import ImageDraw, ImageFont
from PIL.ImageFont import FreeTypeFont

# Windows, macOS and Linux in turn; then their fonts for Chinese, Japanese and Korean.
REGULAR = (
    *("segoeui.ttf", "Helvetica.ttc", "NotoSans-Regular.ttf", "DejaVuSans.ttf"),
    *("msyh.ttc", "malgun.ttf", "Arial Unicode.ttf", "Hiragino Sans GB.ttc"),
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "DroidSansFallbackFull.ttf"),
)
BOLD = ("segoeuib.ttf", "Arial Bold.ttf", "NotoSans-Bold.ttf", "DejaVuSans-Bold.ttf")
UNASSIGNED = "\U0010ffff"
LONGEST = 400
"""More characters than any line has room for."""


class Lettering(NamedTuple):
    size: int
    colour: str
    bold: bool = False

    def width(self, text: str) -> float:
        return sum(font.getlength(run) for font, run in self._runs(text))

    def write(
        self, draw: ImageDraw.ImageDraw, x: float, baseline: float, text: str, room: float = 1e9
    ) -> None:
        """One line, which loses its middle if it is wider than `room`: names differ at the ends."""
        whole = text = " ".join(text.split())
        kept = min(len(whole), LONGEST) // 2
        while kept > 1 and (width := self.width(text)) > room:
            kept = max(1, min(kept - 1, int(len(text) / 2 * room / width)))
            text = f"{whole[:kept]}…{whole[-kept:]}"
        for font, run in self._runs(text):
            draw.text((x, baseline), run, self.colour, font, anchor="ls")
            x += font.getlength(run)

    def _runs(self, text: str) -> list[tuple[FreeTypeFont, str]]:
        runs = groupby(text, lambda letter: _font_for(letter, self.size, self.bold))
        return [(font, "".join(letters)) for font, letters in runs]


@lru_cache(maxsize=4096)
def _font_for(letter: str, size: int, bold: bool) -> FreeTypeFont:
    """Pillow does not fall back by itself. A font that lacks a letter draws its blank for it."""
    for name in BOLD * bold + REGULAR:
        font = _installed(name, size)
        if font and bytes(font.getmask(letter)) != bytes(font.getmask(UNASSIGNED)):
            return font
    return cast(FreeTypeFont, ImageFont.load_default(size))


@cache
def _installed(name: str, size: int) -> FreeTypeFont | None:
    with suppress(OSError):
        return ImageFont.truetype(name, size)
    return None
