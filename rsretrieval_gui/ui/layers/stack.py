"""The list of layers that the panes share."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from rsretrieval_gui.ui.hits.model import Hits
from rsretrieval_gui.ui.layers.frame import Frame
from rsretrieval_gui.ui.layers.hits import HitLayer
from rsretrieval_gui.ui.layers.imagery import ImageryLayer
from rsretrieval_gui.ui.layers.layer import Layer, Observable, Observed
from rsretrieval_gui.ui.layers.overlays import HeatLayer, ScoreLayer
from rsretrieval_gui.ui.layers.vectors import GridLayer, PatchLayer, QueryLayer, SiteLayer
from rsretrieval_gui.ui.session import Session


class Layers(Observable):
    """Emits `changed` when the order or any of the layers does."""

    order = Observed[tuple[Layer, ...]](())
    """From the bottom up."""

    def __init__(self, session: Session, hits: Hits) -> None:
        super().__init__(session)
        self.imagery, self.scores = ImageryLayer(session), ScoreLayer(session)
        self.heat, self.hits = HeatLayer(hits), HitLayer(session, hits)
        self.grid, self.sites = GridLayer(session), SiteLayer(session)
        self.patches, self.query = PatchLayer(session), QueryLayer(session)
        rasters = self.imagery, self.scores, self.heat
        for layer in (*rasters, self.grid, self.sites, self.patches, self.hits, self.query):
            self.add(layer)
        self.scores.changed.connect(self._uncover_scores)

    def add(self, layer: Layer) -> None:
        """Put `layer` on top."""
        layer.changed.connect(self.changed)
        self.order = (*self.order, layer)

    def paint(self, frame: Frame) -> None:
        shown = [layer for layer in self.order if layer.visible]
        for layer in shown:
            with frame.faded(layer.opacity):
                layer.paint(frame)
        for layer in shown:
            layer.paint_legend(frame)

    def _uncover_scores(self) -> None:
        """The boxes of all the hits would hide them."""
        self.hits.selected_only = self.scores.visible and bool(self.scores.overlays)


class OpacitySlider(QSlider):
    """Sets the opacity of both layers that colour the ground."""

    def __init__(self, layers: Layers) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._layers = layers
        self.setMaximum(100)
        self.setToolTip("Opacity of heatmaps and layers")
        self._follow()
        self.valueChanged.connect(self._set)
        layers.heat.changed.connect(self._follow)

    def _set(self, percent: int) -> None:
        self._layers.scores.opacity = self._layers.heat.opacity = percent / 100

    def _follow(self) -> None:
        self.setValue(round(self._layers.heat.opacity * 100))
