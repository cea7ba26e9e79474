"""Turning scenes' pixels into shards of features, with reading overlapped with computing."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import NamedTuple, TypeVar

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.engine.index.tiler import Picture, Strip, Tiler
from rsretrieval_gui.features.device import Device, lanes
from rsretrieval_gui.features.extractor import Model
from rsretrieval_gui.imagery.readers import Readers
from rsretrieval_gui.search.pooling import FeatureBlock

T = TypeVar("T")

READERS = min(6, max(1, (os.cpu_count() or 1) // 3))


class Task(NamedTuple):
    """The unit of work, here or on a cluster."""

    tiler: Tiler
    shard: Box


class Advance(NamedTuple):
    """One short step of a task."""

    task: Task
    cells: int = 0
    finished: FeatureBlock | None = None
    skipped: Sequence[str] = ()
    """Chips that could not be read."""
    problem: str | None = None
    """Why the task has failed. The others go on."""
    where: str = ""
    """For the progress label, if it is not on this machine."""


Advances = Generator[Advance, None, None]
Extraction = Callable[[list[Task]], Advances]


def extract_here(model: Model, device: Device, tasks: list[Task]) -> Advances:
    """Threads read strips, lanes compute their batches, and this one hands on results in order."""
    with lanes(device) as (pool, count), closing(_read_ahead(tasks)) as strips:
        started = (step for task in tasks for step in _start(task, strips, pool, model, device))
        for step in ahead(started, 2 * count, _is_work):
            yield step.result() if isinstance(step, Future) else step


def _is_work(step: Advance | Future[Advance]) -> bool:
    """A task's end is not. With many small scenes, those would take half of the lanes' queue."""
    return isinstance(step, Future) or not step.finished


def _start(
    task: Task, strips: Iterator[Future[Strip]], pool: Executor, model: Model, device: Device
) -> Iterator[Advance | Future[Advance]]:
    """The task's last step counts only once those before it have ended."""
    tiler, shard = task
    plane = shard.height, shard.width
    cells = np.zeros((*plane, tiler.extractor.channels), np.float16)
    whole = FeatureBlock(shard, cells, np.zeros(plane, np.uint8), np.zeros(plane, np.uint8))

    def compute(batch: list[Picture]) -> Advance:
        for block in tiler.extract(batch, model, device):
            for into, part in zip(whole[1:], block[1:], strict=True):
                into[block.window.within(shard)] = part
        return Advance(task, sum(picture.valid.size for picture in batch))

    problem = None
    for window, coming in zip(tiler.strips(shard), strips, strict=False):
        while not wait([coming], timeout=0.05).done:
            yield Advance(task)
        if isinstance(error := coming.exception(), RetrievalError):
            problem = str(error)
            continue
        strip = coming.result()
        yield from (pool.submit(compute, batch) for batch in strip.batches(device))
        empty = window.width * window.height - sum(picture.valid.size for picture in strip.pictures)
        if empty or strip.skipped:
            yield Advance(task, empty, skipped=strip.skipped)
    yield Advance(task, finished=None if problem else whole, problem=problem)


def ahead(
    items: Iterable[T], lead: int, counts: Callable[[T], bool] = lambda _: True
) -> Iterator[T]:
    """`items`, each given out only when `lead` more that count have been drawn, and so begun."""
    waiting: deque[T] = deque()
    for item in items:
        waiting.append(item)
        while sum(map(counts, waiting)) > lead:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _read_ahead(tasks: list[Task]) -> Generator[Future[Strip], None, None]:
    pool, readers = ThreadPoolExecutor(READERS, "read"), Readers()
    reads = (
        pool.submit(tiler.read, readers.of(tiler.scene), strip)
        for tiler, shard in tasks
        for strip in tiler.strips(shard)
    )
    try:
        yield from ahead(reads, READERS)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        readers.close()
