"""The map as a list of layers, each of which paints itself."""

from rsretrieval_gui.ui.layers.stack import Layers, OpacitySlider

__all__ = ["Layers", "OpacitySlider"]
