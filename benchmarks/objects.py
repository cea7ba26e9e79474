"""Finding every one of a thing in whole scenes: how well, and how fast."""

import json
import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import peers
from benchmarks.inputs import OBJECT_SETS, real, scratch
from benchmarks.timing import Row, compare, duration, seconds
from rsretrieval_gui.api import Project, Query, Tile, Trial, evaluate, run
from rsretrieval_gui.engine.learning.evaluation.object_labels import read_objects, scenes_in
from rsretrieval_gui.engine.learning.evaluation.object_matching import Thing, holds, judge
from rsretrieval_gui.engine.learning.evaluation.objects import choose_examples
from rsretrieval_gui.features.device import choose_device
from rsretrieval_gui.features.heap import keep_freed_memory
from rsretrieval_gui.imagery.ground import Ground

ROUNDS = 3
MARKS_TIMED = 7
NEXT_HITS = 20


def measure(*names: str) -> Iterator[Row]:
    """Of those of `OBJECT_SETS` that are named, or else of all."""
    keep_freed_memory()  # As the command and the window do.
    for name in names or OBJECT_SETS:
        if name == "golf":
            yield _golf()
        else:
            yield from _quality(folder := real(f"objects/{name}"))  # It imports the networks too.
            yield from _speed(folder)


def _quality(folder: Path) -> Iterator[Row]:
    trial, name = Trial(objects=folder / "objects.csv"), f"`{folder.name}`"
    (report,) = run(evaluate(folder, [trial], device=partial(choose_device, "cpu")))
    yield Row(f"{name}: AP from one example", f"{report['map']:.3f}")
    yield Row(f"{name}: precision at 10", f"{report['precision_at_10']:.3f}")
    control = f"wrong hits struck out: {report['map_control']:.3f}"
    yield Row(f"{name}: AP after 30 marks", f"{report['map_marked']:.3f}", control)
    worse = [
        f"{kind} ({row['map_marked']:.3f} against {row['map_control']:.3f})"
        for kind, row in report["per_class"].items()
        if row["map_marked"] < row["map_control"]
    ]
    yield Row(f"{name}: classes in which marks do worse than that", ", ".join(worse) or "none")
    yield Row(f"{name}: F1 at the default cut", f"{report['f1']:.3f}")
    yield Row(f"{name}: error of the count", f"{report['count_error']:.0%}")
    yield Row(f"{name}: median IoU", f"{report['iou']:.3f}")
    for key, chance in report["controls"].get("chance", {}).items():
        heatmap = "FWM" if key == "fwm_peak" else "the match map"
        work = f"{name}: peak of {heatmap} inside the object"
        yield Row(work, f"{report[key]:.0%}", f"chance: {chance:.0%}")


def _speed(folder: Path) -> Iterator[Row]:
    scenes, table = scenes_in(folder), folder / "objects.csv"
    classes = read_objects(table, Ground(scenes))
    chosen = choose_examples(classes, table)
    # Each round draws another example, of another class where there are several.
    examples = [(classes[kind], chosen[kind][n]) for n, kind in zip(range(ROUNDS), cycle(classes))]
    queries = (Query(patches=(things[number][0].patch,)) for things, number in examples)

    def ours() -> None:
        with _indexed(folder / "images") as project:
            project.search(next(queries))

    files, embed = [Path(scene.path) for scene in scenes], peers.in_torch(peers.network())
    target = scratch() / "vectors.npy"
    peers.index_all_by_loop(files[:1], embed, target)
    yield compare(
        f"`{folder.name}`: from files to a finished search",
        "ResNet-18 tile loop, indexing alone",
        partial(seconds, ours),
        partial(seconds, partial(peers.index_all_by_loop, files, embed, target)),
        ROUNDS,
    )
    with _indexed(folder / "images") as project:
        yield _mark(folder.name, project, *examples[0])


def _mark(name: str, project: Project, things: Sequence[Thing], example: int) -> Row:
    """Each round marks another hit, so that no answer to the marked search is at hand."""
    query = Query(patches=(things[example][0].patch,))
    tiles, rounds = [hit.tile for hit in project.search(query).hits], []
    for rank, found in judge(tiles, things, {example})[:MARKS_TIMED]:
        marked = query.marked("relevant" if found else "wrong", tiles[rank])
        rounds.append([seconds(partial(_first_ranking, project, one)) for one in (query, marked)])
    plain, with_mark = map(statistics.median, zip(*rounds, strict=True))
    return Row(
        f"`{name}`: from a mark to the first ranking",
        duration(with_mark),
        f"the search again, without it: {duration(plain)}",
        f"{with_mark / plain:.1f} times as long",
    )


def _first_ranking(project: Project, query: Query) -> None:
    with closing(project.searching(query)) as steps:
        next((step for step in steps if step.interim is not None), None)


def _golf() -> Row:
    marks = json.loads(real("marks/marks.json").read_text("utf-8"))["golf"]
    relevant, wrong, courses = (
        tuple(map(Tile.from_id, marks[key])) for key in ("relevant", "wrong", "unmarked_courses")
    )
    query = Query(patches=(Tile.from_id(marks["example"]).patch,), relevant=relevant, wrong=wrong)
    paths = (real(f"scenes/{place}_optical.tif") for place in ("los_angeles", "orange_county"))
    with _indexed(*paths) as project:
        hits = [hit for hit in project.search(query).hits if not hit.mark][:NEXT_HITS]
    views = [view for hit in hits for view in hit.views]
    found = sum(
        any(view.scene == course.scene and holds(course.box, view.box.centre) for view in views)
        for course in courses
    )
    return Row(f"Unmarked golf courses in the next {NEXT_HITS} hits", f"{found} of {len(courses)}")


@contextmanager
def _indexed(*paths: Path) -> Iterator[Project]:
    with TemporaryDirectory() as folder, Project(folder, create=True, device="cpu") as project:
        project.add(*paths)
        assert not run(project.index()).problems
        yield project
