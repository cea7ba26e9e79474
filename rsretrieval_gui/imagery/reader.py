"""Reading a scene's pixels as 8-bit RGB under its analysis scaling."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import sheet
from rsretrieval_gui.imagery.mosaic import open_raster
from rsretrieval_gui.imagery.raster import Raster, Shape
from rsretrieval_gui.imagery.raster_pool import RasterPool
from rsretrieval_gui.imagery.resample import NEAREST, Filters, blank, filters_for, paste, resize
from rsretrieval_gui.imagery.scaling import render
from rsretrieval_gui.imagery.scene import Scene

CHUNK_PIXELS = 1 << 21
"""Bounds the temporary memory of a read."""
OVERVIEW_REDUCTION = 16
"""From this reduction on, `read` may start from overviews, which are often lossy."""

_pool = RasterPool()


class Reader:
    """Reads one scene, from any number of threads. Files open on first use."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close every file. One that is being read closes when that read ends."""
        with self._lock:
            self._closed = True
            _pool.close(self)

    def read(self, box: Box, shape: Shape | None = None) -> Pixels:
        """A box in source pixels, resampled to (rows, cols). What lies past the edge is missing."""
        size = box.height, box.width
        shape = shape or size
        if min(*size, *shape) <= 0:
            raise RetrievalError(f"The box {box} on {self.scene.name} is empty.")
        if self.scene.chips:
            return sheet.read_sheet(self.scene, self.scene.chips, box, shape)
        with self.raster() as raster:
            if shape == size:
                return self._read_whole(raster, box)
            reduction = min(box.height / shape[0], box.width / shape[1])
            if reduction >= OVERVIEW_REDUCTION and box.intersection(raster.box) == box:
                stored = [f for f in raster.overviews if reduction / 8 <= f <= reduction / 2]
                if stored:
                    finer = box.height // max(stored), box.width // max(stored)
                    pixels = self._render(raster, box, finer)
                    return resize(pixels, shape, self._filters(finer, shape))
            return self._read_resampled(raster, box, shape)

    def sketch(self, box: Box, shape: Shape) -> Pixels:
        """A box inside the scene in bounded time, for display: from overviews, or decimated."""
        if chips := self.scene.chips:
            return sheet.read_sheet(self.scene, chips, box, shape, sheet.sketch_stride(chips, box))
        with self.raster() as raster:
            return self._render(raster, box, shape)

    def thumbnail(self, box: Box, side: int) -> Pixels:
        """For display: `box` in its shape on the ground, `side` pixels along its longer side."""
        across, down = self.scene.georef.pixel_size or (1, 1)
        width, height = box.width * across, box.height * down
        scale = side / max(width, height)
        shape = max(1, round(height * scale)), max(1, round(width * scale))
        reduction = min(box.height / shape[0], box.width / shape[1])
        if reduction < 4 or self.scene.chips or box.intersection(self.scene.box) != box:
            return self.read(box, shape)
        # Two to four samples each way smooth speckle, and overviews come in powers of two.
        step = 2 ** math.floor(math.log2(reduction / 2))
        finer = box.height // step, box.width // step
        return resize(self.sketch(box, finer), shape, self._filters(finer, shape))

    def read_chip(self, index: int, size: int) -> Pixels:
        """A chip of a sheet, resized to `size` x `size`."""
        return sheet.read_chip(self.scene, index, (size, size))

    @contextmanager
    def raster(self) -> Iterator[Raster]:
        """Lend this thread a set of open files. Threads come and go, so they share a pool."""
        scene = self.scene
        raster = _pool.take(self) or open_raster(
            scene.files, scene.part, scene.mask_files, scene.tiles
        )
        try:
            if raster.box != scene.box:
                raise RetrievalError(f"{scene.path} has changed in size since it was opened.")
            yield raster
        except BaseException:
            raster.close()  # A decoder that has failed may return blanks the next time.
            raise
        with self._lock:
            if self._closed:
                raster.close()
            else:
                _pool.keep(self, raster)

    def _render(self, raster: Raster, box: Box, sketch: Shape | None = None) -> Pixels:
        scene = self.scene
        return render(raster, scene.rgb_bands, scene.scaling, scene.missing, box, sketch)

    def _filters(self, source: Shape, target: Shape) -> Filters:
        return NEAREST if self.scene.scaling.curve == "palette" else filters_for(source, target)

    def _read_whole(self, raster: Raster, box: Box) -> Pixels:
        inside = box.intersection(raster.box)
        if inside == box and box.width * box.height <= CHUNK_PIXELS:
            return self._render(raster, box)
        pixels = blank((box.height, box.width))
        if inside:
            for chunk in inside.split(inside.width, max(1, CHUNK_PIXELS // inside.width)):
                paste(pixels, self._render(raster, chunk), chunk.row - box.row, chunk.col - box.col)
        return pixels

    def _read_resampled(self, raster: Raster, box: Box, shape: Shape) -> Pixels:
        rows, cols = shape
        pixels, filters = blank(shape), self._filters((box.height, box.width), shape)
        step = max(1, int(2 * CHUNK_PIXELS / box.width * rows / box.height))
        margin = 0 if box.height % rows == 0 else 4  # As far as any of the filters reaches.
        for start in range(0, rows, step):
            stop = min(start + step, rows)
            top, bottom = start * box.height / rows, stop * box.height / rows
            first = max(0, math.floor(top) - margin)
            last = min(box.height, math.ceil(bottom) + margin)
            chunk = self._read_whole(raster, Box(box.col, box.row + first, box.width, last - first))
            piece = resize(chunk, (stop - start, cols), filters, (top - first, bottom - first))
            paste(pixels, piece, start, 0)
        return pixels
