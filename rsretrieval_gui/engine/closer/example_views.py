"""The examples, turned and resized, as a network of the closer look sees them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.closer.cell_layer import CellLayer
from rsretrieval_gui.engine.closer.cell_source import Request, window_name
from rsretrieval_gui.engine.closer.plane import Plane
from rsretrieval_gui.engine.index.tiler import filled
from rsretrieval_gui.engine.query.examples import Example
from rsretrieval_gui.features.closer import CELL
from rsretrieval_gui.features.extractor import Extractor
from rsretrieval_gui.imagery import Reader
from rsretrieval_gui.imagery.readers import Readers
from rsretrieval_gui.search.objects.cell_map import CellMap
from rsretrieval_gui.search.objects.views import TRANSFORMS, VERSION, ZOOMS, Ellipse, view

SIDE, PITCH = 10, 24
"""In cells: the side of a view, and the step from one to the next where they are laid out."""
REACH = math.ceil((SIDE / 2 + 2) * CELL * math.sqrt(2) / min(ZOOMS))
"""How many enlarged pixels round an example's centre any view needs, with its halo."""


class ExampleViews:
    def __init__(self, plane: Plane, examples: Sequence[Example]) -> None:
        self._examples = examples
        self._cells = [plane.grid_of(example.scene)[2:] for example in examples]
        self._pictures = [*map(_surroundings, examples, self._cells)]
        sizes = []
        for example, cell, picture in zip(examples, self._cells, self._pictures, strict=True):
            outline = Ellipse.fit(picture, *np.divide(example.box[2:], cell) * CELL)
            sizes.append(outline.extents(TRANSFORMS) / CELL)
        rows = SIDE / 2 + PITCH * np.arange(len(examples) * len(TRANSFORMS))
        self.boxes: Floats = np.column_stack([np.full_like(rows, SIDE / 2), rows, np.vstack(sizes)])
        """Of the thing in each view, on any map that `seen_by` gives."""

    def seen_by(self, layer: CellLayer) -> Steps[CellMap]:
        shape = SIDE, SIDE
        requests = [
            Request(
                example.scene,
                f"views-{VERSION}/{number}/{window_name(cell, example.box)}",
                shape,
                partial(_view, picture, number, layer.extractor),
            )
            for example, cell, picture in zip(
                self._examples, self._cells, self._pictures, strict=True
            )
            for number in range(len(TRANSFORMS))
        ]
        return CellMap.column(np.stack((yield from layer.whitened(requests))), PITCH)


def _view(
    picture: Image.Image, number: int, extractor: Extractor, _: Readers
) -> tuple[Bytes, Bytes]:
    seen = view(picture, number, (SIDE + 2 * extractor.halo) * CELL).reduce(CELL // extractor.cell)
    return np.asarray(seen).transpose(2, 0, 1), np.full((SIDE, SIDE), 255, np.uint8)


def _surroundings(example: Example, cell: tuple[float, float]) -> Image.Image:
    """Enlarged as the plane is, with the example in the middle. A scene's edge is a mirror."""
    box, gain = example.box, CELL / np.array(cell)
    across, down = np.ceil(REACH / gain).astype(int).tolist()
    around = Box(box.col - across, box.row - down, box.width + 2 * across, box.height + 2 * down)
    inside = around.intersection(example.scene.box)
    assert inside
    ends = np.array([inside[:2], (inside.right, inside.bottom), (around.right, around.bottom)])
    (left, top), (right, bottom), (width, height) = (
        np.rint((ends - around[:2]) * gain).astype(int).tolist()
    )
    with Reader(example.scene) as reader:
        pixels = reader.read(inside, (max(1, bottom - top), max(1, right - left)))
    margins = (top, height - bottom), (left, width - right), (0, 0)
    return Image.fromarray(np.pad(filled(pixels).transpose(1, 2, 0), margins, "symmetric"))
