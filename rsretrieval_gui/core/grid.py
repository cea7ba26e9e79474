"""The grid of cells on which a scene's features are stored.

A *window* is a box of cells. Windows travel as an (n, 4) array of col, row, width, height.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bools, Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box, Point

SLACK = 0.51
"""In pixels. Cells' edges are rounded to whole pixels, which must not pull in another cell."""


@dataclass(frozen=True)
class Tiling:
    """The side of a tile and the step between tiles, in pixels."""

    tile: int = 192
    stride: int = 96

    def __post_init__(self) -> None:
        if not 8 <= self.stride <= self.tile <= 4096:
            raise RetrievalError(
                f"A tile of {self.tile} px at stride {self.stride} can't be used: both must lie "
                "between 8 and 4096, and a stride above the tile size would leave gaps."
            )


class Grid(NamedTuple):
    width: int
    height: int
    """The scene's size in source pixels."""
    cell_width: float
    cell_height: float
    """A cell's size in source pixels. They differ where pixels are not square on the ground."""

    @property
    def cells(self) -> Box:
        """All cells. Those on the right and bottom edges may reach past the scene."""
        cols, rows = (
            (self.width - SLACK) / self.cell_width,
            (self.height - SLACK) / self.cell_height,
        )
        return Box(0, 0, math.ceil(cols), math.ceil(rows))

    def to_cells(self, points: Floats) -> Floats:
        """(n, 2) source positions as fractional cell positions."""
        return points / (self.cell_width, self.cell_height)

    def to_pixels(self, points: Ints | Floats) -> Floats:
        """(n, 2) fractional cell positions as source positions."""
        return points * (self.cell_width, self.cell_height)

    def span(self, window: Box) -> Box:
        """The source pixels under `window`, not clipped to the scene."""
        col, row = round(window.col * self.cell_width), round(window.row * self.cell_height)
        right, bottom = window.right * self.cell_width, window.bottom * self.cell_height
        return Box(col, row, round(right) - col, round(bottom) - row)

    def box(self, window: Box) -> Box:
        """The source pixels under `window` that lie in the scene."""
        return Box(*self.boxes(np.array([window]))[0].tolist())

    def boxes(self, windows: Ints) -> Ints:
        """As `box`, for (n, 4) windows."""
        starts, ends = (
            np.rint(self.to_pixels(corners)).astype(np.int64)
            for corners in (windows[:, :2], windows[:, :2] + windows[:, 2:])
        )
        return np.hstack([starts, np.minimum(ends, self[:2]) - starts])

    def window(self, box: Box) -> Box:
        """The smallest window that holds the part of `box` inside the scene."""
        col = max(0, math.floor((box.col + SLACK) / self.cell_width))
        row = max(0, math.floor((box.row + SLACK) / self.cell_height))
        right = min(self.cells.width, math.ceil((box.right - SLACK) / self.cell_width))
        bottom = min(self.cells.height, math.ceil((box.bottom - SLACK) / self.cell_height))
        col, row = min(col, self.cells.width - 1), min(row, self.cells.height - 1)
        return Box(col, row, max(1, right - col), max(1, bottom - row))

    def area(self, windows: Ints | Floats) -> Floats:
        """How many cells' worth of each window lies in the scene."""
        extent = self.width / self.cell_width, self.height / self.cell_height
        ends = np.minimum(windows[:, :2] + windows[:, 2:], extent)
        return (ends - windows[:, :2].clip(0)).clip(0).prod(axis=1)

    def runs(self, outline: tuple[Point, ...]) -> Floats:
        """Thin fractional windows that together fill a polygon. They fill a box exactly."""
        start = self.to_cells(np.array(outline))
        end = np.roll(start, -1, axis=0)
        top, bottom = max(0, start[:, 1].min()), min(self.cells.height, start[:, 1].max())
        lines = max(1, math.ceil(4 * (bottom - top)))
        thickness = (bottom - top) / lines
        runs = []
        for row in top + thickness * (np.arange(lines) + 0.5):
            cut = (start[:, 1] <= row) != (end[:, 1] <= row)
            (x0, y0), (x1, y1) = start[cut].T, end[cut].T
            for left, right in np.sort(x0 + (row - y0) * (x1 - x0) / (y1 - y0)).reshape(-1, 2):
                runs.append((left, row - thickness / 2, right - left, thickness))
        return np.array(runs).reshape(-1, 4)

    def sliding(self, size: tuple[float, float], step: float, unit: int = 1) -> "WindowGrid":
        """Windows of about `size` (cols, rows), `step` times their size apart, in whole `unit`s."""
        axes = []
        for wanted, length in zip(size, self.cells[2:], strict=True):
            side = min(unit * max(1, round(wanted / unit)), length)
            stride = unit * max(1, math.floor(side / unit * step + 0.5))
            starts = np.arange(0, length - side + 1, stride)
            flush = starts if starts[-1] == length - side else np.append(starts, length - side)
            axes.append((flush, side))
        (cols, width), (rows, height) = axes
        return WindowGrid(cols, rows, width, height)


class WindowGrid(NamedTuple):
    """Equal windows at regular steps, the last ones flush with the far edges. Row-major."""

    cols: Ints
    rows: Ints
    width: int
    height: int

    @property
    def size(self) -> int:
        return len(self.cols) * len(self.rows)

    @property
    def shape(self) -> tuple[int, ...]:
        """Its windows' size and steps, which tell two whole grids of a scene apart."""
        return self.width, self.height, *self.cols[:2], *self.rows[:2]

    def windows(self, numbers: Ints | None = None) -> Ints:
        rows, cols = np.divmod(
            np.arange(self.size) if numbers is None else numbers, max(1, len(self.cols))
        )
        return np.column_stack(
            np.broadcast_arrays(self.cols[cols], self.rows[rows], self.width, self.height)
        )

    def touching(self, box: Box) -> "WindowGrid":
        """Only the windows that share a cell with `box`."""
        cols = self.cols[(self.cols < box.right) & (self.cols + self.width > box.col)]
        rows = self.rows[(self.rows < box.bottom) & (self.rows + self.height > box.row)]
        return self._replace(cols=cols, rows=rows)

    def nearest(self, centres: Floats) -> Ints:
        """The number of the window whose centre is nearest to each (n, 2) cell position."""
        col = np.searchsorted((self.cols[1:] + self.cols[:-1] + self.width) / 2, centres[:, 0])
        row = np.searchsorted((self.rows[1:] + self.rows[:-1] + self.height) / 2, centres[:, 1])
        return row * len(self.cols) + col


def centres(windows: Ints | Floats) -> Floats:
    return windows[:, :2] + windows[:, 2:] / 2


def overlapping(windows: Ints | Floats, box: Box) -> Bools:
    """Which of `windows` share a cell with `box`."""
    col, row, width, height = windows.T
    return (
        (col < box.right) & (col + width > box.col) & (row < box.bottom) & (row + height > box.row)
    )
