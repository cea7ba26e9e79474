"""The transfer slot: bringing a query and another modality's tiles into one space."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Metric
from rsretrieval_gui.core.registry import Slot
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.search.centring import Centring
from rsretrieval_gui.search.reference import Projection, Reference


class NoTransferError(RetrievalError):
    """A transfer lacks what it learns from. The message says what to draw or add."""


class Crossing(NamedTuple):
    """All that a transfer may use. Vectors are as the extractor gives them."""

    query: Floats
    source: Reference
    target: Reference
    alignment: Alignment | None
    """From source to target, if one has been learned that works."""
    class_name: str | None
    metric: Metric


class Bridge(NamedTuple):
    """A projection of the example's side and one of the searched side, into one space."""

    name: str
    """Of the transfer. It is empty within one modality."""
    source: Projection
    target: Projection
    exact_query: bool = False
    """Whether the query is expanded only once it has relevant marks.

    That suits a query that a detailed mapping has brought from another sensor: it is a weak match
    to everything, so its neighbours would drown what is particular about it.
    """
    own_scale: bool = False
    """Whether its scores differ in scale from those of a search within a modality."""
    first_stage: Callable[[Floats, Floats], Ints] | None = None
    """For a search in two stages: from the query and some vectors, the coarse distance of each."""
    caveat: str = ""
    """What the analyst should know of hits that were found by it."""


TRANSFERS = Slot[Callable[[Crossing], Bridge]]("transfers")


def best_transfer(crossing: Crossing, name: str | None) -> Bridge:
    """The transfer of that name, or else the best that has what it learns from.

    Naming a class asks for its modality difference.
    """
    unnamed = [difference] if crossing.class_name else [learned, difference]
    lacks = []
    for transfer in [TRANSFERS[name]] if name else unnamed:
        try:
            return transfer(crossing)
        except NoTransferError as error:
            lacks.append(str(error))
    raise NoTransferError(
        f"To search {crossing.target.modality} scenes with an example from "
        f"{crossing.source.modality}, {'; or '.join(reversed(lacks))}."
    )


def within(centring: Centring, metric: Metric) -> Bridge:
    """The bridge from a modality to itself. Distances are between the vectors as they are."""
    return Bridge("", centring, centring) if metric == "cosine" else Bridge("", np.array, np.array)


def none(crossing: Crossing) -> Bridge:
    """The control: the query is taken as if it came from the target's sensor."""
    caveat = f"No transfer was used, so likeness to {crossing.target.modality} tiles means little."
    return within(crossing.target.centring, crossing.metric)._replace(name="none", caveat=caveat)


def learned(crossing: Crossing) -> Bridge:
    if crossing.alignment is None:
        raise NoTransferError(
            f"add {crossing.source.modality} and {crossing.target.modality} scenes that cover the "
            "same ground, or import a mapping learned in another project"
        )
    alignment = crossing.alignment
    return Bridge("learned", alignment.first, alignment.targets, alignment.detailed, own_scale=True)


def difference(crossing: Crossing) -> Bridge:
    """CM-CBIR: add to the query the target's composite less the source's, for the query's class.

    That carries over all of the query's departure from its class, though some of it is peculiar to
    the query's sensor. Under the cosine, which is our metric and not the paper's, a third is.
    """
    name = query_class(crossing)
    source, target = (side.patches()[name].composite for side in (crossing.source, crossing.target))
    inside = within(crossing.target.centring, crossing.metric).target
    carried = 1 / 3 if crossing.metric == "cosine" else 1.0
    return Bridge(f"difference ({name})", lambda v: inside(target + carried * (v - source)), inside)


LEAST_LIKENESS = 0.3
"""The cosine to a class's composite below which a query is not taken to be of that class."""


def query_class(crossing: Crossing) -> str:
    """The class that was asked for, or else the one most like the query."""
    source, target = crossing.source, crossing.target
    both = f"on both {source.modality} and {target.modality} scenes"
    patches = source.patches()
    shared = [name for name in patches if name in target.patches()]
    if crossing.class_name is not None:
        if crossing.class_name not in shared:
            raise NoTransferError(f"draw training patches of '{crossing.class_name}' {both}")
        return crossing.class_name
    query = source.centring(crossing.query.mean(0))
    likeness = {name: float(source.centring(patches[name].composite) @ query) for name in shared}
    if max(likeness.values(), default=0) < LEAST_LIKENESS:
        raise NoTransferError(f"draw a few training patches of what you are looking for {both}")
    return max(likeness, key=likeness.__getitem__)
