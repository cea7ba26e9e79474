"""What dragging and clicking on the map can do."""

from enum import Enum
from typing import NamedTuple


class _Face(NamedTuple):
    text: str
    icon: str
    key: str
    tip: str


class Tool(Enum):
    PAN = _Face("Pan", "hand-back-right-outline", "H", "Drag the map. The right button always does")
    QUERY_BOX = _Face(
        "Query box", "selection-search", "B", "Drag round an example. Shift adds to the query"
    )
    QUERY_POLYGON = _Face(
        "Polygon", "vector-polygon", "P", "Click round an example, and double-click to finish"
    )
    PATCH_BOX = _Face(
        "Training patch", "shape-rectangle-plus", "T", "Drag round an example of the chosen class"
    )
    PATCH_POLYGON = _Face(
        "Training polygon", "shape-polygon-plus", "Shift+T", "Click round an example of the class"
    )
    AREA = _Face("Limit to an area", "crop-free", "L", "Drag round the ground to search in")
    ADD = _Face(
        "Add missed", "plus-box-outline", "D", "Drag round one that was missed, to mark it relevant"
    )
    FIX = _Face(
        "Fix box",
        "vector-square-edit",
        "E",
        "Draw the selected hit's box again, or drag a corner of it",
    )

    @property
    def polygon(self) -> bool:
        return self in (Tool.QUERY_POLYGON, Tool.PATCH_POLYGON)

    @property
    def marks(self) -> bool:
        return self in (Tool.ADD, Tool.FIX)

    @property
    def trains(self) -> bool:
        return self in (Tool.PATCH_BOX, Tool.PATCH_POLYGON)
