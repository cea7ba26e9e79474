"""The built-in sample: simulated optical and SAR scenes of one ground, whose contents are known.

`layout` deals the endless ground into districts, rivers and highways. `suburb`, `industry`,
`countryside` and `ships` furnish them with the shapes of `drawing`, and `sensors` turns the drawn
ground into the two images. Lengths are in pixels of 1.5 m unless they say otherwise.
"""

from rsretrieval_gui.sample.ground import Landscape, SampleObject, land_cover, objects_in, render
from rsretrieval_gui.sample.layout import CLASSES
from rsretrieval_gui.sample.scenes import Sample, write_sample

__all__ = [
    "CLASSES",
    "Landscape",
    "Sample",
    "SampleObject",
    "land_cover",
    "objects_in",
    "render",
    "write_sample",
]
