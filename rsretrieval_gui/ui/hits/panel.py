"""The results: the query, the grid of hits, and the marks that refine them."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.engine.weight_set import ask_for_weights
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR
from rsretrieval_gui.ui.dialogs import ask_text
from rsretrieval_gui.ui.hits.grid import HitGrid
from rsretrieval_gui.ui.hits.heatmaps import Heatmaps
from rsretrieval_gui.ui.hits.look import LookBar
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.hits.preview import Preview
from rsretrieval_gui.ui.images import ImageCache
from rsretrieval_gui.ui.layers.stack import Layers
from rsretrieval_gui.ui.parts import Action, button, column, dressed, label, row
from rsretrieval_gui.ui.session import Session
from rsretrieval_gui.ui.weights import choose_weights

MAPPING = "index", "align"
"""The purposes of the jobs that may learn a mapping between sensors."""
ONE_SIDED = 20
"""With this many relevant marks to each wrong one, more of the best hits teach little."""


class HitsPanel(QWidget):
    def __init__(
        self,
        session: Session,
        hits: Hits,
        layers: Layers,
        stage: QWidget,
        undo: Action,
        drawing: tuple[Action, Action],
    ) -> None:
        """The large preview is shown over `stage`. `drawing` adds a hit, and corrects one."""
        super().__init__()
        self._session, self._hits, self._stage = session, hits, stage
        self.pictures = ImageCache(self)
        self.grid = HitGrid(session, hits, layers.heat, self.pictures)
        self.heatmaps = Heatmaps(session, hits, layers, self)
        self.summary, self._detail = label(style="strong"), label(style="hint")
        self.count, self.notes = label(style="count"), label(style="note")
        self.look = LookBar(session, self)
        self._example = Preview(self.pictures, 60, in_context=False)
        self._example.setFixedSize(60, 60)
        self.preview = dressed(Preview(self.pictures, 640, heat=layers.heat), visible=False)
        self.preview.setParent(stage)
        stage.installEventFilter(self)

        action = partial(Action, self)
        mark = hits.mark
        self.relevant = action("Relevant", "check", "R", "More like this", lambda: mark("relevant"))
        self.wrong = action("Wrong", "close", "W", "Not like this", lambda: mark("wrong"))
        self.clear = action("Clear mark", "eraser", "U", "Unmark", lambda: mark(None))
        self.note = action(
            "Note…", "note-edit-outline", "N", "Write a note on the hit", self._annotate
        )
        self.refine = action(
            "Refine", "sort-descending", "F5", "Rank the whole grid by your marks", self.rank_all
        )
        self.ask = action(
            "Ask me",
            "help-box-outline",
            "A",
            "Mark the tiles that teach it most",
            self._ask,
            checkable=True,
        )
        self.enlarge = action(
            "Preview", "magnify-scan", "Space", "The hit, large", self._update, checkable=True
        )
        weights = action(
            "Choose the weights' folder…",
            "folder-open-outline",
            "",
            "Take the stronger network's weights from a folder",
            lambda: choose_weights(session, self),
        )
        self._weights = button(weights)
        header = QWidget()
        header.setFixedHeight(max(70, 6 * self.fontMetrics().height() + 4))
        texts = column(None, self.count, self.summary, self._detail, None, spacing=1)
        header.setLayout(beside := row(self._example, texts, margin=5))
        beside.setStretch(1, 1)
        small = (button(each, text=False) for each in (undo, self.clear, self.note, self.enlarge))
        controls = column(
            self.look,
            self.notes,
            self._weights,
            row(button(self.relevant), button(self.wrong), None, *small),
            row(*map(button, drawing), None),
            row(button(self.refine), button(self.ask), button(self.heatmaps.toggle), None),
            self.heatmaps,
            margin=5,
        )
        # Nothing above the grid changes its height, which would move the tile under the cursor.
        self.setLayout(layout := column(header, self.grid, controls))
        layout.setStretch(1, 1)

        self.grid.painted.connect(self.heatmaps.want)
        self.preview.clicked.connect(self.enlarge.toggle)
        self.grid.doubleClicked.connect(self.enlarge.toggle)
        self.grid.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.grid.addActions(
            [self.relevant, self.wrong, self.clear, drawing[1], self.note, self.enlarge]
        )
        hits.changed.connect(self._update)
        session.jobs.ended.connect(self._follow_jobs)
        session.closed.connect(self.pictures.clear)
        session.closed.connect(self.rank_all)
        self._update()

    def sizeHint(self) -> QSize:
        return QSize(350, 600)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.preview.resize(self._stage.size())
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.enlarge.setChecked(False)

    def rank_all(self) -> None:
        self.ask.setChecked(False)
        self._hits.refine()

    def _ask(self) -> None:
        self._hits.asking = self.ask.isChecked()
        self._hits.refine()
        if self._hits.asking and self._hits.rows:
            self._hits.visit()
            self.grid.setFocus()

    def _annotate(self) -> None:
        if hit := self._hits.current:
            old = self._session.work.note_on(tile := self._session.work.noted(hit.views))
            if (text := ask_text(self, "Note", "A note on this hit", old)) is not None:
                self._session.edit("Write a note", self._session.work.with_note(tile, text))

    def _follow_jobs(self, purpose: str) -> None:
        if purpose in MAPPING and not self._session.jobs.is_running("search"):
            self._update()

    def _notes_on(self, results: Results) -> list[str]:
        """What a closer look or a mapping may yet put right is no reason for a warning."""
        passing = results.tile_notes if self._session.looking and results.hits else ()
        notes = [note for note in results.notes if note not in passing]
        if not (results.unreached and any(map(self._session.jobs.is_running, MAPPING))):
            return notes
        others = [note for note in notes if note not in results.unreached]
        return ["The other sensor's hits will follow.", *others]

    def _update(self) -> None:
        session, results, hit = self._session, self._session.results, self._hits.current
        for action in (self.relevant, self.wrong, self.clear, self.note, self.enlarge):
            action.allow(hit, "Select a hit first")
        for action in (self.refine, self.ask, self.heatmaps.toggle):
            action.allow(results, "Draw a query first")
        notes = "\n".join(self._notes_on(results)) if results else session.search_problem
        self.notes.setText(notes)
        self.notes.setVisible(bool(notes))
        self._weights.setVisible(results is not None and ask_for_weights(results.notes))
        self._example.setVisible(results is not None)
        count = results.count if results else None
        self.count.setText(str(count or ""))
        self.count.setVisible(count is not None)
        self.summary.setVisible(count is None)
        if results:
            first, *more = results.examples
            self._example.display(first.scene, first.box, f"1 of {len(more) + 1}" * bool(more))
            self._summarise()
        else:
            asked = session.has_example
            waiting = "Searching…" if asked else "No query yet"
            self.summary.setText("No hits" if notes else waiting)
            self._detail.setText(
                "" if notes or asked else "Drag a box round an example on the map."
            )
        scene = session.scenes.get(hit.tile.scene) if hit else None
        # With nothing to show it goes off, or the next click on a hit would cover the map.
        self.enlarge.setChecked(self.enlarge.isChecked() and scene is not None)
        self.preview.setVisible(self.enlarge.isChecked())
        if hit and scene and self.enlarge.isChecked():
            self.preview.raise_()
            self.preview.display(scene, hit.tile.box, self._hits.describe(hit))

    def _summarise(self) -> None:
        results, query = self._session.results, self._session.work.query
        assert results
        if self._hits.asking:
            self.summary.setText("Are these what you want?")
        else:
            found = f"{len(results.hits)} hits of {results.searched:,} tiles"
            self.summary.setText(f"{found}, {results.seconds * 1000:,.0f} ms")
        transfers = {
            f"Transfer to {target.map.scene.modality}: {target.scorer.bridge.name}": None
            for target in results.targets.values()
            if target.scorer.bridge.name
        }
        marks = f"{len(query.relevant)} relevant, {len(query.wrong)} wrong"
        if not (query.relevant or query.wrong):
            marks = "Mark hits: R relevant, W wrong"
        if self._hits.asking and results.count:  # The count has taken the summary's place.
            marks = self.summary.text()
        elif results.count and len(query.relevant) >= ONE_SIDED * (1 + len(query.wrong)):
            marks += ". Try Ask me (A)."
        if (count := results.count) and count.marked and count.likely and not count.settled:
            marks = f"About {count.confirmed + count.likely:,} in all\n{marks}"
        codes = [f"{name} codes"] if (name := results.query.method.codes) else []
        method = ", ".join([*self._unusual_features(results), *codes, *transfers])
        self._detail.setText(f"{marks}\n{method}".strip())

    def _unusual_features(self, results: Results) -> list[str]:
        """They are named unless both the search and the project have the default ones."""
        assert self._session.project
        own, basis = self._session.project.manifest.features, results.query.basis
        used = basis.features if basis else own
        return [] if used == own == DEFAULT_EXTRACTOR else [f"{used} features"]
