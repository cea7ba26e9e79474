"""Making indexes whole: what is missing is stored, and what is damaged is stored again."""

import shutil
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.catalogue import Catalogue
from rsretrieval_gui.engine.index.cluster import extract_on_cluster
from rsretrieval_gui.engine.index.codebook import build_codes
from rsretrieval_gui.engine.index.indexing import Extraction, Task, extract_here
from rsretrieval_gui.engine.index.scene_index import SceneIndex
from rsretrieval_gui.features.heap import release_freed_memory


@dataclass
class IndexReport:
    tiles: int = 0
    """In all the scenes that are fully indexed."""
    seconds: float = 0
    """From the first read to the last write, after the model has loaded."""
    problems: dict[str, str] = field(default_factory=dict)
    """Why a scene could not be indexed, by its name."""
    notes: list[str] = field(default_factory=list)


def complete(
    catalogue: Catalogue, indexes: list[SceneIndex], scheduler: str | None, report: IndexReport
) -> Steps[None]:
    """Adds to `report`, and leaves out the scenes that have a problem in it."""
    yield from store_missing(catalogue, indexes, scheduler, report)
    for done, index in enumerate(indexes):
        for _ in index.verify():
            yield Progress("Checking the index", done, len(indexes))
    yield from store_missing(catalogue, indexes, scheduler, report)
    started = time.perf_counter()
    yield from build_codes(catalogue, indexes)
    report.seconds += time.perf_counter() - started


def store_missing(
    catalogue: Catalogue, indexes: list[SceneIndex], scheduler: str | None, report: IndexReport
) -> Steps[None]:
    if not (due := [i for i in indexes if i.missing and i.scene.name not in report.problems]):
        return
    _require_space(due, catalogue.root.parent)
    damaged = (index.scene.name for index in due if index.damaged)
    report.notes += (f"Part of the index of {name} was damaged, and rebuilt." for name in damaged)
    yield Progress("Starting", 0, 0)
    extraction: Extraction = (
        partial(extract_on_cluster, scheduler)
        if scheduler
        else partial(extract_here, (yield from catalogue.model()), catalogue.device())
    )
    started = time.perf_counter()
    yield from _take_in(due, extraction, report)
    release_freed_memory()
    report.seconds += time.perf_counter() - started


def _take_in(indexes: list[SceneIndex], extraction: Extraction, report: IndexReport) -> Steps[None]:
    by_name = {index.scene.name: index for index in indexes}
    tasks = [Task(index.layout, shard) for index in indexes for shard in index.missing]
    done, total = 0, sum(shard.width * shard.height for _, shard in tasks)
    with closing(extraction(tasks)) as advances:
        for advance in advances:
            name = advance.task.layout.scene.name
            if advance.finished:
                by_name[name].store(advance.finished)
            if advance.problem:
                report.problems.setdefault(name, advance.problem)
            report.notes += advance.skipped
            done += advance.cells
            yield Progress(f"Indexing {name}{advance.where}", done, total)


def _require_space(indexes: list[SceneIndex], folder: Path) -> None:
    needed = sum(index.bytes_for(index.missing) for index in indexes)
    if needed > (free := shutil.disk_usage(folder).free):
        raise RetrievalError(
            f"Indexing needs {needed / 1e6:,.0f} MB, and the disk that holds {folder} has "
            f"{free / 1e6:,.0f} MB free. Make room, then index again: what is done is kept."
        )
