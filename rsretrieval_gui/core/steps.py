"""Long work is a generator that yields its progress and returns its result.

Whoever drives it can show progress, run something more urgent between two steps, or cancel by
closing the generator. A step should take well under a second.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Progress(NamedTuple):
    label: str
    done: float
    total: float
    loss: float | None = None
    """The training loss at this step, where the work is training."""
    interim: object = None
    """A result that will do until the work ends, such as a search's first ranking."""


Steps = Generator[Progress, None, T]


def run(steps: Steps[T], on_progress: Callable[[Progress], object] = lambda _: None) -> T:
    """Drive `steps` to its end on this thread, and return its result."""
    with closing(steps):
        while True:
            try:
                progress = next(steps)
            except StopIteration as end:
                return end.value
            on_progress(progress)
