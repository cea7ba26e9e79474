"""What each band measures, and which three make the best picture."""

import math
import re
from collections.abc import Sequence

import numpy as np

from rsretrieval_gui.imagery.band_metadata import band_labels, bands_per_date, declared_wavelength
from rsretrieval_gui.imagery.band_names import NUMBERED, POLARISATIONS, find_band
from rsretrieval_gui.imagery.gdal import read_variable, reading
from rsretrieval_gui.imagery.missing import Missing, Values
from rsretrieval_gui.imagery.raster import Raster
from rsretrieval_gui.imagery.scene import Bands
from rsretrieval_gui.imagery.sensors import TABLE, SensorSpec, mentions, sensors_named, words

COLOURS = ("red", "green", "blue")
TOLERANCE = {"red": 40, "green": 40, "blue": 40, "nir": 60}
"""How many nanometres a band may lie from the typical wavelength of the role that it plays."""

USUAL_BANDS: dict[int, Bands] = {
    4: (3, 2, 1),  # QuickBird, GeoEye, PlanetScope
    5: (3, 2, 1),  # RapidEye
    6: (3, 2, 1),  # Landsat 4 to 7
    8: (5, 3, 2),  # WorldView
    10: (3, 2, 1),  # Sentinel-2 at 10 and 20 m
    16: (5, 3, 2),  # WorldView-3 with short-wave infrared
}
COASTAL_FIRST = 4, 3, 2  # Landsat 8 and 9, and all of Sentinel-2
SPECTROMETER_BANDS = 30
SWIR_SPECTROMETER_BANDS = 160

Wavelengths = Sequence[float]
"""Of each band, in nanometres. NaN where it is not known."""


def stated_roles(raster: Raster, missing: Missing, clues: str) -> list[str]:
    """The colour or polarisation of each band where names or metadata tell it, or else "".

    An alpha band and the bands of later dates are left out.
    """
    count = bands_per_date(raster) - (missing.mask == "alpha")
    labels = band_labels(raster)[:count]
    names = [_band_name(label) for label in labels]
    if set(names) & set(POLARISATIONS):
        return [name if name in POLARISATIONS else "" for name in names]
    if count < 3:
        return [next((w for w in POLARISATIONS if count == 1 and w in clues.split()), "")] * count

    sensors = sensors_named(words(clues, *labels))
    with reading(raster.paths[0]):
        measured = [
            declared_wavelength(raster.datasets[layer], band, label)
            for (layer, band), label in zip(raster.bands, labels, strict=False)
        ]
        tagged = [colour.name for colour in raster.first.colorinterp]
    by_number = {} if _only_counted(labels, names, sensors) else _numbering(names, sensors)
    candidates = [
        _roles([TABLE.common_bands.get(name, math.nan) for name in names]),
        _roles(measured),
        _roles([by_number.get(name, math.nan) for name in names]),
    ]
    if not any(map(any, candidates)):
        candidates += [_roles(_delivered(raster, sensor, count, clues)) for sensor in sensors]
    # Writers tag the first three of any bands as RGB, so only other orders are evidence.
    if tuple(tagged[:3]) != COLOURS and len(tagged) >= count:
        candidates.append([tag if tag in COLOURS else "" for tag in tagged[:count]])
    usable = (roles for roles in candidates if _picture_bands(roles))
    return next(usable, [""] * count)


def likely_roles(stated: list[str], values: Values) -> list[str]:
    """The stated roles, or else the usual ones. `values` is a sample (band, n) of the bands."""
    count = len(stated)
    if any(stated) or count < 3:
        return stated
    if count >= SPECTROMETER_BANDS:
        longest = 2500 if count >= SWIR_SPECTROMETER_BANDS else 1000
        return _roles(np.linspace(400, longest, count).tolist())
    colours = dict(zip(usual_bands(count, values), COLOURS, strict=True))
    return [colours.get(band, "") for band in range(1, count + 1)]


def role_of(band: int, roles: list[str]) -> str:
    """The role of a band, counted from 1. Later dates have the same bands as the first."""
    return roles[(band - 1) % len(roles)]


def usual_bands(count: int, values: Values) -> Bands:
    """Red, green and blue among three or more bands of which nothing is known but a sample."""
    if count == 3 or (count == 4 and values.dtype == np.uint8):
        return 1, 2, 3
    if count == 4 and values.size and values.dtype.kind != "c":
        # Soil and plants differ far more in red than in blue, which gives away an RGB order.
        first, _, third = np.ptp(np.percentile(values[:3], [10, 90], axis=1), axis=0)
        if first > 1.4 * third:
            return 1, 2, 3
    return USUAL_BANDS.get(count, COASTAL_FIRST)


def colour_bands(roles: list[str]) -> Bands:
    return _picture_bands(roles) or ((1, 2, 3) if len(roles) >= 3 else (1, len(roles), 1))


def radar_roles(stated: list[str], values: Values) -> list[str]:
    """The stated polarisations. Of two unnamed ones, a first that is darker is the cross one."""
    unnamed_pair = stated == ["", ""] and values.size and values.dtype != np.uint8
    if unnamed_pair and values.dtype.kind != "c" and (values[0] < values[1]).mean() > 0.75:
        return ["vh", "vv"]
    return stated


def radar_bands(roles: list[str], iq: bool) -> Bands:
    """Like polarisations in red and blue and the cross one in green, so grey means agreement."""
    images = range(1, len(roles) + 1, 2 if iq else 1)
    like = [band for band in images if roles[band - 1] in ("hh", "vv")]
    cross = [band for band in images if roles[band - 1] in ("hv", "vh")]
    if like and cross:
        return like[0], cross[0], like[-1]
    images_shown = like or cross or images  # An angle of incidence may come with them.
    if len(images_shown) <= 2:
        return images_shown[0], images_shown[-1], images_shown[0]
    return images_shown[0], images_shown[1], images_shown[:4][-1]


def _picture_bands(roles: list[str]) -> Bands | None:
    """The bands of a natural picture, or else of a colour-infrared one."""
    for shown in (COLOURS, ("nir", "red", "green")):
        if set(shown) <= set(roles):
            red, green, blue = (roles.index(role) + 1 for role in shown)
            return red, green, blue
    return None


def _band_name(label: str) -> str:
    return found.band if (found := find_band(label)) else ""


def _roles(wavelengths: Wavelengths) -> list[str]:
    """Gives each role to the band nearest to it, if one is near enough."""
    roles = [""] * len(wavelengths)
    for role, tolerance in TOLERANCE.items():
        gaps = [abs(wavelength - TABLE.common_bands[role]) for wavelength in wavelengths]
        if near := [gap for gap in gaps if gap <= tolerance]:
            roles[gaps.index(min(near))] = role
    return roles


def _only_counted(labels: list[str], names: list[str], sensors: list[SensorSpec]) -> bool:
    """Whether the names only number the bands in the file, as Band_1, Band_2 and Band_3 do.

    A sensor's own are spelt B01, or, where a sensor is named, B1.
    """
    counted = names == [f"b{number}" for number in range(1, len(names) + 1)]
    if any(sensor.bands for sensor in sensors):
        return counted and bool(re.fullmatch(r"b1|band.?1", labels[0].replace("Band", "band")))
    return counted and "B01" not in labels[0]


def _numbering(names: list[str], sensors: list[SensorSpec]) -> dict[str, int]:
    """The wavelength of each numbered band, for the sensor that is named.

    With none named, it is the first sensor that has exactly these bands, or else the first for
    which they include red, green and blue.
    """
    for sensor in sensors:
        if sensor.bands:
            return sensor.bands
    numbered = {name for name in names if NUMBERED.fullmatch(name)}
    known = [sensor.bands for sensor in TABLE.sensors]
    exact = [bands for bands in known if bands.keys() == numbered]
    coloured = [
        bands
        for bands in known
        if set(COLOURS) <= set(_roles([bands.get(name, math.nan) for name in numbered]))
    ]
    return (exact + coloured + known)[0]


def _delivered(raster: Raster, sensor: SensorSpec, count: int, clues: str) -> Wavelengths:
    """The wavelengths of so many unnamed bands, as the sensor's provider delivers them."""
    if sensor.wavelengths_in and raster.first.driver == "netCDF":
        listed = read_variable(raster.paths[0], sensor.wavelengths_in)
        if len(listed) == count:
            return listed
    if sensor.spectrum and count >= SPECTROMETER_BANDS:
        return np.interp(range(1, count + 1), *np.transpose(sensor.spectrum)).tolist()
    stacks = () if mentions(sensor.unless, clues) else sensor.stacks
    return next((stack for stack in stacks if len(stack) == count), ())
