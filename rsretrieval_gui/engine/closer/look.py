"""A search for things: the first ranking, then the fine network's pass, then the strong one's."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from msgspec import structs

from rsretrieval_gui.core.arrays import Ints
from rsretrieval_gui.core.errors import RetrievalError, WeightsUnavailableError
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.wording import listed
from rsretrieval_gui.engine.closer import budget
from rsretrieval_gui.engine.closer.magnifier import Magnifier, Networks
from rsretrieval_gui.engine.closer.plan import Plan, examples_for, plan_for
from rsretrieval_gui.engine.closer.plane import SHEET, Plane, among, once_each
from rsretrieval_gui.engine.closer.sighting import Sighting, fine_pass, strong_pass
from rsretrieval_gui.engine.closer.things import as_results, marks_on, rank
from rsretrieval_gui.engine.index.lazy import LazyDevice, LazyModel
from rsretrieval_gui.engine.query.refinement import on_one_thread, refined_search
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.scope import limits_of
from rsretrieval_gui.engine.query.search import search
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.features.closer import CELL, DINOV2, Fine, Strong
from rsretrieval_gui.search.objects.boxes import NO_BOXES
from rsretrieval_gui.storage.looks import LookCache

QUICK_CANDIDATES = 1500
"""So many of each pass's are ranked again at once after a mark, before the ground is."""
LEADS = 2000
"""Where there is too much ground, it is chosen by this many hits of the first ranking."""
NO_STRONG_NETWORK = (
    f"The stronger network was not used, so hits and their count are less sure. Its weights could "
    f"not be downloaded: put model.safetensors from {DINOV2.page} in a folder. Choose that folder "
    "in the window, or run 'rsretrieval weights FOLDER'."
)
UNSEEN = "The closer look took in the likeliest {:.0%} of the ground. The rest is not counted."
NOT_COUNTED = "Hits on {} had no closer look. They are rough tiles, and are not counted."


class _Finished(NamedTuple):
    """The last closer look, whose candidates can be ranked again at once."""

    plan: Plan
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
        self._last: _Finished | None = None
        self._download_failed = False

    def search(self, take: Callable[[], Snapshot], query: Query, writable: bool) -> Steps[Results]:
        """Each ranking but the last is the `interim` of a step."""
        started = time.perf_counter()

        def timed(results: Results) -> Results:
            return replace(results, seconds=time.perf_counter() - started)

        if again := self._ranked_again(take(), query):
            yield Progress("Looking closer", 0, 0, interim=timed(again))
        first = yield from refined_search(take, query, writable)
        if not (plan := plan_for(snapshot := take(), first)):
            return first
        if not again:
            yield Progress("Looking closer", 0, 0, interim=first)
        try:
            looked = self._look(snapshot, first, plan, quietly=bool(again))
            return timed((yield from on_one_thread(looked)))
        except RetrievalError as error:
            return replace(first, notes=(f"There was no closer look. {error}", *first.notes))

    def _ranked_again(self, snapshot: Snapshot, query: Query) -> Results | None:
        if not (last := self._last) or last.first.ground is not snapshot.ground:
            return None
        asked = last.first.query
        free = {name: getattr(asked, name) for name in ("relevant", "wrong", "top", "look")}
        if not asked.asks_as(structs.replace(query, **free)) or query.look == 0:
            return None
        limits = limits_of(snapshot.ground, query, last.first.targets, last.first.limits.areas)
        first = replace(last.first, query=query, limits=limits)
        ranked = rank(last.plane, first, last.sightings)
        return as_results(last.plane, first, last.sightings, ranked, last.unseen)

    def _look(
        self, snapshot: Snapshot, first: Results, plan: Plan, quietly: bool
    ) -> Steps[Results]:
        magnifier, query = self._magnifier(plan), first.query
        plane, marked = magnifier.plane, marks_on(magnifier.plane, query)
        searched = [name for name in first.targets if name in plane.numbers]
        subject = yield from magnifier.subject(examples_for(first))
        sheets, unseen = yield from _sheets(snapshot, first, plane, searched)
        first = replace(first, notes=_notes(first, plane, unseen))

        sightings = [(yield from fine_pass(magnifier, subject, sheets, marked))]
        ranked = rank(plane, first, sightings)
        interim = None if quietly else as_results(plane, first, sightings, ranked, unseen)
        yield Progress("Looking closer", 1, 1, interim=interim)
        try:
            if self._download_failed and not DINOV2.find():  # A mark must not wait to fail again.
                raise WeightsUnavailableError(NO_STRONG_NETWORK)
            blocks = budget.strong_blocks(magnifier, query, searched, ranked.boxes)
            sightings += [
                (yield from strong_pass(magnifier, subject, sightings[0], blocks, marked))
            ]
            self._download_failed = False
        except WeightsUnavailableError:
            self._download_failed = True
            first = replace(first, notes=(NO_STRONG_NETWORK, *first.notes))
        else:
            yield Progress("Checking the likeliest ground", 1, 1)
            ranked = rank(plane, first, sightings)
        few = [sighting.rows(slice(QUICK_CANDIDATES)) for sighting in sightings]
        self._last = _Finished(plan, plane, first, few, unseen)
        return as_results(plane, first, sightings, ranked, unseen)

    def _magnifier(self, plan: Plan) -> Magnifier:
        known = self._magnifiers.get(plan)
        if not known or known.fine.cell_count > budget.MOST_CELLS:
            plane = Plane(plan.scenes, plan.scale, plan.zoom)
            known = Magnifier.of(plane, plan.reference, self._networks, self._cache)
            self._magnifiers[plan] = known
        return known


def _sheets(
    snapshot: Snapshot, first: Results, plane: Plane, searched: list[str]
) -> Steps[tuple[Ints, float]]:
    """Those that the fine network is to see, likeliest first; and the share that is left out."""
    areas = {name: area.box for name, area in first.limits.areas.items()}
    parts = [plane.pieces(name, SHEET, areas.get(name)) for name in searched]
    cells = sum(
        len(part) * plane.sheet_cells(name) * first.scene(name).valid_fraction
        for name, part in zip(searched, parts, strict=True)
    )
    every, share = np.vstack(parts), min(1, budget.fine_cells(first.query) / max(cells, 1))
    hits = first.hits
    if share < 1:
        hits = (yield from search(snapshot, structs.replace(first.query, top=LEADS))).hits
    leads = plane.under(
        np.vstack([NO_BOXES, *(plane.place({h.tile.scene: [h.tile.box]}) for h in hits)]), SHEET
    )
    return once_each(leads[among(leads, every)], every)[: int(share * len(every) + 0.5)], 1 - share


def _notes(first: Results, plane: Plane, unseen: float) -> tuple[str, ...]:
    notes = [UNSEEN.format(min(max(1 - unseen, 0.01), 0.99))] if unseen else []
    if rough := dict.fromkeys(
        h.tile.scene for h in first.hits if h.tile.scene not in plane.numbers
    ):
        notes.append(NOT_COUNTED.format(listed(rough)))
    return (*notes, *(note for note in first.notes if note not in first.tile_notes))
