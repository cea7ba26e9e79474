"""The one bridge from other threads to the UI thread."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal, Slot

T = TypeVar("T")


class Courier(QObject):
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
