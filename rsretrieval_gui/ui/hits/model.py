"""The hits in the order on screen."""

from typing import Any

import numpy as np
import shapely
from msgspec.structs import replace
from PySide6.QtCore import (
    QAbstractListModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    Qt,
    Signal,
)

from rsretrieval_gui.core.positions import format_position
from rsretrieval_gui.core.query import Mark, Query
from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.engine.query.results import Hit
from rsretrieval_gui.ui.parts import plain_tip
from rsretrieval_gui.ui.session import Session

Index = QModelIndex | QPersistentModelIndex


class Hits(QAbstractListModel):
    """New results for the same example leave alone the rows that the analyst has reached.

    So a mark re-ranks what is still to come, and never moves the tile under the cursor.
    """

    changed = Signal()
    visited = Signal(Tile)
    """The analyst has moved to this hit in the grid."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[Hit] = []
        self.asking = False
        """Whether the rows are the search's questions, and not its best hits."""
        self.hovered = -1
        self.selection = QItemSelectionModel(self)
        self._session, self._quiet = session, False
        self._touched = False
        """Whether the selection is the analyst's own, and not the first hit by default."""
        self._ranked: Query | None = None
        """The query whose results the rows were last taken from."""
        self._marked = session.work.query
        self._awaited: set[Tile] = set()
        """Tiles whose marks were undone while they were out of the grid."""
        session.results_changed.connect(self._follow)
        session.work_changed.connect(self._follow_marks)
        session.project_changed.connect(self.refine)
        self.selection.selectionChanged.connect(self._moved)

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(self.describe(self.rows[index.row()]))
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return f"Hit {index.row() + 1}. {self.describe(self.rows[index.row()])}"
        return None

    def describe(self, hit: Hit) -> str:
        scene = self._session.scenes.get(hit.tile.scene)
        lines = (
            hit.file or hit.tile.scene,
            scene and scene.date,
            hit.lonlat and format_position(hit.lonlat),
            f"Score {hit.score:z.2f}",
            hit.transfer and f"Transfer: {hit.transfer}",
            hit.also and f"Also in {', '.join(tile.scene for tile in hit.also)}",
            self._session.work.note_on(self._session.work.noted(hit.views)),
        )
        return "\n".join(str(line) for line in lines if line)

    @property
    def current(self) -> Hit | None:
        row = self.selection.currentIndex().row()
        return (
            self.rows[row] if self.selection.hasSelection() and 0 <= row < len(self.rows) else None
        )

    def pick(self, row: int) -> None:
        """Select a hit without moving the map, as when it was clicked there."""
        self._quiet = True
        self._select(row)
        self._quiet = False

    def visit(self) -> None:
        """Go to the selected hit, if there is just one."""
        self._touched = True
        if (hit := self.current) and len(self.selection.selectedIndexes()) == 1:
            self.visited.emit(hit.tile)

    def mark(self, mark: Mark | None) -> None:
        """Mark the selected hits, and move on to the next."""
        rows = sorted(index.row() for index in self.selection.selectedIndexes())
        if rows:
            query = self._session.work.query.marked(mark, *(self.rows[row].tile for row in rows))
            self._session.ask(f"Mark {mark}" if mark else "Clear marks", query)
            if mark:
                self._select(min(rows[-1] + 1, len(self.rows) - 1))

    def refine(self) -> None:
        """Put all the rows in the order of the newest ranking."""
        chosen = {hit.tile} if self._touched and (hit := self.current) else set()
        self._ranked = None
        self._follow()
        for row in self._rows_of(chosen):
            self.pick(row)

    def _rows_of(self, tiles: set[Tile]) -> list[int]:
        return [row for row, hit in enumerate(self.rows) if hit.tile in tiles]

    def _follow_marks(self) -> None:
        """Go back to the hits whose marks were undone, so that the next key corrects them."""
        old, new = self._marked, self._session.work.query
        self._marked = new
        if _same_search(old, new):
            tiles = (set(old.relevant) ^ set(new.relevant)) | (set(old.wrong) ^ set(new.wrong))
            rows = self._rows_of(tiles)
            if tiles:
                self._awaited = set() if rows else tiles
            if not all(map(self.selection.isRowSelected, rows)):
                self._select(*rows)
        self.changed.emit()

    def _follow(self) -> None:
        results, kept = self._session.results, []
        coming = list((results.questions if self.asking else results.hits) if results else ())
        if results and self._ranked and _same_search(self._ranked, results.query):
            reached = [self.hovered, *(index.row() for index in self.selection.selectedIndexes())]
            marked = [n for n, hit in enumerate(self.rows) if results.query.mark_of(hit.tile)]
            touched = marked or (self._touched and self.selection.hasSelection())
            fresh = {hit.tile: hit for hit in coming}
            kept = [fresh.get(h.tile, h) for h in self.rows[: max(reached + marked) + 1] if touched]
            coming = _clear_of(kept, coming)
        self._ranked = results.query if results else None
        if kept:
            self._replace_tail(kept, coming)
        else:
            self.beginResetModel()
            self.rows, self.hovered = coming, -1
            self.endResetModel()
            self.pick(0)
            self._touched = False
        if rows := self._rows_of(self._awaited):
            self._select(*rows)
        self._awaited = set()
        self.changed.emit()

    def _replace_tail(self, kept: list[Hit], coming: list[Hit]) -> None:
        rows, root = kept + coming, QModelIndex()
        if len(rows) < len(self.rows):
            self.beginRemoveRows(root, len(rows), len(self.rows) - 1)
            self.rows = rows
            self.endRemoveRows()
        elif len(rows) > len(self.rows):
            self.beginInsertRows(root, len(self.rows), len(rows) - 1)
            self.rows = rows
            self.endInsertRows()
        self.rows = rows

    def _select(self, *rows: int) -> None:
        flags, chosen = QItemSelectionModel.SelectionFlag, QItemSelection()
        for index in map(self.index, rows):
            chosen.select(index, index)
        self.selection.setCurrentIndex(self.index(rows[0]), flags.NoUpdate)
        self.selection.select(chosen, flags.ClearAndSelect)

    def _moved(self) -> None:
        self._touched = True
        self.changed.emit()
        if not self._quiet:
            self.visit()


def _same_search(old: Query, new: Query) -> bool:
    """Whether they differ at most in their marks and threshold, or in that one has been saved."""
    return replace(old, relevant=new.relevant, wrong=new.wrong).asks_as(new)


def _clear_of(kept: list[Hit], coming: list[Hit]) -> list[Hit]:
    """Those of `coming` that overlap no view of `kept`. There may be thousands of each."""
    tiles = [hit.tile for hit in coming] + [view for hit in kept for view in hit.views]
    scenes = np.unique([tile.scene for tile in tiles], return_inverse=True)[1]
    starts, sizes = np.hsplit(np.array([tile.box for tile in tiles]).reshape(-1, 4), 2)
    # With the scenes laid side by side, one tree serves them all.
    starts[:, 0] += scenes * 2 * (np.abs(starts) + sizes).max(initial=0)
    boxes = shapely.box(*starts.T, *(starts + sizes - 0.5).T)  # Touching is not overlapping.
    covered = set(shapely.STRtree(boxes[len(coming) :]).query(boxes[: len(coming)])[0].tolist())
    return [hit for number, hit in enumerate(coming) if number not in covered]
