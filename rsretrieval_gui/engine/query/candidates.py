"""The best windows of the scenes that share a scorer: all of them scored, or a shortlist."""

from typing import NamedTuple, Self

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.index.feature_map import MOSTLY
from rsretrieval_gui.engine.index.shortlist import shortlist
from rsretrieval_gui.engine.query.scope import Limits
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.engine.query.targets import Target
from rsretrieval_gui.search.pooling import chunks


class Candidates(NamedTuple):
    """Windows, one to a row."""

    scenes: Ints
    """Places in the list of targets."""
    windows: Ints
    vectors: Floats
    """Across the scorer's bridge."""
    scores: Floats
    merit: Floats
    """What they were chosen by: see `QueryScorer.merit`."""

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, which: Ints) -> "Candidates":
        return Candidates(*(column[which] for column in self))  # type: ignore[arg-type]

    def best(self, count: int) -> "Candidates":
        if len(self.merit) <= count:
            return self
        return self.rows(np.sort(np.argpartition(-self.merit, count)[:count]))


def gather(
    snapshot: Snapshot, targets: list[Target], limits: Limits, count: int
) -> Steps[Candidates]:
    """The best `count` windows of all these targets."""
    grids = {target.map: limits.narrowed(target.map, target.windows) for target in targets}
    # Codes cover whole scenes, so look-alikes outside an area would use up a shortlist.
    probes = targets[0].scorer.probes
    listed = (
        {} if limits.areas else shortlist(snapshot.index, grids, probes, count, snapshot.device)
    )
    parts: list[Candidates] = []
    for place, (one, grid) in enumerate(grids.items()):
        short = listed.get(one)
        for numbers in chunks(grid.size if short is None else len(short), one.cost(grid)):
            windows = grid.windows(numbers) if short is None else short[numbers]
            parts.append(_scored(place, targets[place], windows[limits.allowed(one, windows)]))
            if sum(len(part.merit) for part in parts) > 5 * count:
                parts = [Candidates.joined(parts).best(count)]
            yield Progress("Searching", place, len(grids))
    return Candidates.joined(parts).best(count)


def _scored(place: int, target: Target, windows: Ints) -> Candidates:
    vectors, shares = target.map.pool(windows)
    if not (held := shares > MOSTLY).all():
        windows, vectors = windows[held], vectors[held]
    across = target.scorer.bridge.target(vectors)
    scores = target.scorer.projected(across)
    merit = target.scorer.merit(vectors, scores)
    return Candidates(np.full(len(windows), place), windows, across, scores, merit)
