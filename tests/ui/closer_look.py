"""A closer look that knows where the sample's things are, and goes as far as a test lets it."""

import time
from dataclasses import replace

import numpy as np
from msgspec import structs

from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.steps import Progress
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.engine.query.results import Hit
from rsretrieval_gui.engine.query.scored_boxes import ScoredBoxes
from rsretrieval_gui.search.count import Count

FIRST, HALF, ALL = range(3)


class CloserLook:
    def __init__(self, monkeypatch, scene, boxes):
        self.tiles = [Tile(scene, box) for box in boxes]
        self.stage, self.unseen, self.listed = ALL, 0, None
        real = Project.searching

        def searching(project, query):
            first = yield from real(project, structs.replace(query, look=0))
            first = replace(first, query=query)
            for stage, interim in enumerate((first, self._fitted(first, len(self.tiles) // 2))):
                if self.stage <= stage:
                    yield Progress("Looking closer", stage, 2, interim=interim)
                while self.stage <= stage:
                    time.sleep(0.005)
                    yield Progress("Looking closer", stage, 2)
            unseen = 0 if query.look == "all" else self.unseen
            return replace(self._fitted(first, len(self.tiles)), unseen=unseen)

        monkeypatch.setattr(Project, "searching", searching)

    def _fitted(self, first, number):
        query = first.query
        corrected = {tile.box[:2] for tile in query.relevant}
        rest = [
            Hit(tile, 0.99 - 0.7 * rank / len(self.tiles), None)
            for rank, tile in enumerate(self.tiles[:number])
            if not query.mark_of(tile) and tile.box[:2] not in corrected
        ]
        hits = [Hit(tile, 1.0, None, "relevant") for tile in query.relevant] + rest
        likely, marked = sum(hit.score >= 0.5 for hit in rest), bool(query.relevant or query.wrong)
        count = Count(1 + len(query.relevant), likely, likely // 2, 2 * likely, marked, False)
        found = [Hit(Tile(patch.scene, patch.box), 1.0, None) for patch in query.patches] + hits
        things = ScoredBoxes.of_tiles([h.tile for h in found], np.array([h.score for h in found]))
        listed = tuple(hits[: self.listed])
        return replace(first, hits=listed, count=count, things=things, suggested_threshold=0.5)
