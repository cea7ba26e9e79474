"""Measuring how far two scenes of the same ground are out of register."""

from itertools import product

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import Offset
from rsretrieval_gui.engine.sensors.overlap import FIT_SIDE, LEAST_PAIRS, Overlap
from rsretrieval_gui.search.alignment import Alignment


def measure_offset(overlap: Overlap, region: Box, progress: Progress) -> Steps[Offset]:
    """The shift at which the two scenes agree best, up to about ten cells.

    A mapping fitted on shifted pairs still learns what varies slowly, and that agrees best at the
    true shift. So fit and search alternate, from coarse to fine.
    """
    offset = overlap.offset
    if min(region.width, region.height) < 16:  # A sliver slides out from under itself.
        return offset
    probes = overlap.windows(region, FIT_SIDE, 1, 1000)
    for side, reach, step in ((6, 3, 2.0), (4, 2, 1.0), (2, 1, 1.0), (2, 1, 0.5), (2, 1, 0.5)):
        pairs = overlap.pairs(region, side, 1, 4000, offset)
        if len(pairs.first) < LEAST_PAIRS:
            continue
        alignment = Alignment.fit(*pairs)
        shifts = np.arange(-reach, reach + 1) * step * overlap.cell_metres
        agreement = np.empty((len(shifts),) * 2)
        for (row, north), (col, east) in product(enumerate(shifts), repeat=2):
            moved = replace(offset, east=offset.east + east, north=offset.north + north)
            pairs, clear = overlap.sampled(probes, moved)
            agreement[row, col] = alignment.cosines(*pairs)[clear].sum() / max(1, clear.sum())
            yield progress
        row, col = divmod(int(agreement.argmax()), len(shifts))
        east, north = _peak(shifts, agreement[row], col), _peak(shifts, agreement[:, col], row)
        offset = replace(offset, east=offset.east + east, north=offset.north + north)
    return replace(offset, east=round(offset.east, 1), north=round(offset.north, 1))


def _peak(places: Floats, values: Floats, best: int) -> float:
    """The top of the parabola through the best value and its neighbours."""
    if not 0 < best < len(values) - 1:
        return float(places[best])
    before, top, after = values[best - 1 : best + 2]
    bend = min(before - 2 * top + after, -1e-9)
    return float(places[best] + (places[1] - places[0]) * (before - after) / (2 * bend))
