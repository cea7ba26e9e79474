"""The eight ways to lay a picture down. Ground has no up, so each is as good an example."""

import numpy as np

from rsretrieval_gui.core.arrays import Bytes, Ints

VIEWS = 8
"""Four quarter turns, each also flipped. View `v` of picture `p` is sample `p * VIEWS + v`."""


def views(rgb: Bytes, samples: Ints) -> Bytes:
    """The (n, 3, side, side) pictures that `samples` number."""
    return np.stack(
        [
            np.rot90(rgb[picture, :, ::-1] if view >= 4 else rgb[picture], view, (1, 2))
            for picture, view in zip(*np.divmod(samples, VIEWS), strict=True)
        ]
    )
