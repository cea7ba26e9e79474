"""Numbers spread over part of a scene, such as a heatmap or a score layer."""

from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.core.shapes import Box


class Surface(NamedTuple):
    scene: str
    box: Box
    """The source pixels that `values` span evenly. It may reach a little past the scene's edge."""
    values: Floats
    """(rows, cols), NaN where there is no data."""
    excluded: Bools | None = None
    """In a score layer, the ground that is no part of a site, whatever it scores.

    It is marked wrong, or the layer is another modality's and the example's own has seen it.
    """
    own_sensor: bool = True
    """Whether a score layer is of the example's modality and resolution."""
    things: Floats | None = None
    """Where the search counts things: (n, 5) col, row, width, height and chance of each."""

    @property
    def counted(self) -> Floats:
        """The values, with NaN also where they are excluded."""
        return (
            self.values if self.excluded is None else np.where(self.excluded, np.nan, self.values)
        )

    @property
    def step(self) -> Floats:
        """The width and height of one value, in source pixels."""
        return np.divide(self.box[2:], self.values.shape[::-1])

    def centres(self, which: Bools) -> Floats:
        """The (n, 2) source positions of some of the values, row by row."""
        return (np.argwhere(which)[:, ::-1] + 0.5) * self.step + self.box[:2]

    def at(self, points: Floats) -> Floats:
        """The values at (n, 2) source positions, and NaN outside them."""
        col, row = np.nan_to_num((points - self.box[:2]) // self.step, nan=-1).astype(np.int64).T
        inside = (col >= 0) & (row >= 0) & (col < self.values.shape[1]) & (row < len(self.values))
        return np.where(inside, self.values[row * inside, col * inside], np.nan)
