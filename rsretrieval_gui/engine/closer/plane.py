"""Scenes at one magnification, laid one below the other, so that one array operation serves all."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.grid import Grid
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.index.tiler import Tiler
from rsretrieval_gui.features.closer import CELL, Fine
from rsretrieval_gui.features.extractor import Extractor
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.search.objects.boxes import NO_BOXES, centred, cornered
from rsretrieval_gui.search.objects.cell_map import BLOCK

PANEL = Fine.block
"""The side in cells of the squares that the fine network sees. Scenes start on whole panels."""


class Plane:
    """Positions on it are in cells. A *piece* is a square of cells, named by its col and row."""

    def __init__(self, scenes: Sequence[Scene], scale: Scale, zoom: float) -> None:
        """Ground is brought to `scale`, and then enlarged `zoom` times."""
        self.scenes, self._scale, self.zoom = scenes, scale, zoom
        self.numbers = {scene.name: number for number, scene in enumerate(scenes)}
        self._grids = [self.grid_of(scene) for scene in scenes]
        heights = [math.ceil(grid.cells.height / PANEL + 1) * PANEL for grid in self._grids]
        self._tops = np.cumsum([0, *heights])
        width = math.ceil(max(grid.cells.width for grid in self._grids) / PANEL) * PANEL
        self.shape = int(self._tops[-1]) // BLOCK, width // BLOCK
        """Its rows and cols of a `CellMap`'s blocks."""

    def tiler(self, scene: Scene, extractor: Extractor) -> Tiler:
        resolution = None if Scale.of(scene).matches(self._scale) else self._scale.resolution
        return Tiler(scene, extractor, resolution, self.zoom * extractor.cell / CELL)

    def grid_of(self, scene: Scene) -> Grid:
        return self.tiler(scene, Fine()).grid

    def place(self, boxes: Mapping[str, Iterable[Box] | Floats]) -> Floats:
        """Boxes in source pixels, by scene, as centred boxes. Other scenes' are left out."""
        placed = [NO_BOXES]
        for name in filter(self.numbers.__contains__, boxes):
            number = self.numbers[name]
            cells = np.reshape([*boxes[name]], (-1, 4)) / np.tile(self._grids[number][2:], 2)
            placed.append(centred(cells) + np.array([0, self._tops[number], 0, 0]))
        return np.vstack(placed)

    def owners(self, boxes: Floats) -> Ints:
        """The number of the scene in which each centre lies."""
        return (np.searchsorted(self._tops, boxes[:, 1], "right") - 1).clip(0, len(self.scenes) - 1)

    def in_pixels(self, boxes: Floats) -> Ints:
        """The reverse of `place`, clipped to the scenes."""
        owners = self.owners(boxes)
        grids, own = np.array(self._grids)[owners], cornered(boxes)
        own[:, 1] -= self._tops[owners]
        starts = np.rint(own[:, :2] * grids[:, 2:]).clip(0, grids[:, :2] - 1)
        ends = np.rint((own[:, :2] + own[:, 2:]) * grids[:, 2:]).clip(starts + 1, grids[:, :2])
        return np.hstack([starts, ends - starts]).astype(np.int64)

    def pieces(self, name: str, side: int, box: Box | None = None) -> Ints:
        """(n, 2): those of `side` cells that hold a scene, or a box of it."""
        grid, top = self._grids[self.numbers[name]], self._tops[self.numbers[name]]
        window = grid.window(box) if box else grid.cells
        cols = np.arange(window.col // side, math.ceil(window.right / side))
        rows = np.arange(window.row // side, math.ceil(window.bottom / side)) + top // side
        return np.stack(np.meshgrid(cols, rows), -1).reshape(-1, 2)

    def panel_cells(self, name: str) -> float:
        """How many cells one of a scene's panels has, on average."""
        width, height = self._grids[self.numbers[name]].cells[2:]
        return width * height / (math.ceil(width / PANEL) * math.ceil(height / PANEL))

    def under(self, boxes: Floats, side: int) -> Ints:
        """(n, 2): the pieces under the corners of these boxes, once each, in the boxes' order."""
        signs = np.array([(0, 0), (-1, -1), (1, -1), (-1, 1), (1, 1)]) / 2
        owners, corners = self.owners(boxes), boxes[:, None, :2] + signs * boxes[:, None, 2:]
        starts = np.column_stack([np.zeros(len(boxes)), self._tops[owners]])
        ends = starts + np.array([grid.cells[2:] for grid in self._grids])[owners] - 1
        return once_each((corners.clip(starts[:, None], ends[:, None]) // side).reshape(-1, 2))

    def window(self, piece: tuple[int, int], side: int) -> tuple[Scene, Box]:
        """A piece's scene, and its cells in that scene's own grid."""
        col, row = (number * side for number in piece)
        number = int(np.searchsorted(self._tops, row, "right")) - 1
        square = Box(col, row - int(self._tops[number]), side, side)
        window = square.intersection(self._grids[number].cells)
        assert window
        return self.scenes[number], window


def once_each(*pieces: Ints | Floats) -> Ints:
    """The pieces of these (n, 2) arrays in order, without repeats."""
    every = np.vstack(pieces).astype(np.int64)
    return every[np.sort(np.unique(_codes(every), return_index=True)[1])]


def among(pieces: Ints, others: Ints) -> np.ndarray:
    """Which of `pieces` are also in `others`."""
    return np.isin(_codes(pieces), _codes(others))


def _codes(pieces: Ints) -> Ints:
    return pieces[:, 1] << 32 | pieces[:, 0]
