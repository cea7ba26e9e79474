"""Pictures of tiles, from however many scenes."""

import threading

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.open_files import OpenFiles
from rsretrieval_gui.imagery.reader import Reader
from rsretrieval_gui.imagery.scene import Scene

OPEN_SCENES = 16


class Readers:
    """Keeps the scenes that were read last open, and no more. Thread-safe."""

    def __init__(self) -> None:
        self._open = OpenFiles[tuple[str, str], Reader](OPEN_SCENES)
        self._lock = threading.Lock()

    def thumbnail(self, scene: Scene, box: Box, side: int) -> Pixels:
        return self.of(scene).thumbnail(box, side)

    def close(self) -> None:
        with self._lock:
            self._open.close()

    def of(self, scene: Scene) -> Reader:
        key = scene.path, scene.fingerprint
        with self._lock:
            if key not in self._open:
                self._open[key] = Reader(scene)
            return self._open[key]
