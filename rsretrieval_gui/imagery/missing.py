"""The record of how a scene marks pixels without data, and the test of pixels against it."""

import functools
import zlib
from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.sensors import Flag

Values = NDArray[Any]
"""(band, row, col), in the source's own type."""


class Collar(Struct, frozen=True, omit_defaults=True):
    """Fill whose value also occurs in the imagery, so that it is missing only within a zone."""

    value: float
    shape: tuple[int, int]
    """The rows and columns of `zone`."""
    zone: bytes
    """A coarse map of the whole scene, as deflated bits that are set where the collar may be."""
    tolerance: float = 0.0
    """How far from `value` lossy compression has moved the pixels of the collar's fringe."""

    @classmethod
    def over(cls, zone: Bools, value: float, tolerance: float) -> Self:
        rows, cols = zone.shape
        return cls(value, (rows, cols), zlib.compress(np.packbits(zone).tobytes()), tolerance)

    def covers(self, values: Values, box: Box, scene: Box) -> Bools:
        """Which of `values`, read from `box` at any scale, belong to the collar."""
        rows = nearest_cells(box.row, box.height, values.shape[1], self.shape[0] / scene.height)
        cols = nearest_cells(box.col, box.width, values.shape[2], self.shape[1] / scene.width)
        near = _unpacked(self)[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1]
        if not near.any():
            return np.zeros(values.shape[1:], bool)
        zone = near.take(cols - cols[0], axis=1).take(rows - rows[0], axis=0)
        if self.tolerance:
            return zone & (distance_from(self.value, values) <= self.tolerance)
        return zone & _equal(values, self.value).all(0)


class Missing(Struct, frozen=True, omit_defaults=True):
    """How a source marks pixels without data. NaN and infinity always do."""

    fill: float | None = None
    mask: Literal["alpha", "stored"] | None = None
    """The last band, or a mask that is stored with the dataset."""
    collar: Collar | None = None
    flags: tuple[Flag, ...] = ()
    """What the provider's mask marks: in the scene's mask file, or else among its own bands."""


def valid_pixels(values: Values, missing: Missing, box: Box, scene: Box) -> Bools:
    """Which of `values`, read from `box` of a scene, are data as far as their numbers tell."""
    valid = np.ones(values.shape[1:], bool)
    if values.dtype.kind in "fc":
        valid &= np.isfinite(values).all(0)
    if (fill := missing.fill) is not None:
        filled = _equal(values, fill)
        # 0 and 255 are also real values of a single band: a shadow, or a white roof.
        valid &= ~(filled.all(0) if fill == 0 or values.dtype == np.uint8 else filled.any(0))
    if missing.collar:
        valid &= ~missing.collar.covers(values, box, scene)
    return valid


def flagged(codes: Values, flag: Flag) -> Bools:
    """Which of a mask's codes mark their pixel. Exports often store them as floats."""
    if codes.dtype.kind == "f":
        codes = np.nan_to_num(codes, posinf=0, neginf=0).clip(0, 0xFFFF)
    if flag.bits:
        codes = codes.astype(np.uint16) & flag.bits
    return np.isin(codes, flag.values) if flag.values else codes != 0


def distance_from(value: float, values: Values) -> Floats:
    """How far the mean of the bands lies from `value`."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.abs(values.mean(0, dtype=np.float32) - np.float32(value))


def _equal(values: Values, value: float) -> Bools:
    # A whole number compares in the band's own type, which is several times faster.
    return values == (int(value) if values.dtype.kind in "iu" and value % 1 == 0 else value)


def nearest_cells(start: int, length: int, count: int, scale: float) -> NDArray[np.intp]:
    """Another grid's row or column under each of `count` pixels over `length` from `start`."""
    return ((start + (np.arange(count) + 0.5) * length / count) * scale).astype(np.intp)


@functools.lru_cache(maxsize=64)
def _unpacked(collar: Collar) -> Bools:
    try:
        bits = np.unpackbits(np.frombuffer(zlib.decompress(collar.zone), np.uint8))
        return bits[: collar.shape[0] * collar.shape[1]].reshape(collar.shape).view(bool)
    except (zlib.error, ValueError) as error:
        raise RetrievalError("The scene's saved collar is damaged. Add the scene again.") from error
