"""Keeping rasters open between reads, within the number of files that a process may open."""

import sys
import threading

from rsretrieval_gui.imagery.raster import Raster

WANTED_HANDLES = 4096
"""More than are ever worth holding open."""
WINDOWS_HANDLES = 512
"""The C runtime's limit on streams."""


class RasterPool:
    """Rasters that no thread is reading. The longest unused are closed first. Thread-safe."""

    def __init__(self) -> None:
        self._idle: list[tuple[object, Raster]] = []
        self._lock = threading.Lock()

    def take(self, owner: object) -> Raster | None:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index][0] is owner:
                    return self._idle.pop(index)[1]
        return None

    def keep(self, owner: object, raster: Raster) -> None:
        """Idle rasters get an eighth of the handles. Busy ones, shards and Qt need the rest."""
        with self._lock:
            self._idle.append((owner, raster))
            excess = sum(idle.handles for _, idle in self._idle) - handle_limit() // 8
            while excess > 0 and len(self._idle) > 1:
                oldest = self._idle.pop(0)[1]
                excess -= oldest.handles
                oldest.close()

    def close(self, owner: object) -> None:
        while raster := self.take(owner):
            raster.close()


def handle_limit() -> int:
    """How many files this process may have open at once, as far as it has use for them."""
    if sys.platform == "win32":
        return WINDOWS_HANDLES
    import resource

    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return WANTED_HANDLES if soft == resource.RLIM_INFINITY else min(soft, WANTED_HANDLES)
