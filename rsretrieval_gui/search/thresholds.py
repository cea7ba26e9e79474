"""Where to cut scores, before the analyst has chosen."""

import numpy as np

from rsretrieval_gui.core.arrays import Floats


def upper_otsu(scores: Floats) -> float:
    """Otsu's split of the better half of the scores.

    What is sought is seldom half of a scene, and a split of all scores would only part its two
    commonest kinds of ground. For a rare thing, it is at least halfway from median to top.
    """
    scores = np.sort(scores)[len(scores) // 2 :]
    if len(scores) < 2:
        return float(scores.sum())
    below = np.arange(1, len(scores), dtype=float)
    between = np.cumsum(scores - scores.mean())[:-1] ** 2 / (below * below[::-1])
    halfway = (scores[0] + np.quantile(scores, 0.995)) / 2
    return float(max(scores[between.argmax() :][:2].mean(), halfway))
