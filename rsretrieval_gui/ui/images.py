"""Pixels as Qt images, read off the UI thread and kept for a while."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial

import numpy as np
from cachetools import LRUCache
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from rsretrieval_gui.core.arrays import Bytes, Pixels
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.readers import Readers
from rsretrieval_gui.ui.workers import WorkerPool

CACHE_BYTES = 160 << 20
QUEUE = 64
"""Older requests than this many are dropped: the analyst has scrolled or panned past them."""


def rgba_image(rgba: Bytes) -> QImage:
    """From (row, col, 4), in the format that Qt paints fastest."""
    rows, cols, _ = rgba.shape
    view = QImage(
        (rgba := np.ascontiguousarray(rgba)).data, cols, rows, QImage.Format.Format_RGBA8888
    )
    return view.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def image_of(pixels: Pixels) -> QImage:
    return rgba_image(np.dstack([*pixels.rgb, pixels.valid * np.uint8(255)]))


class ImageCache(QObject):
    """`get` answers from memory, or else starts a read and signals `arrived` when it is done."""

    arrived = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._images: LRUCache[Hashable, QImage] = LRUCache(CACHE_BYTES, QImage.sizeInBytes)
        self._pending: dict[Hashable, Future[QImage]] = {}
        self._workers, self._readers = WorkerPool(self, "pictures", threads=2), Readers()

    def known(self, key: Hashable) -> QImage | None:
        return self._images.get(key)

    def get(self, key: Hashable, read: Callable[[], Pixels]) -> QImage | None:
        """A picture that can't be read is a null image."""
        if (image := self.known(key)) is None and key not in self._pending:
            keep = partial(self._keep, key)
            self._pending[key] = self._workers.run(lambda: image_of(read()), keep)
            for old in list(self._pending.values())[:-QUEUE]:
                old.cancel()
        return image

    def thumbnail(self, scene: Scene, box: Box, side: int) -> QImage | None:
        key = scene.path, scene.fingerprint, box, side
        return self.get(key, partial(self._readers.thumbnail, scene, box, side))

    def clear(self) -> None:
        for future in self._pending.values():
            future.cancel()
        self._workers.forget_all()
        self._pending.clear()
        self._images.clear()
        self._readers.close()

    def _keep(self, key: Hashable, future: Future[QImage]) -> None:
        del self._pending[key]
        if not future.cancelled():
            self._images[key] = QImage() if future.exception() else future.result()
        self.arrived.emit()
