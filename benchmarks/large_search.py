"""Searching a million tiles, and ten million."""

import json
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle

import faiss
import numpy as np
from msgspec.structs import replace

from benchmarks.archive import SIDE, million_tiles, tenfold
from benchmarks.inputs import scratch
from benchmarks.scaling import delivery
from benchmarks.timing import Row, duration, python, race, rsretrieval
from rsretrieval_gui.core.query import Method, Query
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.query.candidates import gather
from rsretrieval_gui.engine.query.limits import Limits
from rsretrieval_gui.engine.query.results import Hit

QUERIES = 8


def queries(side: int) -> list[Query]:
    places = np.random.default_rng(side).integers(0, SIDE - side, (QUERIES, 2)).tolist()
    return [
        Query(patches=(Patch.from_box(f"scene{number}", (col, row, side, side)),))
        for number, (col, row) in enumerate(places)
    ]


def measure(project: Project | None = None) -> Iterator[Row]:
    project = project or million_tiles(scratch())
    yield from two_stages(project)
    plain = queries(192)
    marked = []
    for query in plain:
        tiles = [hit.tile for hit in project.search(query).hits]
        marked.append(query.marked("relevant", *tiles[:3]).marked("wrong", *tiles[-3:]))
    kinds = {"192-px box": plain, "96-px box": queries(96), "288-px box": queries(288)}
    for name, asked in (kinds | {"640-px box": queries(640), "six marks": marked}).items():
        project.search(asked[0])
        found = [project.search(query) for query in asked]
        recall = statistics.mean(_recall(project, query) for query in asked[:4])
        took = duration(statistics.median(results.seconds for results in found))
        yield Row(f"Whole search of a million tiles, {name}", f"{took}, recall at 100 {recall:.2f}")

    large = tenfold(project)
    large.search(plain[0])
    took = duration(statistics.median(large.search(query).seconds for query in plain))
    done = rsretrieval("search", large.path, "--scene", "scene3", "--box", "900,900,288,288")
    figures = (
        f"{took}; as a new process {duration(done.seconds)} and {done.peak_bytes / 1e9:.1f} GB"
    )
    yield Row("Whole search of ten million tiles", figures)

    project.close()
    watch = "from benchmarks.stalls import watch; watch(*sys.argv[1:])"
    gaps = json.loads(python(watch, project.path, delivery(15_000)).output)
    for state, seconds in gaps.items():
        spread = f"{duration(np.percentile(seconds, 99))}, at worst {duration(max(seconds))}"
        yield Row(f"99th percentile of UI stalls while marking on a million tiles, {state}", spread)


def two_stages(project: Project) -> Iterator[Row]:
    """The Hamming shortlist and its exact scores, against exact search of the same vectors."""
    catalogue = project.catalogue
    centring = catalogue.background("optical").centring
    flat = faiss.IndexFlatIP(catalogue.extractor.channels)
    for index in catalogue.indexes.values():
        flat.add(centring(index.vectors(index.tiles.windows())[0]))
    asked = [replace(query, method=Method(feedback="average")) for query in queries(192)]
    matchers = [project.search(query).matchers["scene0"] for query in asked]
    probes = [matcher.ranker.evidence.query for matcher in matchers]

    def ours(number: int) -> np.ndarray:
        merit = gather(catalogue, matchers[number], Limits({}, {}), 900)[0].merit
        return np.sort(merit)[-100:]

    least = [flat.search(probe, 100)[0][0, -1] for probe in probes]
    recall = np.mean([ours(number) >= least[number] - 1e-4 for number in range(QUERIES)])
    mine, theirs = cycle(range(QUERIES)), cycle(probes)
    yield race(
        f"Two-stage top 100 of {flat.ntotal:,} tile vectors, recall {recall:.2f}",
        "FAISS `IndexFlatIP`",
        lambda: ours(next(mine)),
        lambda: flat.search(next(theirs), 100),
    )


def _recall(project: Project, query: Query) -> float:
    """The share of the hits of a search that scores every window, which the usual one finds too."""
    found = project.search(query).hits
    with _no_codes(project):
        return float(
            np.mean([any(_same(h, mine) for mine in found) for h in project.search(query).hits])
        )


def _same(one: Hit, other: Hit) -> bool:
    """Whether two hits are of one spot: each holds the other's centre, or has it on its edge."""
    apart = np.abs(np.subtract(one.tile.box.centre, other.tile.box.centre))
    return one.tile.scene == other.tile.scene and bool((2 * apart <= one.tile.box[2:]).all())


@contextmanager
def _no_codes(project: Project) -> Iterator[None]:
    (codebook,) = project.folder.features.glob("*/codebook-*")
    aside = codebook.rename(codebook.with_name("aside"))
    yield
    aside.rename(codebook)
