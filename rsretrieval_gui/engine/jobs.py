"""The compute thread: it alone uses the device and the models."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from threading import Condition, Thread
from typing import Any, Generic, TypeVar

from rsretrieval_gui.core.steps import Progress, Steps

T = TypeVar("T")


@dataclass(eq=False)
class Job(Generic[T]):
    """`future` ends with the result or the error, which is `CancelledError` after `cancel`."""

    steps: Steps[T]
    future: Future[T] = field(default_factory=Future)
    progress: Progress | None = None
    losses: list[float] = field(default_factory=list)
    """Of the latest fit, if the job makes several."""
    on_interim: Callable[[Any], object] = lambda _: None
    """Called on the compute thread with each result that will do until the job ends."""
    urgent: bool = False
    answered: bool = False
    """Whether it has given an interim result."""
    cancelled: bool = False
    _last_loss_at: float = 0
    _counted_from: tuple[float, float] = (0, 0)

    def cancel(self) -> None:
        """Takes effect before the job's next step."""
        self.cancelled = True

    @property
    def seconds_left(self) -> float | None:
        started, done = self._counted_from
        elapsed, progress = time.monotonic() - started, self.progress
        if not progress or progress.done <= done or elapsed < 0.5:
            return None
        return elapsed * (progress.total - progress.done) / (progress.done - done)

    def step(self) -> bool:
        """Take one step. Returns whether there are more."""
        try:
            if self.cancelled:
                self.steps.close()
                raise CancelledError
            progress = next(self.steps)
        except StopIteration as end:
            self.future.set_result(end.value)
        except Exception as error:
            self.future.set_exception(error)
        else:
            last = self.progress
            if not last or last.total != progress.total or last.done > progress.done:
                self._counted_from = time.monotonic(), progress.done
            if progress.loss is not None:
                if progress.done < self._last_loss_at:
                    self.losses = []
                self._last_loss_at = progress.done
                self.losses.append(progress.loss)
            self.progress = progress
            if progress.interim is not None:
                self.answered = True
                self.on_interim(progress.interim)
            return True
        return False


class ComputeThread:
    """Runs jobs in the order given, but an urgent one overtakes between two steps of another.

    An urgent job that has given an interim result lets other urgent ones by, and stays ahead of the
    rest. So nothing that the analyst waits for queues behind a search that is looking closer.
    """

    def __init__(self) -> None:
        self._open: list[Job[Any]] = []
        """Oldest first."""
        self._changed, self._closing = Condition(), False
        self._thread = Thread(target=self._run, name="compute", daemon=True)
        self._thread.start()

    def submit(
        self,
        work: Callable[[], T | Steps[T]],
        *,
        urgent: bool = False,
        on_interim: Callable[[T], object] = lambda _: None,
    ) -> Job[T]:
        job = Job(_as_steps(work), on_interim=on_interim, urgent=urgent)
        with self._changed:
            self._open.append(job)
            self._changed.notify()
        return job

    def close(self) -> None:
        """Cancel every job, and wait for the step in hand."""
        with self._changed:
            for job in self._open:
                job.cancel()
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while job := self._next():
            if not job.step():
                with self._changed:
                    self._open.remove(job)

    def _next(self) -> Job[Any] | None:
        """A cancelled search is closed before the one that replaces it begins."""
        with self._changed:
            self._changed.wait_for(lambda: self._open or self._closing)
            urgent = [job for job in self._open if job.urgent]
            awaited = [job for job in urgent if job.cancelled or not job.answered]
            return next(iter(awaited or urgent[::-1] or self._open), None)


def _as_steps(work: Callable[[], T | Steps[T]]) -> Steps[T]:
    result = work()
    if isinstance(result, Generator):
        return (yield from result)
    return result
