"""The stored numbers of an open scene, and which of them are missing."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import pairwise, product

import numpy as np

from rsretrieval_gui.core.arrays import Bools
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.gdal import Dataset, open_dataset, reading
from rsretrieval_gui.imagery.missing import Missing, Values, flagged, nearest_cells, valid_pixels

Shape = tuple[int, int]
"""(rows, cols)."""
Part = int | tuple[int, ...] | None
"""Which subdataset of a container is the image, or which ones are its bands."""

PRODUCT_DRIVERS = "SENTINEL2", "SAFE", "RS2", "RCM", "TSX", "DIMAP", "TIL", "VRT"
SKETCH_BYTES = 96 << 20
"""About how much compressed imagery can be decoded in half a second."""


class Raster:
    """One dataset, or one for each band, and the provider's mask. For one thread at a time.

    The first dataset sets the grid. Any other of another size is stretched over it.
    """

    def __init__(self, paths: Sequence[str], part: Part = None, masks: Sequence[str] = ()) -> None:
        layers = list(product(paths, part if isinstance(part, tuple) else [part]))
        self.paths, self.mask_path = [path for path, _ in layers], masks[0] if masks else ""
        with reading(paths[0]), ExitStack() as stack:
            self.datasets = [stack.enter_context(closing(open_dataset(*each))) for each in layers]
            self.first: Dataset = self.datasets[0]
            for path, dataset in zip(self.paths, self.datasets, strict=True):
                if not dataset.count:
                    raise RetrievalError(f"Could not open {path}: it holds no single image.")
            self.mask: Dataset | None = None
            if masks:
                self.mask = stack.enter_context(closing(open_dataset(self.mask_path)))
            self._opened = stack.pop_all()
        self.bands: list[tuple[int, int]] = [
            (layer, band) for layer, dataset in enumerate(self.datasets) for band in dataset.indexes
        ]
        """For each band of the scene: its dataset, and its number in that dataset."""
        if isinstance(part, tuple):  # The planes of these arrays are dates. Each stays together.
            self.bands.sort(key=lambda place: place[1])
        self.box = Box(0, 0, self.first.width, self.first.height)
        self.dtype: str = self.first.dtypes[0]

    def close(self) -> None:
        self._opened.close()

    @property
    def handles(self) -> int:
        """About how many files it holds open. A product opens one for each band."""
        own = self.first.count if self.first.driver in PRODUCT_DRIVERS else len(self.datasets)
        return own + bool(self.mask)

    @property
    def overviews(self) -> list[int]:
        """The reductions that are stored. A JPEG lists some, but decodes everything for them."""
        with reading(self.paths[0]):
            return [] if self.first.driver == "JPEG" else self.first.overviews(1)

    @property
    def striped(self) -> bool:
        """Whether reading any pixel of a row costs as much as reading the row."""
        return self.first.block_shapes[0][1] >= self.box.width or self.first.driver == "TIL"

    @property
    def block_bytes(self) -> int:
        """How much has to be decoded for one block."""
        rows, cols = self.first.block_shapes[0]
        depth = len(self.bands) * (4 if "complex" in self.dtype else np.dtype(self.dtype).itemsize)
        # A mosaic reports small blocks, but each costs a whole block of the file behind it.
        return int(max(rows * cols, 512 * 512 if self.first.driver == "VRT" else 0) * depth)

    def read(
        self, bands: Sequence[int], missing: Missing, box: Box, shape: Shape | None = None
    ) -> tuple[Values, Bools]:
        """Bands (from 1) and validity in a box inside the raster, decimated to `shape`."""
        shape = shape or (box.height, box.width)

        def fetch(layer: int, indexes: list[int]) -> Values:
            return self._fetch(self.datasets[layer], self.paths[layer], indexes, box, shape)

        if max(bands) > len(self.bands):
            raise RetrievalError(f"{self.paths[0]} has no band {max(bands)}.")
        places = [self.bands[band - 1] for band in bands]
        if len(self.datasets) == 1 and len(set(self.first.dtypes)) == 1:
            values = fetch(0, list(bands))
        else:
            values = np.concatenate([fetch(layer, [band]) for layer, band in places])

        valid = valid_pixels(values, missing, box, self.box)
        if missing.mask == "alpha":
            valid &= fetch(0, [self.first.count])[0] > 0
        elif missing.mask == "stored":
            with reading(self.paths[0]):
                valid &= self.first.read_masks(1, window=_window(box), out_shape=shape) > 0
        for flag in missing.flags:
            valid &= ~flagged(self.mask_codes(flag.band, box, shape), flag)
        return values, valid

    def mask_codes(self, band: int, box: Box, shape: Shape) -> Values:
        """(row, col) of a band of the provider's mask file, or else of the scene itself."""
        if self.mask:
            return self._fetch(self.mask, self.mask_path, [band], box, shape)[0]
        return self.read([band], Missing(), box, shape)[0][0]

    def _fetch(
        self, dataset: Dataset, path: str, indexes: list[int], box: Box, shape: Shape
    ) -> Values:
        if max(indexes) > dataset.count:
            raise RetrievalError(f"{path} has no band {max(indexes)}.")
        if dataset.shape == self.first.shape:
            return _read_window(dataset, path, indexes, box, shape)
        rows = nearest_cells(box.row, box.height, shape[0], dataset.height / self.first.height)
        cols = nearest_cells(box.col, box.width, shape[1], dataset.width / self.first.width)
        cover = Box(*map(int, (cols[0], rows[0], np.ptp(cols) + 1, np.ptp(rows) + 1)))
        if cover.height > shape[0] or cover.width > shape[1]:
            return _read_window(dataset, path, indexes, cover, shape)
        values = _read_window(dataset, path, indexes, cover, (cover.height, cover.width))
        return values.take(rows - cover.row, axis=1).take(cols - cover.col, axis=2)

    def sketch(
        self, bands: Sequence[int], missing: Missing, box: Box, shape: Shape
    ) -> tuple[Values, Bools]:
        """Like `read`, in bounded time: where the box spans too many blocks, a spread of them
        stand in for their neighbours."""
        if not (grid := self.stand_ins(box, shape)):
            return self.read(bands, missing, box, shape)
        (rows, cols), (down, across), step = shape, grid, self._overview_for(box, shape)
        block_rows, block_cols = self.first.block_shapes[0]
        row_cells = _cells(box.row, box.height, rows, down, block_rows * step)
        col_cells = _cells(box.col, box.width, cols, across, block_cols * step)
        pieces = [
            self.read(bands, missing, Box(col, row, width, height), (tall, wide))
            for (row, height, tall), (col, width, wide) in product(row_cells, col_cells)
        ]
        lines = [pieces[start : start + across] for start in range(0, len(pieces), across)]
        values, valid = (np.block([[piece[i] for piece in line] for line in lines]) for i in (0, 1))
        return values, valid

    def stand_ins(self, box: Box, shape: Shape) -> Shape | None:
        """How many blocks down and across stand in for the rest in a sketch, if any have to."""
        block_rows, block_cols = self.first.block_shapes[0]
        step = self._overview_for(box, shape)
        down = min(shape[0], math.ceil(box.height / step / block_rows))
        across = min(shape[1], math.ceil(box.width / step / block_cols))
        excess = down * across * self.block_bytes / SKETCH_BYTES
        direct = self.first.driver == "GTiff" and not self.first.compression
        # A PNG or JPEG has to be decoded from its first row whichever rows are wanted.
        if excess <= 1 or direct or self.first.driver in ("PNG", "JPEG"):
            return None
        fewer = max(1, round(across / math.sqrt(excess)))
        return max(1, min(down, int(down * across / excess / fewer))), fewer

    def _overview_for(self, box: Box, shape: Shape) -> int:
        return max([1, *(f for f in self.overviews if f <= 1.01 * box.width / shape[1])])


def _read_window(dataset: Dataset, path: str, indexes: list[int], box: Box, shape: Shape) -> Values:
    values = np.zeros((len(indexes), *shape), array_type(dataset.dtypes[indexes[0] - 1]))
    # GDAL's direct reads of a TIFF fail without a message, which rasterio takes for
    # success. They then leave the last pixel as it was, and no pixel has two values.
    for marker in (101, 102):
        values[-1, -1, -1] = marker
        with reading(path):
            dataset.read(indexes, window=_window(box), out=values)
        if values[-1, -1, -1] != marker:
            return values
    raise RetrievalError(f"Could not read {path}: it is damaged or cut short.")


def _window(box: Box) -> tuple[tuple[int, int], tuple[int, int]]:
    return (box.row, box.bottom), (box.col, box.right)


def array_type(dtype: str) -> str:
    """numpy's type for one of rasterio's."""
    return dtype.replace("complex_int16", "complex64")


def first_part(part: Part) -> int | None:
    return part[0] if isinstance(part, tuple) else part


def _cells(start: int, length: int, out: int, count: int, block: int) -> list[tuple[int, int, int]]:
    """Cut a span into `count` cells, and give for each the start and length of the block in its
    middle, and the cell's share of `out` pixels."""
    cells = []
    for low, high in pairwise(out * i // count for i in range(count + 1)):
        edge = (start + (low + high) * length // (2 * out)) // block * block
        first, last = max(edge, start), min(edge + block, start + length)
        cells.append((first, last - first, high - low))
    return cells
