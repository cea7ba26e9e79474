"""The choices in each slot of the pipeline. Ours and plugins' register alike, by entry point."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any, Generic, TypeVar

from rsretrieval_gui.core.errors import RetrievalError

T = TypeVar("T")


@cache
def _installed(group: str) -> EntryPoints:
    return entry_points(group=group)


class Slot(Generic[T]):
    """The entry-point group ``rsretrieval.<name>``. A choice is imported when first asked for."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def _entries(self) -> EntryPoints:
        return _installed(f"rsretrieval.{self.name}")

    def __contains__(self, choice: str) -> bool:
        return choice in self._entries.names

    def __getitem__(self, choice: str) -> T:
        if choice not in self:
            known = ", ".join(sorted(self._entries.names))
            raise RetrievalError(f"'{choice}' is not one of the {self.name} choices: {known}.")
        try:
            loaded: Any = self._entries[choice].load()
        except Exception as error:  # A plugin's import can raise anything.
            raise RetrievalError(f"The plugin '{choice}' failed to load: {error}") from error
        return loaded

    def survey(self) -> tuple[dict[str, T], list[str]]:
        """Every choice that loads, and a message for each one that is skipped."""
        choices, skipped = {}, []
        for name in sorted(self._entries.names):
            try:
                choices[name] = self[name]
            except RetrievalError as error:
                skipped.append(str(error))
        return choices, skipped
