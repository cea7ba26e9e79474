"""Names for the array types that pass between packages."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bytes = NDArray[np.uint8]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]
"""What a method has learned, as it is saved in a safetensors file."""


class Pixels(NamedTuple):
    """A picture with its validity mask."""

    rgb: Bytes
    """(3, row, col). Grey imagery fills all three bands; missing pixels are 0."""
    valid: Bools
    """(row, col). False where the source has no data."""


def unit(vectors: Floats) -> Floats:
    """Scale each vector along the last axis to length 1. Zero vectors stay zero."""
    length = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(length, 1e-12)[..., None]
