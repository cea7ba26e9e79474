"""The geometry of drawn shapes, in a scene's source pixels."""

from collections.abc import Iterable

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainterPath, QPolygonF

from rsretrieval_gui.core.shapes import Point

Ring = tuple[Point, ...]


def polygon_of(outline: Ring) -> QPolygonF:
    return QPolygonF([QPointF(*point) for point in outline])


def encloses(outline: Ring, point: Point) -> bool:
    return polygon_of(outline).containsPoint(QPointF(*point), Qt.FillRule.OddEvenFill)


def path_of(outlines: Iterable[Ring]) -> QPainterPath:
    path = QPainterPath()
    for outline in outlines:
        path.addPolygon(polygon_of(outline))
        path.closeSubpath()
    return path


def rectangle(one: Point, other: Point) -> Ring:
    (left, right), (top, bottom) = (sorted(pair) for pair in zip(one, other, strict=True))
    return (left, top), (right, top), (right, bottom), (left, bottom)


def reshaped(outline: Ring, corner: int | None, by: Point) -> Ring:
    """With one corner moved, or with None the whole. A box stays a box."""
    moved = tuple(
        (col + by[0], row + by[1]) if corner in (None, number) else (col, row)
        for number, (col, row) in enumerate(outline)
    )
    is_box = len(outline) == 4 and set(outline) == set(rectangle(outline[0], outline[2]))
    return rectangle(moved[corner], moved[corner - 2]) if is_box and corner is not None else moved
