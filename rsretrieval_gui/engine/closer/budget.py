"""How much ground each network of the closer look sees, and which."""

import math
from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.closer.magnifier import Magnifier
from rsretrieval_gui.engine.closer.plane import PANEL, Plane, among, once_each
from rsretrieval_gui.engine.closer.sighting import CORE
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.query.search import search
from rsretrieval_gui.engine.query.snapshot import Snapshot
from rsretrieval_gui.search.objects.boxes import NO_BOXES, scaled
from rsretrieval_gui.search.objects.cell_map import BLOCK

FINE_CELLS, MOST_CELLS = 1_250_000, 4_000_000
"""How many the fine network sees by default, and at most, which takes 1 GB of memory."""
HELD_CELLS = 5_000_000
"""When a network has more in memory, from several searches, they are let go."""
LEADS = 2000
"""Where there is too much ground, it is chosen by this many hits of the first ranking."""
BLOCKS_A_MEGAPIXEL, FEWEST_BLOCKS, MOST_BLOCKS = 18, 150, 1500
"""How many the strong network sees by default."""
MARKS_TO_DOUBLE = 60
"""Marks show that the search matters, so each buys a little more looking, up to twice as much."""


def fine_panels(snapshot: Snapshot, first: Results, plane: Plane) -> Steps[tuple[Ints, float]]:
    """Those that the fine network is to see, likeliest first; and the share that is left out."""
    look, areas = first.query.look, {name: area.box for name, area in first.limits.areas.items()}
    wanted = MOST_CELLS if look == "all" else FINE_CELLS * max(1, (look or 0) / MOST_BLOCKS)
    parts = {n: plane.pieces(n, PANEL, areas.get(n)) for n in first.targets if n in plane.numbers}

    def affordable() -> float:
        cells = sum(len(part) * plane.panel_cells(name) for name, part in parts.items())
        return min(1, min(wanted, MOST_CELLS) / max(cells, 1))

    hits = first.hits
    if affordable() < 1:
        parts = {n: _with_data(snapshot.index[n], plane, part) for n, part in parts.items()}
        hits = (yield from search(snapshot, replace(first.query, top=LEADS))).hits
    boxes = np.vstack([NO_BOXES, *(plane.place({h.tile.scene: [h.tile.box]}) for h in hits)])
    every, leads, share = np.vstack([*parts.values()]), plane.under(boxes, PANEL), affordable()
    return once_each(leads[among(leads, every)], every)[: round(share * len(every))], 1 - share


def _with_data(one: FeatureMap, plane: Plane, panels: Ints) -> Ints:
    """Those with data at any of 4 x 4 places."""
    if one.scene.valid_fraction == 1:
        return panels
    steps = (np.indices((4, 4)).reshape(2, -1).T + 0.5) / 4
    points = ((panels[:, None] + steps) * PANEL).reshape(-1, 2)
    pixels = plane.in_pixels(np.hstack([points, np.zeros_like(points)]))[:, :2] + 0.5
    return panels[one.sees(pixels, through_cloud=True).reshape(len(panels), -1).any(1)]


def strong_blocks(magnifier: Magnifier, first: Results, best_first: Floats) -> Ints:
    """The blocks under the best of these boxes.

    The reference's scenes and the others have a budget each, so that adding a scene takes nothing
    from the ground that the scores rest on.
    """
    plane, query, cores = magnifier.plane, first.query, scaled(best_first, CORE)
    searched = first.targets.keys() & plane.numbers.keys()
    if query.look is not None:
        return plane.under(cores if query.look == "all" else cores[: query.look], BLOCK)
    effort = min(2, 1 + (len(query.relevant) + len(query.wrong)) / MARKS_TO_DOUBLE)
    own, parts = magnifier.in_reference(cores), []
    reference = searched & set(magnifier.reference)
    for rows, names in ((own, reference), (~own, searched - reference)):
        count = np.clip(BLOCKS_A_MEGAPIXEL * _megapixels(plane, names), FEWEST_BLOCKS, MOST_BLOCKS)
        parts.append(plane.under(cores[rows], BLOCK)[: math.ceil(effort * count)])
    return np.vstack(parts)


def _megapixels(plane: Plane, names: Collection[str]) -> float:
    scenes = (plane.scenes[plane.numbers[name]] for name in names)
    return sum(scene.width * scene.height * scene.valid_fraction for scene in scenes) / 1e6
