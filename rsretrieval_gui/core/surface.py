"""Numbers spread over part of a scene, such as a heatmap or a score layer."""

from typing import NamedTuple

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.shapes import Box


class Surface(NamedTuple):
    scene: str
    box: Box
    """The source pixels that `values` span evenly. It may reach a little past the scene's edge."""
    values: Floats
    """(rows, cols), NaN where there is no data."""
