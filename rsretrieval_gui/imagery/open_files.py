"""A bounded set of open files."""

from typing import Protocol, TypeVar

from cachetools import LRUCache


class _Closable(Protocol):
    def close(self) -> None: ...


K = TypeVar("K")
V = TypeVar("V", bound=_Closable)


class OpenFiles(LRUCache[K, V]):
    """Closes what it evicts, which is whatever was used longest ago."""

    def popitem(self) -> tuple[K, V]:
        key, file = super().popitem()
        file.close()
        return key, file

    def close(self) -> None:
        while self:
            self.popitem()
