"""Finding the name of a band or of a mask in a file's name or in a band's description."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from rsretrieval_gui.imagery.sensors import MASKS, TABLE, extras_of, words
from rsretrieval_gui.imagery.sources import grouped

T = TypeVar("T")

POLARISATIONS = ("hh", "hv", "vh", "vv")
INITIALS = {"r": "red", "g": "green", "b": "blue", "n": "nir"}


def any_of(names: Iterable[str]) -> re.Pattern[str]:
    """Matches any of `names` as whole words, the longest first."""
    return re.compile(rf"\b(?:{'|'.join(sorted(names, key=len, reverse=True))})\b")


NUMBERED = re.compile(r"\b(?:sr |sur refl )?(?:b|band ?)0?(\d\d?[an]?)\b")
COMMON = any_of(TABLE.common_bands)
POLARISED = re.compile(rf"\b(?:[iq] (?:[ie]w\d )?)?({'|'.join(POLARISATIONS)})\b")
INITIAL = re.compile(rf"\b[{''.join(INITIALS)}]$")
MASK = any_of(MASKS)
EXTRAS = extras_of(TABLE.sensors)
EXTRA = any_of(EXTRAS)
LETTERS = re.compile("[a-z]+")
PART_WORDS = {
    LETTERS.findall(name)[0]
    for name in (*TABLE.common_bands, *POLARISATIONS, *MASKS, *EXTRAS, *INITIALS, "band")
}
INCIDENTAL = re.compile(TABLE.any_sensor.incidental)


class BandName(NamedTuple):
    """A text in lower-case words, split round the name of a band."""

    before: str
    band: str
    """Such as b4, b8a, red, vv or qa pixel."""
    after: str


def may_name_part(text: str) -> bool:
    """A quick test that most names fail, and that any of a band, a mask or an extra passes."""
    return not PART_WORDS.isdisjoint(LETTERS.findall(text.lower()))


def find_band(text: str) -> BandName | None:
    """The band that `text` names. Of several the last counts, since a place may be called Red.

    Failing that, the text may end in a colour's initial.
    """
    if not may_name_part(text):
        return None
    text = plain_words(text)
    found = [
        (match, prefix + match[pattern.groups])
        for pattern, prefix in ((NUMBERED, "b"), (COMMON, ""), (POLARISED, ""))
        for match in pattern.finditer(text)
    ]
    if found:
        return split_at(*max(found, key=lambda pair: pair[0].end()))
    initial = not EXTRA.search(text) and INITIAL.search(text)  # TCI_R is part of a browse picture.
    return split_at(initial, INITIALS[initial[0]]) if initial else None


def image_bands(labels: Mapping[T, str]) -> list[T]:
    """Of a product's labelled layers, those that are the bands of its image, in spectral order.

    They are named alike but for the band. What is derived from them has longer names, as
    Sigma0_VV_db and view_zenith_B2 have.
    """
    names = {layer: found for layer, label in labels.items() if (found := find_band(label))}

    def other_words(layer: T) -> tuple[str, str]:
        return names[layer].before, names[layer].after

    bands = min(
        grouped(names, other_words),
        key=lambda alike: (len(alike) < 2, len("".join(other_words(alike[0])))),
        default=[],
    )
    return sorted(bands, key=lambda layer: spectral_order(names[layer].band))


def find_mask(text: str) -> BandName | None:
    """The provider's mask that `text` names."""
    match = MASK.search(plain_words(text))
    return split_at(match, match[0]) if match else None


def find_companion(text: str) -> BandName | None:
    """What a file may be to a scene of a like name: its mask, or else an extra."""
    if not may_name_part(text):
        return None
    match = EXTRA.search(plain_words(text))
    return find_mask(text) or (split_at(match, match[0]) if match else None)


def plain_words(text: str) -> str:
    """The words of a name, less those that may differ between the files of one scene."""
    return INCIDENTAL.sub("", words(text))


def split_at(match: re.Match[str], band: str) -> BandName:
    return BandName(
        match.string[: match.start()].strip(), band, match.string[match.end() :].strip()
    )


def spectral_order(band: str) -> tuple[float, str]:
    """Sorts numbered bands by number, named ones by wavelength, and polarisations by name."""
    if number := re.fullmatch(r"b(\d+)\D?", band):
        return int(number[1]), band
    return TABLE.common_bands.get(band, math.inf), band
