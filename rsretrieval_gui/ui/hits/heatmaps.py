"""The controls that show where in each hit the match lies."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.answers.heatmaps import fwm_layers, fwm_map, match_maps
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.ui.graphics import colour_bar
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.layers.overlays import Overlay
from rsretrieval_gui.ui.layers.stack import Layers, OpacitySlider
from rsretrieval_gui.ui.parts import Action, Choice, column, label, named, row
from rsretrieval_gui.ui.session import Session

FIRST = 24
"""How many heatmaps are shown before the rest are made: about a gridful."""


class Heatmaps(QWidget):
    def __init__(self, session: Session, hits: Hits, layers: Layers, parent: QWidget) -> None:
        super().__init__(parent, visible=False)
        self._session, self._hits, self._heat = session, hits, layers.heat
        tip = "Show where in each hit the match lies"
        self.toggle = Action(parent, "Heatmap", "fire", "M", tip, self._restart, checkable=True)
        self.kind = Choice(
            "Match: what resembles the query. FWM: what the network's feature rests on",
            [("Match map", "match"), ("FWM", "fwm")],
            width=8,
        )
        self.layer = Choice("The convolutional layer that FWM shows", width=8)
        opacity = OpacitySlider(layers)
        legend = row(
            label("In each hit: weakest", "hint", wrap=False),
            _Bar(),
            label("strongest", "hint", wrap=False),
        )
        self.setLayout(column(row(self.kind, self.layer, "Opacity", opacity), legend))
        self.kind.activated.connect(self._restart)
        self.layer.activated.connect(self._restart)
        session.results_changed.connect(self._follow)
        session.scenes_changed.connect(self._restart)
        hits.modelReset.connect(self._follow)

    def want(self, tile: Tile) -> None:
        """FWM needs a backward pass for each tile, so it is made only for those in view.

        One at a time, so that a search never queues behind a whole grid of them. Each that
        arrives repaints the grid, which asks for the next.
        """
        session, results, layer = self._session, self._session.results, self.layer.value
        wanted = self.toggle.isChecked() and self.kind.value == "fwm"
        if (
            results
            and wanted
            and tile not in self._heat.overlays
            and not session.jobs.is_running("heat")
        ):
            session.jobs.run(
                lambda _: Overlay.of(fwm_map(results, tile, layer)),
                lambda overlay: self._show({**self._heat.overlays, tile: overlay}),
                failed=self._refuse,
                urgent=True,
                purpose="heat",
            )

    def _restart(self) -> None:
        shown, fwm = self.toggle.isChecked(), self.kind.value == "fwm"
        self.setVisible(shown)
        self.layer.setVisible(fwm)
        self._session.jobs.cancel("heat")
        self._show({})
        if shown and fwm and (results := self._session.results) and results.targets:
            self._session.jobs.run(
                lambda _: fwm_layers(results),
                self._offer_layers,
                failed=self._refuse,
                urgent=True,
                purpose="heat",
            )
        self._follow()

    def _offer_layers(self, names: tuple[str, ...]) -> None:
        self.layer.offer(named(reversed(names)))
        self._heat.changed.emit()

    def _refuse(self, problem: str) -> None:
        self._session.tell(problem)
        self.kind.choose("match")
        self._restart()

    def _follow(self) -> None:
        results = self._session.results
        if results and self.toggle.isChecked() and self.kind.value == "match":
            tiles = [hit.tile for hit in self._hits.rows]
            self._session.jobs.run(
                lambda _: _overlays(results, tiles),
                self._show,
                interim=lambda first: self._show({**self._heat.overlays, **first}),
                urgent=True,
                purpose="heat",
            )

    def _show(self, heat: dict[Tile, Overlay]) -> None:
        self._heat.overlays = heat


def _overlays(results: Results, tiles: list[Tile]) -> Steps[dict[Tile, Overlay]]:
    """A tile at a step, so that the next search can overtake all but the first."""
    overlays: dict[Tile, Overlay] = {}
    for done, tile in enumerate(tiles):
        overlays |= {key: Overlay.of(found) for key, found in match_maps(results, [tile]).items()}
        first = dict(overlays) if done == FIRST else None
        yield Progress("Making heatmaps", done, len(tiles), interim=first)
    return overlays


class _Bar(QWidget):
    def __init__(self) -> None:
        super().__init__(minimumWidth=80)
        self.setFixedHeight(8)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            colour_bar(painter, QRectF(self.rect()))
