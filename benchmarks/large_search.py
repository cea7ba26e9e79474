"""Searching a million tiles, and ten million, by the first ranking alone.

`python -m benchmarks large_search` gives the times. `python -m benchmarks.large_search` gives the
recall, which needs no quiet machine but is slow: each example is also searched exactly.
"""

import statistics
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle

import faiss
import numpy as np

from benchmarks import window
from benchmarks.archive import SIDE, million_tiles, tenfold
from benchmarks.inputs import delivery, scratch
from benchmarks.timing import Row, duration, python, race
from rsretrieval_gui.core.query import Method, Query
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.query.candidates import gather
from rsretrieval_gui.engine.query.results import Hit
from rsretrieval_gui.engine.query.scope import Limits

QUERIES = 8
SHAPES = (
    *((side, side) for side in (16, 32, 48, 64, 80, 96, 128, 192, 288, 640, 2048)),
    *((32, 64), (48, 80), (64, 128), (100, 130), (128, 380), (600, 200)),
    *((16, 2048), (128, 1024), (2048, 64), (2048, 200)),
)
TIMED = (32, 32), (64, 64), (96, 96), (288, 288), (640, 640), (2048, 2048), (100, 130), (600, 200)
_SEARCH = """
import sys
from rsretrieval_gui.api import Patch, Project, Query
patch = Patch.from_box("scene3", (900, 900, int(sys.argv[2]), int(sys.argv[2])))
Project(sys.argv[1], read_only=True).search(Query(patches=(patch,), look=0))
"""


def queries(width: int = 192, height: int = 192) -> list[Query]:
    random = np.random.default_rng([width, height])
    places = random.integers(0, (SIDE - width, SIDE - height), (QUERIES, 2)).tolist()
    return [
        Query(patches=(Patch.from_box(f"scene{number}", (col, row, width, height)),), look=0)
        for number, (col, row) in enumerate(places)
    ]


def kinds(project: Project, shapes: Iterable[tuple[int, int]]) -> dict[str, list[Query]]:
    """Queries of each shape, and the plain ones with marks."""
    marked = []
    for query in queries():
        tiles = [hit.tile for hit in project.search(query).hits]
        marked.append(query.marked("relevant", *tiles[:3]).marked("wrong", *tiles[-3:]))
    boxes = {f"a box of {width} x {height} px": queries(width, height) for width, height in shapes}
    return boxes | {"six marks": marked}


def recalls(project: Project, shapes: Iterable[tuple[int, int]] = SHAPES) -> Iterator[Row]:
    for name, asked in kinds(project, shapes).items():
        found = [_recall(project, query) for query in asked]
        yield Row(f"Recall with {name}", f"{np.mean(found):.2f}, at worst {min(found):.2f}")


def measure(project: Project | None = None) -> Iterator[Row]:
    project = project or million_tiles(scratch())
    yield from two_stages(project)
    plain = queries()
    yield Row("Whole search of a million tiles", _median_time(project, plain))
    for name, asked in kinds(project, TIMED).items():
        rounds = [
            [project.search(query).seconds for query in pair]
            for pair in zip(asked, plain, strict=True)
        ]
        own, usual = np.median(rounds, axis=0)
        yield Row(
            f"The same with {name}",
            duration(own),
            f"the plain search: {duration(usual)}",
            f"{own / usual:.1f} times as long",
        )

    large = tenfold(project)
    for side in (192, 64):
        took, done = _median_time(large, queries(side, side)), python(_SEARCH, large.path, side)
        yield Row(
            f"Whole search of ten million tiles with a box of {side} x {side} px",
            f"{took}; as a new process {duration(done.seconds)} and {done.peak_bytes / 1e9:.1f} GB",
        )

    project.close()
    for state, seconds in window.stalls(project.path, delivery(15_000)).items():
        spread = f"{duration(np.percentile(seconds, 99))}, at worst {duration(max(seconds))}"
        yield Row(f"99th percentile of UI stalls while marking on a million tiles, {state}", spread)


def two_stages(project: Project) -> Iterator[Row]:
    """The Hamming shortlist and its exact scores, against exact search of the same vectors."""
    index, snapshot = project.current_index, project.snapshot()
    # All are drawn on one scene, so that they share its reference, as FAISS needs.
    plain = Method(feedback="average")
    asked = [
        Query(patches=(Patch("scene0", q.patches[0].outline),), method=plain, look=0)
        for q in queries()
    ]
    found = [project.search(query) for query in asked]
    scorers = [results.targets["scene0"].scorer for results in found]
    flat = faiss.IndexFlatIP(index.extractor.channels)
    for one in index.maps.values():
        flat.add(scorers[0].reference.centring(one.pool(one.tiles.windows())[0]))
    probes = [scorer.evidence.query for scorer in scorers]

    def ours(number: int) -> np.ndarray:
        targets = list(found[number].targets.values())
        return np.sort(run(gather(snapshot, targets, Limits(snapshot.ground), 225)).scores)[-100:]

    least = [flat.search(probe, 100)[0][0, -1] for probe in probes]
    recall = np.mean([ours(number) >= least[number] - 1e-4 for number in range(QUERIES)])
    mine, theirs = cycle(range(QUERIES)), cycle(probes)
    yield race(
        f"Two-stage top 100 of {flat.ntotal:,} tile vectors, recall {recall:.2f}",
        "FAISS `IndexFlatIP`",
        lambda: ours(next(mine)),
        lambda: flat.search(next(theirs), 100),
    )


def _median_time(project: Project, asked: list[Query]) -> str:
    return duration(statistics.median(project.search(query).seconds for query in asked))


def _recall(project: Project, query: Query) -> float:
    """The share of the hits of a search that scores every window, which the usual one finds too."""
    found = project.search(query).hits
    with _from_shards_alone(project):
        return float(
            np.mean([any(_same(h, mine) for mine in found) for h in project.search(query).hits])
        )


def _same(one: Hit, other: Hit) -> bool:
    """Whether two hits are of one spot: each holds the other's centre, or has it on its edge."""
    apart = np.abs(np.subtract(one.tile.box.centre, other.tile.box.centre))
    return one.tile.scene == other.tile.scene and bool((2 * apart <= one.tile.box[2:]).all())


@contextmanager
def _from_shards_alone(project: Project) -> Iterator[None]:
    features = project.folder.features
    paths = [*features.glob("*/codebook-*"), *features.glob("*/*/overviews.h5")]
    moved = {path: path.rename(path.with_name("aside")) for path in paths}
    yield
    for path, aside in moved.items():
        aside.rename(path)


if __name__ == "__main__":
    for row in recalls(million_tiles(scratch())):
        print(row, flush=True)
