"""One hit for each spot, however many windows overlap it."""

import numpy as np

from rsretrieval_gui.core.arrays import Ints


def distinct_spots(scenes: Ints, windows: Ints, limit: int) -> Ints:
    """The first `limit` rows that overlap no earlier row that was kept.

    `windows` is (n, 4), best first, and of one size within each of the `scenes` (n,).
    """
    kept: list[int] = []
    # Kept windows don't overlap, so a square of one window's size holds the corner of one at most.
    corners: dict[tuple[int, int, int], tuple[int, int]] = {}
    around = [(across, down) for across in (0, -1, 1) for down in (0, -1, 1)]
    rows = zip(scenes.tolist(), windows.tolist(), strict=True)
    for number, (scene, (col, row, width, height)) in enumerate(rows):
        x, y = col // width, row // height
        for across, down in around:
            other = corners.get((scene, x + across, y + down))
            if other and abs(other[0] - col) < width and abs(other[1] - row) < height:
                break
        else:
            corners[scene, x, y] = col, row
            kept.append(number)
            if len(kept) == limit:
                break
    return np.array(kept, dtype=np.int64)
