"""Shapes in a scene's source pixels. Pixel (0, 0) spans 0 to 1 on both axes."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from rsretrieval_gui.core.errors import RetrievalError

Point = tuple[float, float]
"""(col, row)."""
FARTHEST = 1e12
"""No position in pixels lies beyond this, so that any of them fits numpy's integers."""


class Box(NamedTuple):
    """A rectangle of whole pixels."""

    col: int
    row: int
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read ``COL,ROW,WIDTH,HEIGHT``."""
        try:
            col, row, width, height = (round(float(part)) for part in text.split(","))
        except (ValueError, OverflowError):
            raise RetrievalError(
                f"'{text}' is not a box: give four numbers, COL,ROW,WIDTH,HEIGHT."
            ) from None
        if width <= 0 or height <= 0:
            raise RetrievalError(
                f"The box {text} is empty: give a width and height in whole pixels."
            )
        return cls(col, row, width, height)

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @property
    def right(self) -> int:
        return self.col + self.width

    @property
    def bottom(self) -> int:
        return self.row + self.height

    @property
    def centre(self) -> Point:
        return self.col + self.width / 2, self.row + self.height / 2

    @property
    def corners(self) -> tuple[Point, ...]:
        """Clockwise on screen from the top left."""
        return (
            (self.col, self.row),
            (self.right, self.row),
            (self.right, self.bottom),
            (self.col, self.bottom),
        )

    def intersection(self, other: "Box") -> "Box | None":
        col, row = max(self.col, other.col), max(self.row, other.row)
        width, height = min(self.right, other.right) - col, min(self.bottom, other.bottom) - row
        return Box(col, row, width, height) if width > 0 and height > 0 else None

    def split(self, width: int, height: int) -> list["Box"]:
        """This box cut into pieces of at most that size, row by row."""
        return [
            Box(col, row, min(width, self.right - col), min(height, self.bottom - row))
            for row in range(self.row, self.bottom, height)
            for col in range(self.col, self.right, width)
        ]

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """This box's rows and columns in an array that covers `outer`."""
        row, col = self.row - outer.row, self.col - outer.col
        return slice(row, row + self.height), slice(col, col + self.width)

    def padded(self, margin: int) -> "Box":
        return Box(
            self.col - margin, self.row - margin, self.width + 2 * margin, self.height + 2 * margin
        )


@dataclass(frozen=True)
class Patch:
    """A box or polygon drawn on a scene."""

    scene: str
    outline: tuple[Point, ...]

    def __post_init__(self) -> None:
        numbers = (number for point in self.outline for number in point)
        if len(self.outline) < 3 or not all(abs(number) < FARTHEST for number in numbers):
            raise RetrievalError(
                f"A patch on {self.scene} needs three or more corners, each a position in pixels."
            )

    @classmethod
    def from_box(cls, scene: str, box: Box | tuple[int, int, int, int]) -> Self:
        return cls(scene, Box(*box).corners)

    @property
    def box(self) -> Box:
        """The smallest box that holds the outline."""
        cols, rows = zip(*self.outline, strict=True)
        col, row = math.floor(min(cols)), math.floor(min(rows))
        return Box(col, row, math.ceil(max(cols)) - col, math.ceil(max(rows)) - row)

    @property
    def nearest_box(self) -> Box:
        """The outline's bounds, each rounded to the nearest pixel."""
        cols, rows = zip(*self.outline, strict=True)
        col, row = round(min(cols)), round(min(rows))
        return Box(col, row, max(1, round(max(cols)) - col), max(1, round(max(rows)) - row))


@dataclass(frozen=True)
class Tile:
    """A box in a scene: the place of a hit or a mark."""

    scene: str
    box: Box

    @property
    def id(self) -> str:
        """Names the place itself, so it outlives re-indexing and any change of tile size."""
        return f"{self.scene}:{self.box}"

    @classmethod
    def from_id(cls, text: str) -> Self:
        scene, _, box = text.rpartition(":")
        if not scene:
            raise RetrievalError(f"'{text}' is not a hit's ID, which reads SCENE:COL,ROW,W,H.")
        return cls(scene, Box.parse(box))

    @property
    def patch(self) -> Patch:
        return Patch.from_box(self.scene, self.box)
