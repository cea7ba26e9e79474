"""What the analyst asks for."""

from functools import cached_property
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from rsretrieval_gui.core.shapes import Patch, Tile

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
    relevant: tuple[Tile, ...] = ()
    wrong: tuple[Tile, ...] = ()
    scope: Scope = Scope()
    method: Method = Method()
    top: Annotated[int, Meta(gt=0)] | None = None
    """How many hits. By default `DEFAULT_TOP`, besides those marked relevant."""
    lost_example: str | None = None
    """The scene whose removal left this search without an example."""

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
