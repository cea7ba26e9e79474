"""Making feature maps whole: what is missing is stored, and what is damaged is stored again."""

import shutil
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.cluster import extract_on_cluster
from rsretrieval_gui.engine.index.extraction import Extraction, Task, extract_here
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.hash_index import build_codes
from rsretrieval_gui.engine.index.index import Index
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


def build(
    index: Index, maps: list[FeatureMap], scheduler: str | None, report: IndexReport
) -> Steps[None]:
    """Adds to `report`, and leaves out the scenes that have a problem in it."""
    yield from store_missing(index, maps, scheduler, report)
    for done, one in enumerate(maps):
        for _ in one.shards.verify():
            yield Progress("Checking the index", done, len(maps))
    yield from store_missing(index, maps, scheduler, report)
    started = time.perf_counter()
    yield from speed_up(index, [one for one in maps if one.shards.complete])
    report.seconds += time.perf_counter() - started


def speed_up(index: Index, maps: list[FeatureMap]) -> Steps[None]:
    """Write the overviews and binary codes of complete maps that are large enough for any."""
    for done, one in enumerate(maps):
        if one.overviews:
            yield from one.overviews.write(Progress("Preparing overviews", done, len(maps)))
    yield from build_codes(index, maps)


def coarser_levels(index: Index) -> list[FeatureMap]:
    """Each scene at the scale of each coarser sensor of its modality, for searches by that one."""
    sensors = index.sensors()
    return [
        level
        for fine in sensors
        for coarse in sensors
        if fine.modality == coarse.modality and fine.scale.finer_than(coarse.scale)
        for level in fine.at(coarse.scale).maps
    ]


def store_missing(
    index: Index, maps: list[FeatureMap], scheduler: str | None, report: IndexReport
) -> Steps[None]:
    due = [one for one in maps if one.shards.missing and one.scene.name not in report.problems]
    if not due:
        return
    _require_space(due, index.root.parent)
    damaged = dict.fromkeys(one.scene.name for one in due if one.shards.damaged)
    report.notes += (f"Part of the index of {name} was damaged, and rebuilt." for name in damaged)
    yield Progress("Starting", 0, 0)
    extraction: Extraction = (
        partial(extract_on_cluster, scheduler)
        if scheduler
        else partial(extract_here, (yield from index.network.load()), index.network.device())
    )
    started = time.perf_counter()
    yield from _take_in(due, extraction, report)
    release_freed_memory()
    report.seconds += time.perf_counter() - started


def _take_in(maps: list[FeatureMap], extraction: Extraction, report: IndexReport) -> Steps[None]:
    by_tiler = {one.tiler: one for one in maps}
    tasks = [Task(one.tiler, shard) for one in by_tiler.values() for shard in one.shards.missing]
    done, total = 0, sum(shard.width * shard.height for _, shard in tasks)
    with closing(extraction(tasks)) as advances:
        for advance in advances:
            name = advance.task.tiler.scene.name
            if advance.finished:
                by_tiler[advance.task.tiler].store(advance.finished)
            if advance.problem:
                report.problems.setdefault(name, advance.problem)
            report.notes += advance.skipped
            done += advance.cells
            yield Progress(f"Indexing {name}{advance.where}", done, total)


def _require_space(maps: list[FeatureMap], folder: Path) -> None:
    needed = sum(one.shards.bytes_for(one.shards.missing) for one in maps)
    if needed > (free := shutil.disk_usage(folder).free):
        raise RetrievalError(
            f"Indexing needs {needed / 1e6:,.0f} MB, and the disk that holds {folder} has "
            f"{free / 1e6:,.0f} MB free. Make room, then index again: what is done is kept."
        )
