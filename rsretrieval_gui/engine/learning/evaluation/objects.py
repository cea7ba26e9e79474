"""The objects protocol: one box is drawn in whole scenes, and the others of its class are sought.

It searches a project as an analyst does. Of the labels, only the example and the marks reach it.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Method, Query
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.object_labels import read_objects, scenes_in
from rsretrieval_gui.engine.learning.evaluation.object_matching import (
    Thing,
    Verdict,
    judge,
    overlap,
    rightness,
)
from rsretrieval_gui.engine.learning.evaluation.object_measures import Outcome, summarise
from rsretrieval_gui.engine.learning.evaluation.object_peaks import peaks
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.query.results import Hit, Results

EXAMPLES = 4
"""Of each class."""
SEED = 0
HITS = 1000
SMALLEST = 16
"""An object counts if its longer side has this many pixels."""
ROUNDS, MARKS = 3, 10
"""So many rounds of so many marks."""
LIKELY = 0.5
"""The score from which a hit is offered as an object."""
EXPLAINED = 20
"""Heatmaps are judged on the right hits among this many of the first ranking."""


def by_objects(project: Project, folder: Path, table: Path, method: Method) -> Steps[Report]:
    """Fills `project`, which should be empty, with the images of `folder`."""
    project.add_scenes(scenes_in(folder))
    classes = read_objects(table, project.scenes)
    examples = choose_examples(classes, table)
    for problem in (yield from project.index()).problems.values():
        raise RetrievalError(problem)

    queries = [(name, example) for name, chosen in examples.items() for example in chosen]
    outcomes: dict[str, list[Outcome]] = {name: [] for name in classes}
    for done, (name, example) in enumerate(queries):
        progress = Progress("Searching for objects", done, len(queries))
        outcomes[name].append((yield from _seek(project, classes[name], example, method, progress)))
    return summarise(outcomes) | {"scenes": len(project.scenes)}


def choose_examples(classes: Mapping[str, Sequence[Thing]], table: Path) -> dict[str, list[int]]:
    """The numbers of each class's examples, from the middle half by area of those that count."""
    examples = {}
    for name, things in classes.items():
        by_size = sorted(
            (thing[0].box.width * thing[0].box.height, number)
            for number, thing in enumerate(things)
            if _counts(thing)
        )
        if len(by_size) < 2:
            raise RetrievalError(
                f"{table} has {'only one' if by_size else 'no'} '{name}' of {SMALLEST} px or more. "
                "A class needs two: one to draw, and one to find."
            )
        quarter = len(by_size) // 4
        middle = [number for _, number in by_size[quarter : len(by_size) - quarter]]
        examples[name] = np.random.default_rng(SEED).permutation(middle)[:EXAMPLES].tolist()
    return examples


def _counts(thing: Thing) -> bool:
    return any(max(view.box.width, view.box.height) >= SMALLEST for view in thing)


def _seek(
    project: Project, things: Sequence[Thing], example: int, method: Method, progress: Progress
) -> Steps[Outcome]:
    """Search from one of `things`, then mark the best hits by the labels, round by round."""
    exempt = {example} | {number for number, thing in enumerate(things) if not _counts(thing)}

    def judged(results: Results) -> list[tuple[Hit, Verdict]]:
        hits = sorted(results.hits, key=lambda hit: hit.mark != "relevant")[:HITS]
        verdicts = judge([hit.tile for hit in hits], things, exempt)
        return [(hits[verdict.rank], verdict) for verdict in verdicts]

    yield progress
    query = Query(patches=(things[example][0].patch,), method=method, top=HITS)
    ranking = judged(results := project.search(query))
    first = rightness([verdict for _, verdict in ranking])
    explained = [(hit.tile, verdict.found) for hit, verdict in ranking[:EXPLAINED] if verdict.found]
    found_peaks = list(peaks(results, explained))
    for _ in range(ROUNDS):
        yield progress
        unmarked = [(hit, verdict) for hit, verdict in ranking if not hit.mark]
        for hit, verdict in unmarked[:MARKS]:
            query = query.marked("relevant" if verdict.found else "wrong", hit.tile)
        ranking = judged(project.search(query))
    offered = [v for hit, v in ranking if hit.mark == "relevant" or hit.score >= LIKELY]
    return Outcome(
        wanted=len(things) - len(exempt),
        first=first,
        marked=rightness([verdict for _, verdict in ranking]),
        control=first[first | (np.arange(len(first)) >= ROUNDS * MARKS)],
        offered=rightness(offered),
        overlaps=[overlap(hit.tile.box, v.found) for hit, v in ranking if v.found],
        peaks=found_peaks,
    )
