"""What a file's header says, which is enough to tell how files fit together."""

from contextlib import closing, suppress
from typing import Any, NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.gdal import Dataset, open_dataset, reading


class Header(NamedTuple):
    width: int
    height: int
    bands: int
    layout: tuple[object, ...]
    """Equal for files whose bands have the same types and names, and mark missing pixels alike."""
    grid: Any
    """The `Affine` from pixels to the map, or None."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        masks = tuple(map(tuple, dataset.mask_flag_enums))
        layout = dataset.dtypes, dataset.descriptions, str(dataset.nodata), masks, dataset.scales
        gridded = not (dataset.transform.is_identity or dataset.transform.is_degenerate)
        grid = dataset.transform if gridded else None
        return cls(dataset.width, dataset.height, dataset.count, layout, grid)

    def shows_same_ground(self, other: Self) -> bool:
        """To within a pixel of the coarser file. Files with no grid must be of one size."""
        if not (self.grid and other.grid):
            return (self.width, self.height) == (other.width, other.height)
        coarse, fine = sorted((self, other), key=lambda header: header.width)
        to_coarse = ~coarse.grid * fine.grid
        corners = to_coarse * (0, 0), to_coarse * (fine.width, fine.height)
        return bool(np.allclose(corners, [(0, 0), (coarse.width, coarse.height)], atol=1, rtol=0))


def read_header(path: str) -> Header | None:
    """None if the file does not open. Describing it will say why."""
    with (
        suppress(RetrievalError, UnicodeError),
        reading(path),
        closing(open_dataset(path)) as dataset,
    ):
        return Header.of(dataset)
    return None
