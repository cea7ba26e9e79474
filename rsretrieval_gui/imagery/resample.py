"""Resizing pictures whose missing pixels must not darken their neighbours."""

import numpy as np
from PIL import Image
from PIL.Image import Resampling

from rsretrieval_gui.core.arrays import Bytes, Pixels
from rsretrieval_gui.imagery.raster import Shape

Filters = tuple[Resampling, Resampling]
"""Along the rows, and along the columns."""

NEAREST = Resampling.NEAREST, Resampling.NEAREST
BICUBIC = Resampling.BICUBIC, Resampling.BICUBIC
AVERAGE = Resampling.BOX, Resampling.BOX


def filters_for(source: Shape, target: Shape) -> Filters:
    """Average down and interpolate up."""

    def along(before: int, after: int) -> Resampling:
        if before < after:
            return Resampling.BICUBIC
        # The box filter takes whole pixels only, which jitters at small fractional ratios.
        return Resampling.HAMMING if before % after and before < 4 * after else Resampling.BOX

    return along(source[0], target[0]), along(source[1], target[1])


def blank(shape: Shape) -> Pixels:
    return Pixels(np.zeros((3, *shape), np.uint8), np.zeros(shape, bool))


def paste(target: Pixels, piece: Pixels, row: int, col: int) -> None:
    """Put `piece` with its top left at (row, col), dropping what falls outside `target`."""
    (height, width), (rows, cols) = target.valid.shape, piece.valid.shape
    top, left = max(row, 0), max(col, 0)
    bottom, right = max(top, min(row + rows, height)), max(left, min(col + cols, width))
    for whole, part in zip(target, piece, strict=True):
        inside = part[..., top - row : bottom - row, left - col : right - col]
        whole[..., top:bottom, left:right] = inside


def resize(
    pixels: Pixels, shape: Shape, filters: Filters, span: tuple[float, float] | None = None
) -> Pixels:
    """Resize a picture, or only its rows from `span[0]` to `span[1]`."""
    (height, width), (rows, cols) = pixels.valid.shape, shape
    top, bottom = span or (0, height)
    if (height, width) == shape and not span:
        return pixels

    def plane(values: Bytes) -> Bytes:
        image = Image.fromarray(values).resize((cols, height), filters[1])
        return np.asarray(image.resize((cols, rows), filters[0], (0, top, cols, bottom)))

    rgb = np.stack([plane(band) for band in pixels.rgb])
    if pixels.valid.all():
        return Pixels(rgb, np.ones(shape, bool))
    cover = plane(pixels.valid * np.uint8(255))
    valid = cover >= 128
    edge = valid & (cover < 255)
    rgb[:, edge] = np.minimum(rgb[:, edge] * (255 / cover[edge]) + 0.5, 255)
    return Pixels(rgb * valid, valid)
