"""Pictures of tiles, from however many scenes."""

import threading
from collections import OrderedDict

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.reader import Reader
from rsretrieval_gui.imagery.scene import Scene

OPEN_SCENES = 16


class Readers:
    """Keeps the scenes that were read last open, and no more. Thread-safe."""

    def __init__(self) -> None:
        self._open: OrderedDict[tuple[str, str], Reader] = OrderedDict()
        self._lock = threading.Lock()

    def thumbnail(self, scene: Scene, box: Box, side: int) -> Pixels:
        return self.of(scene).thumbnail(box, side)

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()

    def of(self, scene: Scene) -> Reader:
        key = scene.path, scene.fingerprint
        with self._lock:
            self._open[key] = self._open.pop(key) if key in self._open else Reader(scene)
            if len(self._open) > OPEN_SCENES:
                self._open.popitem(last=False)[1].close()
            return self._open[key]
