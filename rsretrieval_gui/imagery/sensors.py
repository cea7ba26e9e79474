"""The table of sensors in `sensors.toml`, and looking a file up in it."""

import re
from collections.abc import Iterable
from importlib.resources import files
from typing import Literal

import msgspec
from msgspec import Struct


class Flag(Struct, frozen=True, omit_defaults=True):
    """The pixels that one band of a provider's mask marks as cloud or as holding no data."""

    band: int = 1
    bits: int = 0
    """The bits that matter. 0 stands for all of them."""
    values: tuple[int, ...] = ()
    """What those bits are on a marked pixel. With no values, any bit that is set marks it."""


class Reflectance(Struct, frozen=True, forbid_unknown_fields=True):
    """How a product's whole numbers become reflectance: `gain * stored + offset`."""

    gain: float
    offset: float = 0
    hazy: bool = False
    """Whether it is measured at the top of the atmosphere."""
    when: str = ".*"
    """The pattern of the products to which this applies."""


class SensorSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """A family of products that are named and laid out alike. Wavelengths are in nanometres."""

    name: str
    kind: Literal["optical", "sar"]
    pattern: str
    """Recognises the sensor in a file's name or metadata."""
    alias: str = ""
    """Words too vague to prove the kind, which still tell whose band numbers are meant."""
    headers: tuple[str, ...] = ()
    """Expressions for the name of the file that GDAL opens for a product that fills a folder."""
    bands: dict[str, int] = {}
    """The wavelength of each numbered band."""
    apart: tuple[str, ...] = ()
    """Bands whose files are scenes of their own, such as a finer panchromatic one."""
    stacks: tuple[tuple[int, ...], ...] = ()
    """The wavelengths in a file of unnamed bands, for each number of bands that is delivered."""
    unless: str = ""
    """The pattern of the products that are pictures, to which `stacks` does not apply."""
    spectrum: tuple[tuple[int, int], ...] = ()
    """Of a spectrometer: pairs of band and wavelength, between which to interpolate."""
    wavelengths_in: str = ""
    """The netCDF variable that lists the wavelengths."""
    reflectance: tuple[Reflectance, ...] = ()
    masks: dict[str, tuple[Flag, ...]] = {}
    """By the words that name a mask's file or band, best first. No other sensor may use them for
    anything else, since they are applied wherever they are found."""
    extras: tuple[str, ...] = ()
    """Words that name a delivery's layers that are not imagery, such as a map of angles."""
    pictures: tuple[str, ...] = ()
    """Words that name the colour pictures that come with its imagery."""


class AnySensor(Struct, frozen=True, forbid_unknown_fields=True):
    """Conventions that are not one sensor's."""

    extras: tuple[str, ...]
    """Words that name a layer or a picture that comes with imagery, whoever made it."""
    incidental: str
    """An expression for the words that may differ between the files of one scene."""
    terrain: str
    """The pattern of the names of terrain models."""
    volumes: str
    """An expression for the name of a file that only lists the products in its folder."""
    sidecars: str
    """A verbose expression for the end of the path of a file that holds no scene's pixels."""
    dates: tuple[str, ...]
    """Expressions with the groups `year`, and either `month` and `day` or `yday`."""


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    common_bands: dict[str, int]
    any_sensor: AnySensor
    sensors: tuple[SensorSpec, ...]


TABLE = msgspec.toml.decode(files(__package__).joinpath("sensors.toml").read_bytes(), type=Table)
MASKS = {name: flags for sensor in TABLE.sensors for name, flags in sensor.masks.items()}


def words(*texts: object) -> str:
    """Names and metadata as lower-case words, which is what the table's patterns match."""
    return " ".join(re.findall(r"[^\W_]+", " ".join(map(str, texts)).lower()))


def mentions(pattern: str, clues: str) -> bool:
    """Whether `pattern` matches whole words of `clues`. An empty pattern matches nothing."""
    return bool(pattern and re.search(rf"\b(?:{pattern})\b", clues))


def sensors_named(clues: str) -> list[SensorSpec]:
    """The sensors that `clues` name or hint at, those that they name first."""
    named = [sensor for sensor in TABLE.sensors if mentions(sensor.pattern, clues)]
    return named + [sensor for sensor in TABLE.sensors if mentions(sensor.alias, clues)]


def extras_of(sensors: Iterable[SensorSpec]) -> set[str]:
    """The words that name a layer or a picture that comes with these sensors' imagery."""
    return set(TABLE.any_sensor.extras).union(*(s.extras + s.pictures for s in sensors))


def named_kind(clues: str) -> Literal["optical", "sar"] | None:
    """The kind of the sensors that `clues` name, unless they name none, or both kinds."""
    kinds = {sensor.kind for sensor in TABLE.sensors if mentions(sensor.pattern, clues)}
    return kinds.pop() if len(kinds) == 1 else None


def named_reflectance(clues: str) -> Reflectance | None:
    """The calibration of the product that `clues` name, if the table has it."""
    entries = (entry for sensor in sensors_named(clues) for entry in sensor.reflectance)
    return next((entry for entry in entries if mentions(entry.when, clues)), None)
