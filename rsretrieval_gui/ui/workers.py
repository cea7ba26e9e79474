"""The one bridge from other threads to the UI thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal, Slot

T = TypeVar("T")


class FutureWatcher(QObject):
    """Calls back on the UI thread when a future ends, unless it has been told to forget it."""

    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: dict[Future[Any], Callable[[Any], object]] = {}
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def idle(self) -> bool:
        return not self._waiting

    def when_done(self, future: Future[T], call: Callable[[Future[T]], object]) -> None:
        self._waiting[future] = call
        future.add_done_callback(self._ended.emit)

    def forget_all(self) -> None:
        self._waiting.clear()

    @Slot(object)
    def _deliver(self, future: Future[Any]) -> None:
        if call := self._waiting.pop(future, None):
            call(future)


class WorkerPool(FutureWatcher):
    """Threads for work that waits on disks or imports, with call-backs on the UI thread.

    Such work must neither stall the UI thread nor queue behind the compute thread. With one
    thread, it runs in the order given.
    """

    def __init__(self, parent: QObject, name: str, threads: int = 1) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(threads, name)

    def run(self, work: Callable[[], T], call: Callable[[Future[T]], object]) -> Future[T]:
        self.when_done(future := self._pool.submit(work), call)
        return future

    def finish(self) -> None:
        """Wait for the work that was given, and call nothing back."""
        self.forget_all()
        self._pool.shutdown()
