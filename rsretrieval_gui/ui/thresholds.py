"""The thresholds that the analyst has set, each with the scores that it was set on."""

from typing import NamedTuple

from msgspec.structs import replace

from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.engine.query.results import Results


class Threshold(NamedTuple):
    """It means something only for the query and the scale of scores that it was set on."""

    query: Query
    value: float
    scale: str
    """As `scale_of` gives it. Empty if it is not known, and then taken to be unchanged."""


def scale_of(results: Results) -> str:
    """The features, codes, metric and transfers behind the scores."""
    method, extractor = results.query.method, results.snapshot.catalogue.extractor
    transfers = sorted({matcher.bridge.name for matcher in results.matchers.values()})
    return ", ".join(filter(None, [extractor.fingerprint, method.codes, method.metric, *transfers]))


class Thresholds:
    def __init__(self) -> None:
        self.latest: Threshold | None = None
        self._earlier: dict[tuple[Query, str], float] = {}

    def for_scores_of(self, results: Results) -> float | None:
        """The last one that was set on these very scores, which undo can bring back."""
        found = (self._earlier.get(_scores(results.query, s)) for s in (scale_of(results), ""))
        return next((value for value in found if value is not None), None)

    def keep(self, threshold: Threshold) -> None:
        self.latest = threshold
        self._earlier.pop(_scores(threshold.query, ""), None)
        self._earlier[_scores(threshold.query, threshold.scale)] = threshold.value


def _scores(query: Query, scale: str) -> tuple[Query, str]:
    """All that a place's score depends on."""
    return replace(query, scope=Scope(), top=None), scale
