"""The figures of the objects protocol, for one query and added up over many."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools
from rsretrieval_gui.engine.learning.evaluation import object_matching as matching
from rsretrieval_gui.engine.learning.evaluation.measures import Report
from rsretrieval_gui.engine.learning.evaluation.object_peaks import KINDS, Peak
from rsretrieval_gui.search.metrics import RECALLS

STRUCK_OUT = "wrong hits struck out"
"""The name of the control for the marks."""


class Outcome(NamedTuple):
    """Of one example. A ranking is whether each hit that counts is right, best first."""

    wanted: int
    """How many objects there were to find."""
    first: Bools
    marked: Bools
    control: Bools
    offered: Bools
    """Of `marked`, the hits that are confirmed or likely."""
    overlaps: list[float]
    """Of the right hits of `marked`, with their objects."""
    peaks: list[Peak]

    @property
    def figures(self) -> dict[str, float]:
        return {
            "map": matching.average_precision(self.first, self.wanted),
            "precision_at_10": int(self.first[:10].sum()) / 10,
            "map_marked": matching.average_precision(self.marked, self.wanted),
            "map_control": matching.average_precision(self.control, self.wanted),
            "f1": matching.f1(self.offered, self.wanted),
            "count_error": abs(len(self.offered) - self.wanted) / self.wanted,
        }


def summarise(by_class: Mapping[str, Sequence[Outcome]]) -> Report:
    """Means are over a class's examples, then over the classes. Overlaps and peaks are pooled."""
    means = [_means([outcome.figures for outcome in group]) for group in by_class.values()]
    overall, every = _means(means), [one for group in by_class.values() for one in group]
    controls = {
        STRUCK_OUT: {"map_marked": overall["map_control"]},
        "chance": {
            kind: share for kind, share in _peaks(every, "chance").items() if share is not None
        },
    }
    per_class = {
        name: mean | _pooled(group) | _counts(group)
        for (name, group), mean in zip(by_class.items(), means, strict=True)
    }
    return {
        **overall,
        **_pooled(every),
        "queries": len(every),
        "controls": {name: figures for name, figures in controls.items() if figures},
        "per_class": per_class,
        "recall": RECALLS.round(2).tolist(),
        "precision": _curve(by_class, "first"),
        "precision_marked": _curve(by_class, "marked"),
        "precision_control": _curve(by_class, "control"),
    }


def _means(rows: Sequence[Mapping[str, float]]) -> Report:
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def _pooled(outcomes: Sequence[Outcome]) -> Report:
    overlaps = [overlap for outcome in outcomes for overlap in outcome.overlaps]
    return {"iou": float(np.median(overlaps)) if overlaps else 0.0, **_peaks(outcomes, "inside")}


def _peaks(outcomes: Sequence[Outcome], field: str) -> dict[str, float | None]:
    """The mean of a field of `Peak` for each kind of map, or None where there was no such map."""
    every = [peak for outcome in outcomes for peak in outcome.peaks]
    shares = {kind: [getattr(p, field) for p in every if p.kind == kind] for kind in KINDS}
    return {kind: float(np.mean(values)) if values else None for kind, values in shares.items()}


def _counts(outcomes: Sequence[Outcome]) -> Report:
    counted = float(np.mean([len(outcome.offered) for outcome in outcomes]))
    return {"count": counted, "wanted": outcomes[0].wanted}


def _curve(by_class: Mapping[str, Sequence[Outcome]], ranking: str) -> list[float]:
    curves = [
        np.mean([matching.precision_at_recalls(getattr(o, ranking), o.wanted) for o in group], 0)
        for group in by_class.values()
    ]
    return [float(precision) for precision in np.mean(curves, axis=0)]
