"""Reading a folder of chips as one contact sheet."""

import math
from contextlib import closing, suppress
from itertools import product
from pathlib import Path

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.bands import colour_bands, stated_roles
from rsretrieval_gui.imagery.masks import declared_missing, is_paletted
from rsretrieval_gui.imagery.pictures import SUFFIXES, read_picture
from rsretrieval_gui.imagery.raster import Raster, Shape
from rsretrieval_gui.imagery.resample import BICUBIC, blank, filters_for, paste, resize
from rsretrieval_gui.imagery.scaling import Scaling, render
from rsretrieval_gui.imagery.scene import Chips, Scene

SKETCH_CHIPS = 600
SKETCH_PIXELS = 16_000_000


class UndecodableChipError(RetrievalError):
    """A chip's bytes can be read, but are no usable picture. Trying again would not help."""


def read_chip(scene: Scene, index: int, shape: Shape) -> Pixels:
    """One chip, resized."""
    path = scene.chip_path(index)
    with suppress(RetrievalError):
        return _decode(scene, path, shape)
    # GDAL reports a failing disk as it does a damaged file, and the disk may be back by now.
    try:
        Path(path).read_bytes()
    except OSError as error:
        raise RetrievalError(f"Could not read {path}: {error.strerror}.") from error
    try:
        return _decode(scene, path, shape)
    except RetrievalError as error:
        raise UndecodableChipError(str(error)) from error


def _decode(scene: Scene, path: str, shape: Shape) -> Pixels:
    """The folder's bands apply to the chips that are like its typical one."""
    as_stored = scene.rgb_bands == ((1, 2, 3) if scene.bands >= 3 else (1, 1, 1))
    plain = path.lower().endswith(SUFFIXES) and (as_stored or scene.dtype != "uint8")
    if plain and (pixels := read_picture(path, shape)):
        return pixels
    with closing(Raster([path])) as raster:
        missing = declared_missing(raster)
        bands, scaling = scene.rgb_bands, scene.scaling
        if (len(raster.bands), raster.dtype) != (scene.bands, scene.dtype):
            bands = colour_bands(stated_roles(raster, missing, ""))
        if is_paletted(raster):
            scaling = Scaling("palette")
        elif raster.dtype == "uint8":
            scaling = Scaling()
        elif scaling.curve == "none":
            raise RetrievalError(f"Could not read {path}: it is {raster.dtype} among 8-bit chips.")
        return resize(render(raster, bands, scaling, missing, raster.box), shape, BICUBIC)


def sketch_stride(chips: Chips, box: Box) -> int:
    """How many slots each way one chip has to stand in for, for `box` to be drawn quickly."""
    count = box.width * box.height / chips.size**2
    return math.ceil(math.sqrt(count / min(SKETCH_CHIPS, SKETCH_PIXELS / chips.size**2)))


def read_sheet(scene: Scene, chips: Chips, box: Box, shape: Shape, stride: int = 1) -> Pixels:
    """A box of the sheet at `shape`. Empty slots and undecodable chips are missing pixels."""
    size = box.height, box.width
    if shape[0] > 4 * box.height or shape[1] > 4 * box.width:  # Or whole chips would be blown up.
        return resize(read_sheet(scene, chips, box, size), shape, filters_for(size, shape))
    pixels, side = blank(shape), chips.size * stride
    if not (inside := box.intersection(scene.box)):
        return pixels
    down, across = shape[0] / box.height, shape[1] / box.width
    rows = range(inside.row // side * side, inside.bottom, side)
    for row, col in product(rows, range(inside.col // side * side, inside.right, side)):
        top, bottom = (math.floor((r - box.row) * down + 0.5) for r in (row, row + side))
        left, right = (math.floor((c - box.col) * across + 0.5) for c in (col, col + side))
        index = chips.at(col, row)
        if index is not None and bottom > top and right > left:
            with suppress(UndecodableChipError):
                paste(pixels, read_chip(scene, index, (bottom - top, right - left)), top, left)
    return pixels
