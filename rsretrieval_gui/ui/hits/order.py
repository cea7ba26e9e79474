"""Fitting a new ranking round the rows that must stay where they are."""

from collections.abc import Sequence

import numpy as np
import shapely

from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.engine.query.results import Hit


def merged(
    rows: list[Hit], held: set[int], coming: list[Hit], query: Query, things: bool
) -> list[Hit]:
    """`coming` in its order, but with the `held` rows in their places, and no place twice.

    Tiles that overlap are one place. With `things` they are not, since things may touch.
    """
    fresh = {hit.tile: hit for hit in coming}
    kept = {row: fresh.get(rows[row].tile, rows[row]) for row in held}
    tiles = {hit.tile for hit in kept.values()}
    rivals = [
        view
        for hit in kept.values()
        if not (things and (hit.tile in fresh or query.mark_of(hit.tile) == "wrong"))
        for view in hit.views
    ]
    doubles = _doubles([hit.tile for hit in coming], rivals, things)
    rest = (
        hit
        for number, hit in enumerate(coming)
        if hit.tile not in tiles and (hit.mark or number not in doubles)
    )
    # Where the new ranking is too short to reach a held row, old rows fill the gap.
    head = [kept.get(row) or next(rest, rows[row]) for row in range(max(held, default=-1) + 1)]
    return head + list(rest)


def _doubles(tiles: Sequence[Tile], rivals: Sequence[Tile], things: bool) -> set[int]:
    """Which of `tiles` overlap a rival, or with `things`, hold its centre while it holds theirs.

    There may be thousands of each.
    """
    every, count = [*tiles, *rivals], len(tiles)
    scenes = np.unique([tile.scene for tile in every], return_inverse=True)[1]
    starts, sizes = np.hsplit(np.array([tile.box for tile in every], int).reshape(-1, 4), 2)
    # With the scenes laid side by side, one tree serves them all.
    starts[:, 0] += scenes * 2 * (np.abs(starts) + sizes).max(initial=0)
    boxes = shapely.box(*starts.T, *(starts + sizes - 0.5).T)  # Touching is not overlapping.
    own, other = shapely.STRtree(boxes[count:]).query(boxes[:count])
    if things:
        centres, other = starts + sizes / 2, other + count
        reach = np.minimum(sizes[own], sizes[other]) / 2
        own = own[(np.abs(centres[own] - centres[other]) < reach).all(axis=1)]
    return set(own.tolist())
