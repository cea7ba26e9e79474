"""The controls that show where in each hit the match lies."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QSlider, QWidget

from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.surfaces import fwm_map, match_maps, network_layers
from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.layers import Layers
from rsretrieval_gui.ui.map.decoration import colour_bar
from rsretrieval_gui.ui.parts import Action, Choice, column, dressed, label, named, row
from rsretrieval_gui.ui.session import Session


class Heatmaps(QWidget):
    def __init__(self, session: Session, hits: Hits, layers: Layers, parent: QWidget) -> None:
        super().__init__(parent, visible=False)
        self._session, self._hits, self._layers = session, hits, layers
        self._asked: set[Tile] = set()
        tip = "Show where in each hit the match lies"
        self.toggle = Action(parent, "Heatmap", "fire", "M", tip, self._restart, checkable=True)
        self.kind = Choice(
            "Match: what resembles the query. FWM: what the network's feature rests on",
            [("Match map", "match"), ("FWM", "fwm")],
            width=8,
        )
        self.layer = Choice("The convolutional layer that FWM shows", width=8)
        self.layer.hide()
        opacity = dressed(
            QSlider(Qt.Orientation.Horizontal), maximum=100, value=round(layers.opacity * 100)
        )
        opacity.setToolTip("Opacity of heatmaps and layers")
        legend = row(label("weak", "hint", wrap=False), _Bar(), label("strong", "hint", wrap=False))
        self.setLayout(column(row(self.kind, self.layer, "Opacity", opacity), legend))
        opacity.valueChanged.connect(lambda value: layers.set(opacity=value / 100))
        self.kind.activated.connect(self._choose_kind)
        self.layer.activated.connect(self._restart)
        session.results_changed.connect(self._follow)
        session.scenes_changed.connect(self._restart)
        hits.modelReset.connect(self._follow)

    def want(self, tile: Tile) -> None:
        """FWM needs a backward pass for each tile, so it is made only for those in view."""
        if self.toggle.isChecked() and self.kind.value == "fwm" and tile not in self._asked:
            self._asked.add(tile)
            layer, asked = self.layer.value, self._asked

            def show(surface: Surface) -> None:
                if asked is self._asked:
                    self._layers.add_heat([(tile, surface)])

            self._session.run(
                lambda project: fwm_map(project.catalogue, tile, layer), show, urgent=True
            )

    def _choose_kind(self) -> None:
        self.layer.setVisible(self.kind.value == "fwm")
        if self.kind.value == "fwm" and self._session.project:
            self._session.run(
                lambda p: network_layers(p.catalogue), self._offer_layers, urgent=True
            )
        self._restart()

    def _offer_layers(self, names: tuple[str, ...]) -> None:
        self.layer.offer(named(reversed(names)))

    def _restart(self) -> None:
        self.setVisible(self.toggle.isChecked())
        self._asked = set()
        self._session.cancel("heat")
        self._layers.set(heat={})
        self._follow()

    def _follow(self) -> None:
        results = self._session.results
        if results and self.toggle.isChecked() and self.kind.value == "match":
            tiles = [hit.tile for hit in self._hits.rows]
            self._session.run(
                lambda _: match_maps(results, tiles).items(),
                self._layers.add_heat,
                urgent=True,
                purpose="heat",
            )


class _Bar(QWidget):
    def __init__(self) -> None:
        super().__init__(minimumWidth=120)
        self.setFixedHeight(8)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            colour_bar(painter, QRectF(self.rect()))
