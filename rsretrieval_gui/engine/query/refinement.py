"""A search that answers at once from what is stored, and then stores what it lacked."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from threadpoolctl import ThreadpoolController

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.build import IndexReport, build
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.search import maps_to_build, search
from rsretrieval_gui.engine.query.snapshot import Snapshot

_THREADS = ThreadpoolController()


def refined_search(take: Callable[[], Snapshot], query: Query, writable: bool) -> Steps[Results]:
    """Where the first ranking finds damage, or needs a coarser level, a second one follows.

    The first is then the `interim` of a step. `take` gives the project as it is at the time.
    """
    first = yield from on_one_thread(search(snapshot := take(), query))
    if not (writable and first.improvable):
        return first
    yield Progress("Completing the index", 0, 0, interim=first)
    report = IndexReport()
    try:
        yield from build(snapshot.index, maps_to_build(snapshot, first.targets), None, report)
    except RetrievalError as error:
        return replace(first, notes=(*first.notes, str(error)))
    second = yield from on_one_thread(search(take(), query))
    return replace(second, notes=(*report.notes, *report.problems.values(), *second.notes))


def on_one_thread(steps: Steps[Results]) -> Steps[Results]:
    """A search's products are small, and BLAS threads that wait for a busy core slow it threefold.

    The limit is lifted between steps, when other work may run.
    """
    with closing(steps):
        while True:
            with _THREADS.limit(limits=1, user_api="blas"):
                try:
                    progress = next(steps)
                except StopIteration as end:
                    return end.value
            yield progress
