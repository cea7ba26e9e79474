"""What dragging and clicking on the map does."""

from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Patch, Point
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.ui.session import Session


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

    @property
    def polygon(self) -> bool:
        return self in (Tool.QUERY_POLYGON, Tool.PATCH_POLYGON)

    @property
    def trains(self) -> bool:
        return self in (Tool.PATCH_BOX, Tool.PATCH_POLYGON)


def use_shape(session: Session, tool: Tool, patch: Patch, class_name: str, adding: bool) -> None:
    work, query = session.work, session.work.query
    if tool.trains:
        session.edit("Draw a training patch", work.with_patches([TrainingPatch(patch, class_name)]))
    elif tool is Tool.AREA:
        session.ask("Limit the area", replace(query, scope=replace(query.scope, area=patch)))
    elif adding:
        session.ask("Add to the query", replace(query, patches=(*query.patches, patch)))
    else:
        session.ask("Draw a query", fresh(query, patches=(patch,)))


def fresh(query: Query, patches: tuple[Patch, ...] = (), image: str | None = None) -> Query:
    """A new example, searched for as the last one was."""
    return replace(query, patches=patches, image=image, image_modality=None, relevant=(), wrong=())


def rectangle(one: Point, other: Point) -> tuple[Point, ...]:
    (left, right), (top, bottom) = (sorted(pair) for pair in zip(one, other, strict=True))
    return (left, top), (right, top), (right, bottom), (left, bottom)


def reshaped(outline: tuple[Point, ...], corner: int | None, by: Point) -> tuple[Point, ...]:
    """With one corner moved, or with None the whole. A box stays a box."""
    moved = tuple(
        (col + by[0], row + by[1]) if corner in (None, number) else (col, row)
        for number, (col, row) in enumerate(outline)
    )
    is_box = len(outline) == 4 and set(outline) == set(rectangle(outline[0], outline[2]))
    return rectangle(moved[corner], moved[corner - 2]) if is_box and corner is not None else moved
