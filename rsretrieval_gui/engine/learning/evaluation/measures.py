"""Adding up the measures of many rankings."""

from typing import Any

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.search import metrics

Report = dict[str, Any]
"""Plain JSON values."""


class Measures:
    def __init__(self, classes: tuple[str, ...]) -> None:
        self._classes = classes
        self._confusion = np.zeros((len(classes),) * 2, int)
        self._rows: list[tuple[float, Floats, Floats]] = []

    def add(self, label: int, ranked: Ints) -> None:
        """A query's class, and those of its ranking. One with nothing to find is not counted."""
        if (relevant := ranked == label).any():
            self._confusion[label, ranked[0]] += 1
            self._rows.append(
                (
                    metrics.average_precision(relevant),
                    metrics.precision_at_cuts(relevant),
                    metrics.precision_at_recalls(relevant),
                )
            )

    def brief(self) -> Report:
        if not self._rows:
            return {"map": None, "precision_at_10": None}
        return {key: self.report()[key] for key in ("map", "precision_at_10")}

    def report(self) -> Report:
        if not self._rows:
            raise RetrievalError("There are too few examples: no query has anything left to find.")
        mean, at_cuts, at_recalls = (
            np.mean(part, axis=0) for part in zip(*self._rows, strict=True)
        )
        precision_at = dict(zip(map(str, metrics.CUTS), at_cuts.tolist(), strict=True))
        return {
            "map": float(mean),
            "precision_at_10": precision_at["10"],
            "queries": len(self._rows),
            "precision_at": precision_at,
            "recall": metrics.RECALLS.round(2).tolist(),
            "precision": at_recalls.tolist(),
            "classes": list(self._classes),
            "confusion": self._confusion.tolist(),
        }
