"""What a search gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rsretrieval_gui.core.query import Mark, Query
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.query.examples import Example
from rsretrieval_gui.engine.query.scope import Limits
from rsretrieval_gui.engine.query.scored_boxes import ScoredBoxes
from rsretrieval_gui.engine.query.targets import Target
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.search.count import Count


class Hit(NamedTuple):
    """One place, as the scene that leads there shows it."""

    tile: Tile
    score: float
    """The tile's own, as in the score layer. It is comparable across the scenes of one search."""
    lonlat: tuple[float, float] | None
    """Of the centre."""
    mark: Mark | None = None
    transfer: str = ""
    """How the query reached this hit's modality, if it had to."""
    also: tuple[Tile, ...] = ()
    """The same place in the other searched scenes: on other dates, or by other sensors."""
    file: str | None = None
    """In a folder of chips, the chip's path."""

    @property
    def views(self) -> tuple[Tile, ...]:
        """The place in each scene that shows it, the leading one first."""
        return self.tile, *self.also

    def to_json(self) -> dict[str, Any]:
        extras = {
            "mark": self.mark,
            "transfer": self.transfer,
            "also": [tile.id for tile in self.also],
            "file": self.file,
        }
        return {
            "id": self.tile.id,
            "scene": self.tile.scene,
            "box": list(self.tile.box),
            "score": self.score,
            "lonlat": self.lonlat,
            **{key: value for key, value in extras.items() if value},
        }


@dataclass(frozen=True, eq=False)
class Results:
    """It holds no handle on its project, and outlives it.

    Heatmaps and score layers are made from the stored features that it names, while those last.
    """

    query: Query
    hits: tuple[Hit, ...]
    """Best first. Those marked relevant lead, and those marked wrong are left out."""
    questions: tuple[Hit, ...]
    """The tiles whose marks would teach the search the most."""
    suggested_threshold: float
    notes: tuple[str, ...]
    """What the analyst should know, such as a scene that could not be searched."""
    unreached: tuple[str, ...]
    """Those of `notes` that are of a modality to which the query has no transfer yet."""
    tile_notes: tuple[str, ...]
    """Those of `notes` that are of the first ranking alone, and that a closer look withdraws."""
    improvable: bool
    """Whether a project that is open for writing would mend or add to its index, and do better."""
    searched: int
    """How many tiles were in the running."""
    seconds: float
    project: Path
    features: str
    """The fingerprint of the extractor."""
    examples: tuple[Example, ...]
    targets: Mapping[str, Target]
    """By the name of each scene that was searched: its feature map, and how it is scored."""
    limits: Limits
    count: Count | None = None
    """How many there are, where the hits are single things and their scores are chances."""
    unseen: float = 0
    """The share of the searched ground that the closer look did not reach."""
    things: ScoredBoxes | None = None
    """With a `count`: the examples and confirmed hits, then all that may be things, best first."""
    detail: Callable[[Tile], Surface | None] = lambda _: None
    """Gives the scores of the closer look's own cells over a tile, if it saw that tile."""

    @property
    def threshold(self) -> float:
        """The score from which ground is a site: the query's own, or else the suggested one."""
        return self.suggested_threshold if self.query.threshold is None else self.query.threshold

    @property
    def ground(self) -> Ground:
        """All of the project's scenes."""
        return self.limits.ground

    def scene(self, name: str) -> Scene:
        return self.ground.named(name)
