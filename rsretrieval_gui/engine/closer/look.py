"""A search for things: the first ranking, then the fine network's pass, then the strong one's."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache
from msgspec import structs

from rsretrieval_gui.core.errors import RetrievalError, WeightsUnavailableError
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.closer import budget
from rsretrieval_gui.engine.closer.magnifier import Magnifier, Networks
from rsretrieval_gui.engine.closer.plan import Plan, examples_for, plan_for
from rsretrieval_gui.engine.closer.plane import Plane
from rsretrieval_gui.engine.closer.ranking import Ranking, marks_on, rank
from rsretrieval_gui.engine.closer.sighting import Sighting, fine_pass, strong_pass
from rsretrieval_gui.engine.closer.things import as_results
from rsretrieval_gui.engine.index.lazy import LazyDevice, LazyModel
from rsretrieval_gui.engine.query.refinement import on_one_thread, refined_search
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.scope import limits_of
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.features.closer import CELL, DINOV2, Fine, Strong
from rsretrieval_gui.storage.looks import LookCache

QUICK_PROPOSALS = 1500
"""So many of each pass's are ranked again at once after a mark, before the ground is."""
UNFINISHED = "The stronger network could not finish, so hits and their count are less sure."
NO_STRONG_NETWORK = (
    f"The stronger network was not used, so hits and their count are less sure. Its weights could "
    f"not be downloaded: put model.safetensors from {DINOV2.page} in a folder. Choose that folder "
    "in the window, or run 'rsretrieval weights FOLDER'."
)


class _Shown(NamedTuple):
    """The last ranking of things, whose proposals can be ranked again at once."""

    plane: Plane
    first: Results
    sightings: list[Sighting]
    unseen: float


class CloserLook:
    """Runs a project's searches, and keeps in memory what the next one can use."""

    def __init__(self, device: LazyDevice, cache: LookCache) -> None:
        self._networks = Networks(
            *(LazyModel(e, device) for e in (Fine(), Fine(CELL // 2), Strong()))
        )
        self._cache = cache
        self._magnifiers: LRUCache[Plan, Magnifier] = LRUCache(2)
        self._last: _Shown | None = None
        self._download_failed = False

    def search(self, take: Callable[[], Snapshot], query: Query, writable: bool) -> Steps[Results]:
        """Each ranking but the last is the `interim` of a step."""
        started = time.perf_counter()

        def timed(results: Results) -> Results:
            return replace(results, seconds=time.perf_counter() - started)

        if again := self._ranked_again(take(), query):
            yield Progress("Looking closer", 0, 0, interim=timed(again))
        first = yield from refined_search(take, query, writable)
        try:
            if not (plan := plan_for(snapshot := take(), first)):
                return first
            if not again:
                yield Progress("Looking closer", 0, 0, interim=first)
            looked = self._look(snapshot, first, plan, quietly=bool(again))
            return timed((yield from on_one_thread(looked)))
        except RetrievalError as error:
            return replace(first, notes=(f"There was no closer look. {error}", *first.notes))

    def _ranked_again(self, snapshot: Snapshot, query: Query) -> Results | None:
        if not (last := self._last) or query.look == 0:
            return None
        first, features = last.first, snapshot.index.extractor.fingerprint
        free = {name: getattr(first.query, name) for name in ("relevant", "wrong", "top", "look")}
        same_project = first.ground is snapshot.ground and first.features == features
        if not (same_project and first.query.asks_as(structs.replace(query, **free))):
            return None
        limits = limits_of(first.ground, query, first.targets, first.limits.areas)
        first = replace(first, query=query, limits=limits)
        return as_results(first, rank(last.plane, first, last.sightings), last.unseen)

    def _look(
        self, snapshot: Snapshot, first: Results, plan: Plan, quietly: bool
    ) -> Steps[Results]:
        """With `quietly`, the fine pass gives no ranking: a better one is on show."""
        magnifier = self._magnifier(plan)
        plane, subject = magnifier.plane, (yield from magnifier.subject(examples_for(first)))
        marked = marks_on(plane, first, subject.fine)
        panels, unseen = yield from budget.fine_panels(snapshot, first, plane)
        fine = yield from fine_pass(magnifier, subject, panels, marked)
        ranking = rank(plane, first, [fine])
        interim = None if quietly else self._shown(first, ranking, unseen)
        yield Progress("Looking closer", 1, 1, interim=interim)
        try:
            if self._download_failed and not DINOV2.find():  # A mark must not wait to fail again.
                raise WeightsUnavailableError(NO_STRONG_NETWORK)
            blocks = budget.strong_blocks(magnifier, first, ranking.boxes)
            strong = yield from strong_pass(magnifier, subject, fine, blocks, marked)
        except RetrievalError as error:
            self._download_failed = isinstance(error, WeightsUnavailableError)
            note = NO_STRONG_NETWORK if self._download_failed else f"{UNFINISHED} {error}"
            first = replace(first, notes=(note, *first.notes))
        else:
            self._download_failed = False
            yield Progress("Checking the likeliest ground", 1, 1)
            ranking = rank(plane, first, [fine, strong])
        return self._shown(first, ranking, unseen)

    def _shown(self, first: Results, ranking: Ranking, unseen: float) -> Results:
        """Its proposals are kept, so that a mark is answered at once and never with tiles again."""
        few = [sighting.best(QUICK_PROPOSALS) for sighting in ranking.sightings]
        self._last = _Shown(ranking.plane, first, few, unseen)
        return as_results(first, ranking, unseen)

    def _magnifier(self, plan: Plan) -> Magnifier:
        known = self._magnifiers.get(plan)
        if not known or max(known.fine.cell_count, known.strong.cell_count) > budget.HELD_CELLS:
            plane = Plane(plan.scenes, plan.scale, plan.zoom)
            known = Magnifier.of(plane, plan.reference, self._networks, self._cache)
            self._magnifiers[plan] = known
        return known
