"""What the analyst asks for."""

import math
from functools import cached_property
from numbers import Integral
from typing import Literal, Self, get_args

from msgspec import Struct
from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.shapes import Patch, Point, Tile

Metric = Literal["cosine", "l2", "l1"]
Mark = Literal["relevant", "wrong"]
DEFAULT_TOP = 100


class Method(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A choice in each slot of a search."""

    feedback: str = "learned"
    transfer: str | None = None
    """How to reach another modality. By default, the best transfer at hand."""
    class_name: str | None = None
    """The class whose modality difference is used. By default, the one most like the query."""
    codes: str | None = None
    """The name of trained codes to rank by."""
    metric: Metric = "cosine"
    whole_tiles: bool = False
    """Whether hits are the project's tiles, and not of the size that was drawn."""

    def __post_init__(self) -> None:
        if self.metric not in (metrics := get_args(Metric)):
            raise RetrievalError(f"'{self.metric}' is not a metric: use {', '.join(metrics)}.")


class Basis(Struct, frozen=True):
    """What a search's scores rest on. A saved search keeps it, whatever the project changes to."""

    features: str
    tiling: Tiling
    scenes: tuple[str, ...]
    """Those from which typical ground is drawn, for the example to be scored against."""


class Scope(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where to search. An empty field sets no limit."""

    scenes: tuple[str, ...] = ()
    modalities: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    """ISO dates, both included. A scene with no date is outside any range."""
    area: Patch | None = None

    @property
    def named_scenes(self) -> tuple[str, ...]:
        """The scenes that it lists, and the one that its area is drawn on."""
        return (*self.scenes, self.area.scene) if self.area else self.scenes


class Query(Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    """Examples, either drawn patches or an image file, and the marks made on their hits."""

    patches: tuple[Patch, ...] = ()
    image: str | None = None
    image_modality: str | None = None
    """Guessed from the image by default."""
    image_outline: tuple[Point, ...] = ()
    """The example within the image, in its pixels. By default, all of it."""
    relevant: tuple[Tile, ...] = ()
    wrong: tuple[Tile, ...] = ()
    scope: Scope = Scope()
    method: Method = Method()
    top: int | None = None
    """How many hits. By default `DEFAULT_TOP`, besides those marked relevant."""
    look: int | Literal["all"] | None = None
    """How many of the best places the closer look takes in, or 0 for the first ranking alone.

    By default, a number that suits the size of the searched ground.
    """
    threshold: float | None = None
    """The score from which ground is a site. By default, a suggested one."""
    basis: Basis | None = None
    """By default, the project's as it is now. Saving the search fills it in."""
    lost_example: str | None = None
    """The scene whose removal left this search without an example."""

    def __post_init__(self) -> None:
        if self.top is not None and not (isinstance(self.top, Integral) and self.top > 0):
            raise RetrievalError(
                f"top is how many hits to give, from 1 up. It can't be {self.top}."
            )
        if self.look not in (None, "all") and not (
            isinstance(self.look, Integral) and self.look >= 0
        ):
            raise RetrievalError(f"look is a number of places, or all. It can't be {self.look}.")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise RetrievalError(f"The threshold must be a number, not {self.threshold}.")

    def asks_as(self, other: "Query") -> bool:
        """Whether the two differ at most in their threshold, or in that one has been saved."""
        basis = self.basis if self.basis and other.basis else other.basis
        return replace(self, threshold=other.threshold, basis=basis) == other

    def with_method(self, method: Method, basis: Basis | None = None) -> Self:
        """Perhaps on another basis too. A threshold means nothing once the scores have changed."""
        changed = replace(self, method=method, basis=basis or self.basis)
        return changed if changed == self else replace(changed, threshold=None)

    @property
    def has_example(self) -> bool:
        return bool(self.patches or self.image)

    @cached_property
    def _marks(self) -> dict[Tile, Mark]:
        return {**dict.fromkeys(self.wrong, "wrong"), **dict.fromkeys(self.relevant, "relevant")}

    def mark_of(self, tile: Tile) -> Mark | None:
        return self._marks.get(tile)

    def marked(self, mark: Mark | None, *tiles: Tile) -> Self:
        """This query with `tiles` given `mark`, or with their marks cleared."""
        new = dict.fromkeys(tiles)
        relevant, wrong = (
            (*(tile for tile in old if tile not in new), *(new if mark == kind else ()))
            for kind, old in (("relevant", self.relevant), ("wrong", self.wrong))
        )
        return replace(self, relevant=relevant, wrong=wrong)
