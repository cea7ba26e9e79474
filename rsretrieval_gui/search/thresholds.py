"""Where to cut scores, before the analyst has chosen."""

import numpy as np

from rsretrieval_gui.core.arrays import Floats


def upper_otsu(scores: Floats, least: float = 0.5) -> float:
    """Otsu's split of the better half of the scores.

    What is sought is seldom half of a scene, and a split of all scores would only part its two
    commonest kinds of ground. For a rare thing, it is at least the share `least` of the way
    from the median to the top.
    """
    scores = np.sort(scores)[len(scores) // 2 :]
    if len(scores) < 2:
        return float(scores.sum())
    below = np.arange(1, len(scores), dtype=float)
    between = np.cumsum(scores - scores.mean())[:-1] ** 2 / (below * below[::-1])
    floor = scores[0] + least * (np.quantile(scores, 0.995) - scores[0])
    return float(max(scores[between.argmax() :][:2].mean(), floor))
