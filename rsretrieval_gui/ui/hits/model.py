"""The hits in the order on screen."""

from typing import Any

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
from rsretrieval_gui.core.wording import score_text
from rsretrieval_gui.engine.query.results import Hit, Results
from rsretrieval_gui.ui.hits.order import merged
from rsretrieval_gui.ui.parts import plain_tip
from rsretrieval_gui.ui.session import Session

Index = QModelIndex | QPersistentModelIndex


class Hits(QAbstractListModel):
    """New results for the same example leave alone the rows that the analyst has reached.

    So a mark re-ranks what is still to come, and never moves the tile under the cursor. Nor does
    a closer look, though it has other boxes.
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
        self._chances: set[Tile] = set()
        """The rows whose scores are chances. One that is held over may be from a first ranking."""
        self._drawn: dict[Tile, Hit | None] = {}
        """The boxes that the analyst has drawn, each with the hit that it corrects, if any."""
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
            f"{self.score_of(hit)} likely"
            if self.has_chance(hit)
            else f"Score {self.score_of(hit)}",
            hit.transfer and f"Transfer: {hit.transfer}",
            hit.also and f"Also in {', '.join(tile.scene for tile in hit.also)}",
            self._session.work.note_on(self._session.work.noted(hit.views)),
        )
        return "\n".join(str(line) for line in lines if line)

    def has_chance(self, hit: Hit) -> bool:
        return hit.tile in self._chances

    def score_of(self, hit: Hit) -> str:
        return score_text(hit.score, self.has_chance(hit), 2)

    @property
    def chosen(self) -> Hit | None:
        """The current hit, if the analyst has gone to it."""
        return self.current if self._touched else None

    @property
    def counted(self) -> bool:
        """Whether the hits are single things."""
        return self._session.cut is not None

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
            self.changed.emit()

    def mark(self, mark: Mark | None) -> None:
        """Mark the selected hits, and move on to the next."""
        rows = sorted(index.row() for index in self.selection.selectedIndexes())
        if rows:
            query = self._session.work.query.marked(mark, *(self.rows[row].tile for row in rows))
            self._session.ask(f"Mark {mark}" if mark else "Clear marks", query)
            if mark:
                later = range(rows[-1] + 1, len(self.rows))
                unjudged = (row for row in later if self.rows[row].tile not in self._added)
                self._select(next(unjudged, rows[-1]))

    def add(self, tile: Tile) -> None:
        """Mark as relevant something that the search has missed."""
        if not self._rows_of({tile}):
            self._drawn[tile] = None
        self._session.ask("Add a missed one", self._session.work.query.marked("relevant", tile))

    def correct(self, tile: Tile) -> None:
        """Give the current hit this box, and mark it as relevant."""
        if hit := self.current:
            if tile != hit.tile:
                self._drawn[tile] = hit
            query = self._session.work.query.marked(None, hit.tile).marked("relevant", tile)
            self._session.ask("Fix a box", query)

    def refine(self) -> None:
        """Put all the rows in the order of the newest ranking."""
        chosen = {hit.tile} if (hit := self.chosen) else set()
        self._ranked = None
        self._follow()
        for row in self._rows_of(chosen):
            self.pick(row)

    @property
    def _added(self) -> set[Tile]:
        return {t for t, was in self._drawn.items() if not was and self._marked.mark_of(t)}

    def _rows_of(self, tiles: set[Tile]) -> list[int]:
        return [row for row, hit in enumerate(self.rows) if hit.tile in tiles]

    def _follow_marks(self) -> None:
        """Go back to the hits whose marks were undone, so that the next key corrects them."""
        old, new = self._marked, self._session.work.query
        self._marked = new
        if _same_search(old, new):
            tiles = (set(old.relevant) ^ set(new.relevant)) | (set(old.wrong) ^ set(new.wrong))
            tiles = self._follow_drawn(tiles, new)
            rows = self._rows_of(tiles)
            if tiles:
                self._awaited = set() if rows else tiles
            if not all(map(self.selection.isRowSelected, rows)):
                self._select(*rows)
        self.changed.emit()

    def _follow_drawn(self, tiles: set[Tile], query: Query) -> set[Tile]:
        """A drawn box lasts as long as its mark. Returns those of `tiles` to go back to."""
        drawn = tiles & self._drawn.keys()
        for tile in sorted(drawn, key=lambda tile: query.mark_of(tile) is None):
            was, mark = self._drawn[tile], query.mark_of(tile)
            if was and mark:
                for row in self._rows_of({was.tile}):
                    self.rows[row] = was._replace(tile=tile, also=())
                if self.has_chance(was):
                    self._chances.add(tile)
            elif was:
                for row in self._rows_of({tile}):
                    self.rows[row] = was
                if tile in self._chances:
                    self._chances.add(was.tile)
            elif not mark:
                for row in self._rows_of({tile}):
                    self._remove(row)
        return {tile for tile in tiles if tile not in drawn or self._drawn[tile]}

    def _remove(self, row: int) -> None:
        self._quiet = True
        self.beginRemoveRows(QModelIndex(), row, row)
        del self.rows[row]
        self.endRemoveRows()
        self._quiet = False

    def _follow(self) -> None:
        results, rows = self._session.results, []
        coming = list((results.questions if self.asking else results.hits) if results else ())
        if results and self.rows and self._ranked and _same_search(self._ranked, results.query):
            rows = merged(
                self.rows, self._held(results, coming), coming, self._marked, self.counted
            )
        self._ranked = results.query if results else None
        fresh, stale = {hit.tile for hit in coming}, self._chances & {hit.tile for hit in rows}
        self._chances = stale | fresh if self.counted else stale - fresh
        if rows:
            self._replace_rows(rows)
        else:
            self.beginResetModel()
            self.rows, self.hovered = coming, -1
            self.endResetModel()
            self.pick(0)
            self._touched = False
        if awaited := self._rows_of(self._awaited):
            self._select(*awaited)
        self._awaited = set()
        self.changed.emit()

    def _held(self, results: Results, coming: list[Hit]) -> set[int]:
        """The rows that a new ranking must leave where they are."""
        marked = {row for row, hit in enumerate(self.rows) if self._marked.mark_of(hit.tile)}
        selected = {index.row() for index in self.selection.selectedIndexes()}
        pointed = {self.hovered} if 0 <= self.hovered < len(self.rows) else set()
        if not (marked or (self._touched and selected)):
            return pointed and pointed | selected
        held = marked | selected | pointed
        passed = set(range(max(held)))
        if results.count:  # Of a thing that now has a better box, the old one is not worth keeping.
            passed &= set(self._rows_of({hit.tile for hit in coming}))
        return held | passed

    def _replace_rows(self, rows: list[Hit]) -> None:
        root = QModelIndex()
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
    """Whether they differ at most in their marks, threshold and look, or in being saved."""
    return replace(old, relevant=new.relevant, wrong=new.wrong, look=new.look).asks_as(new)
