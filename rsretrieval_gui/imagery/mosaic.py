"""Reading adjacent tiles as one raster."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Bools
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.georef import Georef
from rsretrieval_gui.imagery.missing import Missing, Values
from rsretrieval_gui.imagery.open_files import OpenFiles
from rsretrieval_gui.imagery.raster import Part, Raster, Shape, array_type

OPEN_TILES = 4


class Mosaic(Raster):
    """Tiles of one layout, each in its box. Its metadata is the first tile's.

    A VRT would do the same, but GDAL would open its files unchecked and with any driver.
    """

    def __init__(self, paths: Sequence[str], tiles: Sequence[Box], masks: Sequence[str]) -> None:
        super().__init__(paths[:1], masks=masks[:1])
        self.box = extent(tiles)
        self._files, self._tiles, self._masks = paths, tiles, masks
        self._edges = np.array([(tile.col, tile.row, tile.right, tile.bottom) for tile in tiles]).T
        self._open = OpenFiles[int, Raster](OPEN_TILES)

    @property
    def handles(self) -> int:
        return super().handles * (1 + len(self._open))

    @property
    def striped(self) -> bool:
        return False

    def close(self) -> None:
        super().close()
        self._open.close()

    def read(
        self, bands: Sequence[int], missing: Missing, box: Box, shape: Shape | None = None
    ) -> tuple[Values, Bools]:
        """Where tiles overlap, the first that has data counts. Gaps are missing."""
        shape = shape or (box.height, box.width)
        values, valid = (
            np.zeros((len(bands), *shape), array_type(self.dtype)),
            np.zeros(shape, bool),
        )
        in_tile = replace(missing, collar=None)  # A collar is drawn over the whole mosaic.
        left, top, right, bottom = self._edges
        met = (left < box.right) & (right > box.col) & (top < box.bottom) & (bottom > box.row)
        for index in np.flatnonzero(met).tolist():
            tile = self._tiles[index]
            shared = tile.intersection(box) or tile
            rows = _scaled(shared.row - box.row, shared.height, shape[0] / box.height)
            cols = _scaled(shared.col - box.col, shared.width, shape[1] / box.width)
            if (free := ~valid[rows, cols]).any():
                own = shared._replace(col=shared.col - tile.col, row=shared.row - tile.row)
                piece, has_data = self._tile(index).read(bands, in_tile, own, free.shape)
                np.copyto(values[:, rows, cols], piece, where=free)
                valid[rows, cols] |= has_data
        if missing.collar:
            valid &= ~missing.collar.covers(values, box, self.box)
        return values, valid

    def _tile(self, index: int) -> Raster:
        if index not in self._open:
            self._open[index] = Raster([self._files[index]], masks=self._masks[index : index + 1])
        if self._open[index].box != self._tiles[index]._replace(col=0, row=0):
            raise RetrievalError(f"{self._files[index]} has changed in size since it was opened.")
        return self._open[index]


def open_raster(
    paths: Sequence[str], part: Part, masks: Sequence[str], tiles: Sequence[Box]
) -> Raster:
    return Mosaic(paths, tiles, masks) if tiles else Raster(paths, part, masks)


def extent(tiles: Sequence[Box]) -> Box:
    return Box(0, 0, max(tile.right for tile in tiles), max(tile.bottom for tile in tiles))


def placed_in_mosaic(first: Georef, tiles: Sequence[Box]) -> Georef:
    """The georeferencing of a mosaic, from that of its first tile."""
    return first.cropped(extent(tiles)._replace(col=-tiles[0].col, row=-tiles[0].row))


def _scaled(start: int, length: int, scale: float) -> slice:
    return slice(round(start * scale), round((start + length) * scale))
