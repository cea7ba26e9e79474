"""Judging a ranking of boxes against labelled objects. It knows nothing of projects or pixels."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.core.shapes import Box, Point, Tile
from rsretrieval_gui.search import metrics

Thing = tuple[Tile, ...]
"""A labelled object: its box in each scene that shows it, which is usually one."""


class Verdict(NamedTuple):
    """On one hit that counts, either as right or as wrong."""

    rank: int
    """The hit's place in the ranking that was judged, from 0."""
    found: Box | None
    """The box of the object that it claims. None if the hit is wrong."""


def judge(hits: Sequence[Tile], things: Sequence[Thing], exempt: Collection[int]) -> list[Verdict]:
    """A verdict on each of `hits`, best first, except on those that count neither way.

    A hit is right if its centre lies in one of `things` that no earlier hit has claimed. Where it
    lies in several, it takes the one that it overlaps most. `exempt` holds the numbers of the
    things on which any number of hits count neither way.
    """
    by_scene = defaultdict(list)
    for number, thing in enumerate(things):
        for view in thing:
            by_scene[view.scene].append((number, view.box))
    verdicts, claimed = [], set()
    for rank, hit in enumerate(hits):
        centre = hit.box.centre
        free = [
            (overlap(hit.box, box), number, box)
            for number, box in by_scene[hit.scene]
            if number not in claimed and holds(box, centre)
        ]
        if not free:
            verdicts.append(Verdict(rank, None))
            continue
        _, number, box = max(free)
        if number not in exempt:
            claimed.add(number)
            verdicts.append(Verdict(rank, box))
    return verdicts


def rightness(verdicts: Sequence[Verdict]) -> Bools:
    return np.array([verdict.found is not None for verdict in verdicts], bool)


def average_precision(right: Bools, wanted: int) -> float:
    """Over `wanted` objects, of which one that is never found scores 0."""
    return metrics.average_precision(right) * int(right.sum()) / wanted if right.any() else 0.0


def precision_at_recalls(right: Bools, wanted: int) -> Floats:
    """The precision on first reaching each recall of `metrics.RECALLS`, or 0 if it never is."""
    precisions, ranks = np.zeros(wanted), np.flatnonzero(right) + 1
    precisions[: len(ranks)] = np.arange(1, len(ranks) + 1) / ranks
    return precisions[np.ceil(metrics.RECALLS * wanted - 1e-9).astype(int) - 1]


def f1(right: Bools, wanted: int) -> float:
    """Of a set of hits that is offered as all the `wanted` objects."""
    return 2 * int(right.sum()) / (len(right) + wanted)


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    shared = part.width * part.height if (part := first.intersection(second)) else 0
    return shared / (first.width * first.height + second.width * second.height - shared)


def holds(box: Box, point: Point) -> bool:
    """A point on the edge is inside."""
    return box.col <= point[0] <= box.right and box.row <= point[1] <= box.bottom
