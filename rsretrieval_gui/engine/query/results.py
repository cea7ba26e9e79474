"""What a search gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from rsretrieval_gui.core.query import Mark, Query
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.engine.query.examples import Example
from rsretrieval_gui.engine.query.limits import Limits
from rsretrieval_gui.engine.query.matching import Matcher, Snapshot
from rsretrieval_gui.imagery import Scene


class Hit(NamedTuple):
    tile: Tile
    score: float
    """Falls down the ranking, and is comparable across the scenes and modalities of one search."""
    likeness: float
    """The tile's own match to the query, as in the score layer. Its rank may differ."""
    lonlat: tuple[float, float] | None
    """Of the centre."""
    mark: Mark | None = None
    transfer: str = ""
    """How the query was carried to this hit's modality, if it had to be."""
    also: tuple[Tile, ...] = ()
    """The same place in other scenes of the modality, such as on other dates."""
    file: str | None = None
    """In a folder of chips, the chip's path."""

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
            "likeness": self.likeness,
            "lonlat": self.lonlat,
            **{key: value for key, value in extras.items() if value},
        }


@dataclass(frozen=True, eq=False)
class Results:
    query: Query
    hits: tuple[Hit, ...]
    """Best first. Those marked relevant lead, and those marked wrong are left out."""
    questions: tuple[Hit, ...]
    """The tiles whose marks would teach the search the most."""
    notes: tuple[str, ...]
    """What the analyst should know, such as a scene that could not be searched."""
    unreached: tuple[str, ...]
    """Those of `notes` that are of a modality to which the query has no transfer yet."""
    searched: int
    """How many tiles were in the running."""
    seconds: float
    examples: tuple[Example, ...]
    matchers: Mapping[str, Matcher]
    """By the name of each scene that was searched."""
    limits: Limits
    snapshot: Snapshot

    def scene(self, name: str) -> Scene:
        return self.snapshot.catalogue[name].scene
