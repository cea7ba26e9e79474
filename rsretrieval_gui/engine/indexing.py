"""Turning scenes' pixels into stored shards, with reading overlapped with computing."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.layout import Layout, Strip
from rsretrieval_gui.engine.readers import Readers
from rsretrieval_gui.engine.scene_index import SceneIndex
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Model
from rsretrieval_gui.search.pooling import Piece

READERS = min(6, max(1, (os.cpu_count() or 1) // 3))


class Task(NamedTuple):
    """The unit of work, here or on a cluster."""

    layout: Layout
    shard: Box


class Advance(NamedTuple):
    """One short step of a task."""

    task: Task
    cells: int = 0
    finished: Piece | None = None
    skipped: Sequence[str] = ()
    """Chips that could not be read."""
    problem: str | None = None
    """Why the task has failed. The others go on."""


Advances = Generator[Advance, None, None]
Extraction = Callable[[list[Task]], Advances]


def extract_here(model: Model, device: Device, tasks: list[Task]) -> Advances:
    with closing(_read_ahead(tasks)) as coming:
        for task in tasks:
            layout, shard = task
            plane = shard.height, shard.width
            cells = np.zeros((*plane, layout.extractor.channels), np.float16)
            whole = Piece(shard, cells, np.zeros(plane, np.uint8), np.zeros(plane, np.uint8))
            problem = None
            for window, future in zip(layout.strips(shard), coming, strict=False):
                while not wait([future], timeout=0.1).done:
                    yield Advance(task)
                if isinstance(error := future.exception(), RetrievalError):
                    problem = str(error)
                    continue
                strip, empty = future.result(), window.width * window.height
                for piece in layout.extract(strip, model, device):
                    for into, part in zip(whole[1:], piece[1:], strict=True):
                        into[piece.window.within(shard)] = part
                    empty -= piece.valid.size
                    yield Advance(task, piece.valid.size)
                yield Advance(task, empty, skipped=strip.skipped)
            yield Advance(task, finished=None if problem else whole, problem=problem)


def _read_ahead(tasks: list[Task]) -> Generator[Future[Strip], None, None]:
    pool, readers = ThreadPoolExecutor(READERS, "read"), Readers()
    ahead: deque[Future[Strip]] = deque()
    try:
        for layout, shard in tasks:
            for strip in layout.strips(shard):
                ahead.append(pool.submit(layout.read, readers.of(layout.scene), strip))
                if len(ahead) > READERS:
                    yield ahead.popleft()
        while ahead:
            yield ahead.popleft()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        readers.close()


def index_scenes(
    indexes: list[SceneIndex], extraction: Extraction, problems: dict[str, str], notes: list[str]
) -> Steps[None]:
    """Store the missing shards. Adds to `problems` the scenes that can't be read."""
    by_name = {index.scene.name: index for index in indexes}
    tasks = [Task(index.layout, shard) for index in indexes for shard in index.missing]
    done, total = 0, sum(shard.width * shard.height for _, shard in tasks)
    with closing(extraction(tasks)) as advances:
        for advance in advances:
            name = advance.task.layout.scene.name
            if advance.finished:
                by_name[name].store(advance.finished)
            if advance.problem:
                problems.setdefault(name, advance.problem)
            notes += advance.skipped
            done += advance.cells
            yield Progress(f"Indexing {name}", done, total)


def require_space(indexes: list[SceneIndex], folder: Path) -> None:
    needed = sum(index.bytes_for(index.missing) for index in indexes)
    if needed > (free := shutil.disk_usage(folder).free):
        raise RetrievalError(
            f"Indexing needs {needed / 1e6:,.0f} MB, and the disk that holds {folder} has "
            f"{free / 1e6:,.0f} MB free. Make room, then index again: what is done is kept."
        )
