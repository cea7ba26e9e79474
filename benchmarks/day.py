"""Each step of the analyst's day, on a usual scene and on one of ten times the pixels."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path

from PIL import Image

from benchmarks import window
from benchmarks.inputs import delivery, sample, scratch
from benchmarks.timing import Row, duration, rsretrieval, seconds
from rsretrieval_gui import api
from rsretrieval_gui.features.heap import keep_freed_memory
from rsretrieval_gui.imagery import Pyramid, Reader

SIDES = 5_000, 15_811
ROUNDS = 3
EXPORTS = {
    "mosaic": "mosaic.png",
    "hits": "hits.gpkg",
    "sites": "sites.geojson",
    "scores": "scores.tif",
    "chips": "chips",
    "report": "report.html",
}


def measure() -> Iterator[Row]:
    keep_freed_memory()  # As the command and the window do.
    usual, large = (dict(_times(delivery(side))) for side in SIDES)
    for step, time in usual.items():
        against = f"ten times the pixels: {duration(large[step])}"
        yield Row(step, duration(time), against, f"{large[step] / time:.1f} times as long")


def _times(path: Path) -> Iterator[tuple[str, float]]:
    box = sample().examples("industry", 192)[0]
    with api.Project(scratch(), create=True) as project:
        project.add(path)
        yield "Indexing", api.run(project.index()).seconds
        project.work = project.work.with_patches(
            api.TrainingPatch(api.Patch.from_box("scene", place), name)
            for name in ("industry", "suburb", "forest")
            for place in sample().examples(name, 128)[:3]
        )
        for step, call in _through_the_api(project, box).items():
            call()
            yield step, statistics.median(seconds(call) for _ in range(ROUNDS))
    search = "search", project.path, "--scene", "scene", "--box", str(box), "--look=0"
    report = "--threshold", 0.5, "--export", scratch() / "report.html", "--overwrite"
    for step, command in {
        "`info`": ("info", path),
        "`search`": search,
        "`search` with sites and a report": (*search, *report),
    }.items():
        times = [rsretrieval(*command).seconds for _ in range(ROUNDS)]
        yield f"Command line: {step}", statistics.median(times)
    for step, time in window.steps(project.path, box).items():
        yield f"Window: {step}", time


def _through_the_api(project: api.Project, box: api.Box) -> dict[str, Callable[[], object]]:
    scene, folder = project.scene("scene"), scratch()
    query = api.Query(patches=(api.Patch.from_box("scene", box),), look=0)
    results = project.search(query)
    tiles = [hit.tile for hit in results.hits]
    triangle = api.Patch("scene", ((900, 900), (1400, 950), (1000, 1300)))
    Image.open(sample().optical).crop((900, 900, 1100, 1100)).save(image := folder / "query.png")

    def reopen() -> None:
        with api.Project(project.path, read_only=True) as again:
            again.search(query)

    def pan() -> None:
        with closing(Pyramid(scene, folder)) as pyramid:
            for col, row in product(range(4), range(3)):
                pyramid.tile(0, col, row)

    def thumbnails() -> None:
        with Reader(scene) as reader:
            for tile in tiles:
                reader.thumbnail(tile.box, 128)

    def export(what: str) -> None:
        path = folder / EXPORTS[what]
        api.run(api.export(results, path, what, heatmaps=True, overwrite=True))

    marked = query.marked("relevant", *tiles[:3]).marked("wrong", *tiles[-3:])
    return {
        "Opening the scene": partial(api.describe, scene.path),
        "Reading a screenful of the map": pan,
        "Reopening the project, and a search": reopen,
        "Search with a box": partial(project.search, query),
        "Search with a polygon": partial(project.search, api.Query(patches=(triangle,), look=0)),
        "Search with an image file": partial(project.search, api.Query(image=str(image))),
        "Search with six marks": partial(project.search, marked),
        "100 thumbnails": thumbnails,
        "100 heatmaps": partial(api.match_maps, results, tiles),
        "The score layer and its sites": lambda: api.run(api.survey_sites(results)),
        "Training `centres` on nine patches": lambda: api.run(api.train_codes(project, "centres")),
        **{f"Exporting {name}": partial(export, what) for what, name in EXPORTS.items()},
    }
