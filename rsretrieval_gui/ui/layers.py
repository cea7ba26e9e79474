"""What is drawn over the imagery, shared by the maps and the grid of hits."""

from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath, QTransform
from PySide6.QtWidgets import QSlider

from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.export.colours import colour_map
from rsretrieval_gui.ui.images import rgba_image


class Overlay(NamedTuple):
    """A surface in colour."""

    box: Box
    image: QImage

    @classmethod
    def of(cls, surface: Surface) -> "Overlay":
        """Of values from 0 to 1."""
        return cls(surface.box, rgba_image(colour_map(surface.values)))

    def paint(self, painter: QPainter, opacity: float, inside: Box) -> None:
        """With the painter set to the scene's pixels."""
        painter.save()
        painter.setClipRect(QRectF(*inside), Qt.ClipOperation.IntersectClip)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        # Bright ground is first stained with the colour, or it would bleach what is laid over it.
        modes = QPainter.CompositionMode
        painter.setOpacity(opacity)
        for mode in (modes.CompositionMode_Multiply, modes.CompositionMode_SourceOver):
            painter.setCompositionMode(mode)
            painter.drawImage(QRectF(*self.box), self.image)
        painter.restore()

    def paint_on_picture(self, painter: QPainter, opacity: float, box: Box, rect: QRectF) -> None:
        """Over the picture of `box` that fills `rect`."""
        place = QTransform().translate(rect.left(), rect.top())
        place.scale(rect.width() / box.width, rect.height() / box.height)
        painter.save()
        painter.setTransform(place.translate(-box.col, -box.row), True)
        self.paint(painter, opacity, box)
        painter.restore()


class Threshold(NamedTuple):
    """It means something only for the query and the scale of scores that it was set on."""

    query: Query
    value: float
    scale: str
    """As `scale_of` gives it. Empty if it is not known, and then taken to be unchanged."""


def scale_of(results: Results) -> str:
    """The features, codes, metric and transfers behind the scores."""
    method, extractor = results.query.method, results.snapshot.catalogue.extractor
    transfers = sorted({matcher.bridge.name for matcher in results.matchers.values()})
    return ", ".join(filter(None, [extractor.fingerprint, method.codes, method.metric, *transfers]))


class Layers(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.opacity = 0.4
        self.tile_grid = False
        self.heat: dict[Tile, Overlay] = {}
        self.scenes: dict[str, Overlay] = {}
        """The score layer or the class layer, by scene."""
        self.legend: tuple[str, str] | None = None
        """What the two ends of the score layer's colours stand for."""
        self.sites: dict[str, QPainterPath] = {}
        self.threshold: Threshold | None = None
        self._earlier: dict[tuple[Query, str], float] = {}
        self.selected_patch: int | None = None
        """A place in the project's training patches."""

    def set(self, **changes: object) -> None:
        vars(self).update(changes)
        self.changed.emit()

    def threshold_for(self, results: Results) -> float | None:
        """The last one that was set on these very scores, which undo can bring back."""
        found = (self._earlier.get(_scores(results.query, s)) for s in (scale_of(results), ""))
        return next((value for value in found if value is not None), None)

    def keep(self, threshold: Threshold) -> None:
        self.threshold = threshold
        self._earlier.pop(_scores(threshold.query, ""), None)
        self._earlier[_scores(threshold.query, threshold.scale)] = threshold.value


def _scores(query: Query, scale: str) -> tuple[Query, str]:
    """All that a place's score depends on."""
    return replace(query, scope=Scope(), top=None), scale


class OpacitySlider(QSlider):
    def __init__(self, layers: Layers) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._layers = layers
        self.setMaximum(100)
        self.setToolTip("Opacity of heatmaps and layers")
        self._follow()
        self.valueChanged.connect(lambda percent: layers.set(opacity=percent / 100))
        layers.changed.connect(self._follow)

    def _follow(self) -> None:
        self.setValue(round(self._layers.opacity * 100))
