"""Scores as colours."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image

from rsretrieval_gui.core.arrays import Bytes, Floats, Pixels
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.surface import Surface

HIT_COLOUR = "#35d0ff"
CLEAR_BELOW, SOLID_FROM = 0.35, 0.8
"""Between these two values, a heatmap goes from transparent to its full strength."""


def colour_map(values: Floats) -> Bytes:
    """Values from 0 to 1 as (..., 4) RGBA in viridis. NaN is transparent."""
    levels = np.where(np.isnan(values), 256, np.rint(values.clip(0, 1) * 255))
    return _viridis().take(levels.astype(np.intp), axis=0)


def heat_colours(values: Floats) -> Bytes:
    """As `colour_map`, to lay over a picture: the weak end is transparent too."""
    colours = colour_map(values)
    strength = (np.nan_to_num(values) - CLEAR_BELOW) / (SOLID_FROM - CLEAR_BELOW)
    colours[..., 3] = np.rint(255 * strength.clip(0, 1))
    return colours


def overlay(pixels: Pixels, box: Box, surface: Surface, opacity: float) -> Pixels:
    """`pixels`, a picture of `box` at any size, lit where `surface`, from 0 to 1, is high."""
    known = np.isfinite(surface.values)
    # Enlarging the weights too keeps cells with no data from darkening their neighbours.
    heat, weight = (
        _enlarged(plane, surface.box, box, pixels.valid.shape)
        for plane in (np.where(known, surface.values, 0), known.astype(np.float32))
    )
    colours = heat_colours(heat / np.where(weight > 0.5, weight, np.nan)).transpose(2, 0, 1)
    share = np.float32(opacity / 255) * colours[3] * pixels.valid
    blend = pixels.rgb * (1 - share) + colours[:3] * share
    return Pixels(np.rint(blend).astype(np.uint8), pixels.valid)


def _enlarged(plane: Floats, span: Box, box: Box, shape: tuple[int, ...]) -> Floats:
    """The part in `box` of a plane that covers `span`. It is 0 outside `span`."""
    down, across = np.divide(plane.shape, (span.height, span.width))
    left, top = (box.col - span.col) * across, (box.row - span.row) * down
    extent = left, top, left + box.width * across, top + box.height * down
    image = Image.fromarray(plane.astype(np.float32))
    return np.asarray(
        image.transform(
            (shape[1], shape[0]), Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR
        )
    )


@cache
def _viridis() -> Bytes:
    """256 colours, then a clear one. Importing pyqtgraph for them would load Qt."""
    table = distribution("pyqtgraph").locate_file("pyqtgraph/colors/maps/viridis.csv")
    rgb = np.loadtxt(str(table), delimiter=",", comments=";", encoding="utf-8")
    return np.rint(np.r_[np.c_[rgb, np.ones(256)], np.zeros((1, 4))] * 255).astype(np.uint8)
