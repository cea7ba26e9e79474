"""What each band measures, and which three make the best picture."""

import re

import numpy as np

from rsretrieval_gui.imagery.gdal import reading
from rsretrieval_gui.imagery.raster import Missing, Raster, Values
from rsretrieval_gui.imagery.scene import Bands

COLOURS = ("red", "green", "blue")
POLARISATIONS = ("hh", "hv", "vh", "vv")
NANOMETRES = {"red": 655, "green": 555, "blue": 480}
MAXAR = re.compile(r"\b(qb02|wv0[1-4]|ge01|quickbird|worldview|geoeye|ikonos|[ms][123][abd]s)\b")

BLUE_FIRST = ("blue", "green", "red")
COASTAL_FIRST = ("", "blue", "green", "red")
USUAL_ORDER = {
    4: BLUE_FIRST,  # QuickBird, GeoEye, PlanetScope
    5: BLUE_FIRST,  # RapidEye
    6: BLUE_FIRST,  # Landsat 4 to 7
    7: COASTAL_FIRST,  # Landsat 8 and 9
    8: ("", "blue", "green", "", "red"),  # WorldView
    10: BLUE_FIRST,  # Sentinel-2 at 10 and 20 m
    16: ("", "blue", "green", "", "red"),  # WorldView-3 with short-wave infrared
}


def words(*texts: object) -> str:
    """Names and metadata as lower-case words, for patterns that match whole words."""
    return " ".join(re.findall(r"[a-z0-9]+", " ".join(map(str, texts)).lower()))


def stated_roles(raster: Raster, missing: Missing, clues: str) -> list[str]:
    """For each band but alpha: its colour or polarisation where names or metadata tell, or ""."""
    count = len(raster.bands) - (missing.mask == "alpha")
    with reading(raster.paths[0]):
        bands = [(raster.datasets[layer], band) for layer, band in raster.bands[:count]]
        labels = [(ds.descriptions[band - 1] or "", ds.tags(band)) for ds, band in bands]
        tagged = [ds.colorinterp[band - 1].name for ds, band in bands]
    if len(raster.paths) > 1:
        labels = [(" ".join(words(path).split()[-3:]), {}) for path in raster.paths]
        tagged = []

    roles = [_named_role(name, tags, clues) for name, tags in labels]
    if set(COLOURS) <= set(roles) or set(roles) & set(POLARISATIONS):
        return roles
    order: tuple[str, ...]
    if by_wavelength := _by_wavelength([tags for _, tags in labels]):
        order = by_wavelength
    elif count < 3:
        order = tuple(word for word in POLARISATIONS if count == 1 and word in clues.split())[:1]
    elif count > 3 and MAXAR.search(clues):
        order = USUAL_ORDER.get(count, BLUE_FIRST)
    # Writers tag the first three of any bands as RGB, so only other orders are evidence.
    elif set(COLOURS) <= set(tagged) and tuple(tagged[:3]) != COLOURS:
        order = tuple(tag if tag in COLOURS else "" for tag in tagged)
    else:
        order = ()
    return _padded(order, count)


def likely_roles(stated: list[str], values: Values) -> list[str]:
    """The stated roles, or else the usual ones. `values` is a sample (band, n) of the bands."""
    count = len(stated)
    if any(stated) or count < 3:
        return stated
    if count == 3 or (count == 4 and values.dtype == np.uint8):
        return _padded(COLOURS, count)
    if count == 4 and values.size and values.dtype.kind != "c":
        # Soil and plants differ far more in red than in blue, which gives away an RGB order.
        first, _, third = np.ptp(np.percentile(values[:3], [10, 90], axis=1), axis=0)
        if first > 1.4 * third:
            return _padded(COLOURS, count)
    return _padded(USUAL_ORDER.get(count, COASTAL_FIRST), count)


def colour_bands(roles: list[str]) -> Bands:
    if set(COLOURS) <= set(roles):
        red, green, blue = (roles.index(colour) + 1 for colour in COLOURS)
        return red, green, blue
    return (1, 2, 3) if len(roles) >= 3 else (1, len(roles), 1)


def radar_bands(roles: list[str], iq: bool) -> Bands:
    """Like polarisations in red and blue and the cross one in green, so grey means agreement."""
    images = range(1, len(roles) + 1, 2 if iq else 1)
    like = [band for band in images if roles[band - 1] in ("hh", "vv")]
    cross = [band for band in images if roles[band - 1] in ("hv", "vh")]
    if like and cross:
        return like[0], cross[0], like[-1]
    if len(images) <= 2:
        return images[0], images[-1], images[0]
    return images[0], images[1], images[:4][-1]


def _padded(roles: tuple[str, ...], count: int) -> list[str]:
    return [*roles, *[""] * count][:count]


def _named_role(name: str, tags: dict[str, str], clues: str) -> str:
    name = words(name, tags.get("POLARIZATION", ""), tags.get("POLARIMETRIC_INTERP", ""))
    if match := re.search(
        r"\b(red(?! ?edge)|green(?! i\b)|blue(?<!coastal blue)|[hv][hv])\b", name
    ):
        return match[1]
    if match := re.search(r"\bb0?([1-4])\b", name):
        if re.search(r"\bl[te]0?[457]", clues):
            return (*BLUE_FIRST, "")[int(match[1]) - 1]
        if re.search(r"\b(l[co]0?[89]|s2[a-d]?\b|sentinel|hls\b|t\d\d[a-z]{3}\b)", clues):
            return COASTAL_FIRST[int(match[1]) - 1]
    return ""


def _by_wavelength(tags: list[dict[str, str]]) -> tuple[str, ...]:
    try:
        lengths = [float({k.lower(): v for k, v in band.items()}["wavelength"]) for band in tags]
    except (KeyError, ValueError):
        return ()
    lengths = [length * 1000 if length < 100 else length for length in lengths]
    roles = [""] * len(lengths)
    for colour, wanted in NANOMETRES.items():
        gap, band = min((abs(length - wanted), i) for i, length in enumerate(lengths))
        if gap > 40:
            return ()
        roles[band] = colour
    return tuple(roles)
