"""How much ground each network of the closer look sees, and which."""

import math
from collections.abc import Collection

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.engine.closer.magnifier import Magnifier
from rsretrieval_gui.engine.closer.plane import Plane
from rsretrieval_gui.engine.closer.sighting import CORE
from rsretrieval_gui.search.objects.boxes import scaled
from rsretrieval_gui.search.objects.cell_map import BLOCK

FINE_CELLS, MOST_CELLS = 1_250_000, 4_000_000
"""How many the fine network sees by default, and at most, which takes 1 GB of memory."""
BLOCKS_A_MEGAPIXEL, FEWEST_BLOCKS, MOST_BLOCKS = 18, 150, 1500
"""How many the strong network sees by default."""
MARKS_TO_DOUBLE = 60
"""Marks show that the search matters, so each buys a little more looking, up to twice as much."""


def fine_cells(query: Query) -> int:
    if query.look == "all":
        return MOST_CELLS
    return int(np.clip(FINE_CELLS * (query.look or 0) / MOST_BLOCKS, FINE_CELLS, MOST_CELLS))


def strong_blocks(
    magnifier: Magnifier, query: Query, searched: Collection[str], best_first: Floats
) -> Ints:
    """The blocks under the best of these candidates' boxes.

    The reference's scenes and the others have a budget each, so that adding a scene takes nothing
    from the ground that the scores rest on.
    """
    plane, cores = magnifier.plane, scaled(best_first, CORE)
    if query.look is not None:
        return plane.under(cores if query.look == "all" else cores[: query.look], BLOCK)
    effort = min(2, 1 + (len(query.relevant) + len(query.wrong)) / MARKS_TO_DOUBLE)
    own, parts = magnifier.in_reference(cores), []
    reference = set(searched) & set(magnifier.reference)
    for rows, names in ((own, reference), (~own, set(searched) - reference)):
        count = np.clip(BLOCKS_A_MEGAPIXEL * _megapixels(plane, names), FEWEST_BLOCKS, MOST_BLOCKS)
        parts.append(plane.under(cores[rows], BLOCK)[: math.ceil(effort * count)])
    return np.vstack(parts)


def _megapixels(plane: Plane, names: Collection[str]) -> float:
    scenes = (plane.scenes[plane.numbers[name]] for name in names)
    return sum(scene.width * scene.height * scene.valid_fraction for scene in scenes) / 1e6
