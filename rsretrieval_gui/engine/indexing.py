"""Turning a scene's pixels into stored shards, with reading overlapped with computing."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.layout import Layout
from rsretrieval_gui.engine.scene_index import SceneIndex
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Model
from rsretrieval_gui.imagery import Reader
from rsretrieval_gui.search.pooling import Piece

T = TypeVar("T")
R = TypeVar("R")

READERS = min(6, max(1, (os.cpu_count() or 1) // 3))


class Advance(NamedTuple):
    """One short step of extraction."""

    cells: int = 0
    finished: Piece | None = None
    """The shard that this step completed."""
    skipped: Sequence[str] = ()


Extraction = Callable[[Layout, list[Box]], Generator[Advance, None, None]]
"""Computes those shards of a scene, here or on a cluster."""


def extract_shards(
    model: Model, device: Device, layout: Layout, shards: list[Box]
) -> Generator[Advance, None, None]:
    windows = [strip for shard in shards for strip in layout.strips(shard)]
    with (
        Reader(layout.scene) as reader,
        closing(_read_ahead(partial(layout.read, reader), windows)) as strips,
    ):
        for shard in shards:
            plane = shard.height, shard.width
            cells = np.zeros((*plane, layout.extractor.channels), np.float16)
            whole = Piece(shard, cells, np.zeros(plane, np.uint8), np.zeros(plane, np.uint8))
            for window in layout.strips(shard):
                coming = next(strips)
                while not _ready(coming):
                    yield Advance()
                strip, empty = coming.result(), window.width * window.height
                for piece in layout.extract(strip, model, device):
                    for into, part in zip(whole[1:], piece[1:], strict=True):
                        into[piece.window.within(shard)] = part
                    empty -= piece.valid.size
                    yield Advance(piece.valid.size)
                yield Advance(empty, skipped=strip.skipped)
            yield Advance(finished=whole)


def index_scenes(
    indexes: list[SceneIndex], extraction: Extraction, problems: dict[str, str], notes: list[str]
) -> Steps[None]:
    """Store the missing shards. Adds to `problems` the scenes that can't be read."""
    done, total = 0, sum(box.width * box.height for index in indexes for box in index.missing)
    for index in indexes:
        with closing(extraction(index.layout, index.missing)) as advances:
            while True:
                try:
                    advance = next(advances)
                except StopIteration:
                    break
                except RetrievalError as error:  # Reading failed. Failing to store ends the job.
                    problems[index.scene.name] = str(error)
                    break
                if advance.finished:
                    index.store(advance.finished)
                notes += advance.skipped
                done += advance.cells
                yield Progress(f"Indexing {index.scene.name}", done, total)


def require_space(indexes: list[SceneIndex], folder: Path) -> None:
    needed = sum(index.bytes_for(index.missing) for index in indexes)
    if needed > (free := shutil.disk_usage(folder).free):
        raise RetrievalError(
            f"Indexing needs {needed / 1e6:,.0f} MB, and the disk that holds {folder} has "
            f"{free / 1e6:,.0f} MB free. Make room, then index again: what is done is kept."
        )


def _ready(future: Future[R]) -> bool:
    try:
        future.exception(timeout=0.1)
    except TimeoutError:
        return False
    return True


def _read_ahead(read: Callable[[T], R], items: list[T]) -> Generator[Future[R], None, None]:
    pool = ThreadPoolExecutor(READERS, "read")
    ahead: deque[Future[R]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(read, item))
            if len(ahead) > READERS:
                yield ahead.popleft()
        while ahead:
            yield ahead.popleft()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
