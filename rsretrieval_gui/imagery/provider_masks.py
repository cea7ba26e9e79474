"""Finding the rule by which a provider's mask marks cloud and missing data."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.band_metadata import band_labels
from rsretrieval_gui.imagery.band_names import find_mask
from rsretrieval_gui.imagery.raster import Raster
from rsretrieval_gui.imagery.sensors import MASKS, Flag

SAMPLE_SIDE = 256
MAX_CODES = 256
"""A mask with more different values has been interpolated or averaged, and means nothing."""


def provider_flags(raster: Raster) -> tuple[Flag, ...]:
    """The flags of the raster's mask file, or else of the best mask among its own bands."""
    height, width = raster.first.shape
    rows, cols = min(height, SAMPLE_SIDE), min(width, SAMPLE_SIDE)
    middle = Box((width - cols) // 2, (height - rows) // 2, cols, rows)
    return tuple(
        flag
        for flag in _named_flags(raster)
        if len(np.unique(raster.mask_codes(flag.band, middle, (rows, cols)))) <= MAX_CODES
    )


def _named_flags(raster: Raster) -> list[Flag]:
    if raster.mask and (found := find_mask(Path(raster.mask_path).stem)):
        return [flag for flag in MASKS[found.band] if flag.band <= raster.mask.count]
    labels = band_labels(raster) if len(raster.bands) > 1 else []
    names = [found.band if (found := find_mask(label)) else "" for label in labels]
    for name, flags in MASKS.items():
        if name in names and len(flags) == 1:
            return [replace(flags[0], band=names.index(name) + 1)]
    return []
