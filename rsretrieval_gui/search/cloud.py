"""Finding cloud among a feature map's cells."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rsretrieval_gui.core.arrays import Bools, Bytes

CLOUD_CELLS = 4
"""White ground is taken for cloud from this width on. A roof is seldom so large."""
WHITE_SHARE = 180
"""Of 255."""


def cloud_mask(white: Bytes) -> Bools:
    """Wide white areas, with a margin for their thin edges, from each cell's share of white."""
    if np.count_nonzero(white > WHITE_SHARE) < CLOUD_CELLS:
        return np.zeros(white.shape, bool)
    cores = _around(white, CLOUD_CELLS).mean((2, 3)) > WHITE_SHARE
    return np.asarray(_around(cores, 2 * CLOUD_CELLS).any((2, 3))) if cores.any() else cores


def _around(plane: np.ndarray, side: int) -> np.ndarray:
    """(rows, cols, side, side): each cell's surroundings. SciPy takes longer to load than this."""
    return sliding_window_view(np.pad(plane, (side // 2, (side - 1) // 2), "edge"), (side, side))
