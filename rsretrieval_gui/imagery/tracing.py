"""The outlines of the regions of a raster."""

import numpy as np
from shapely import Polygon
from shapely.geometry import shape

from rsretrieval_gui.core.arrays import Ints


def outlines(labels: Ints) -> list[Polygon]:
    """The polygon, in cells, of each label from 1, whose cells must be joined by their sides."""
    from rasterio.features import shapes

    traced = {label: shape(found) for found, label in shapes(labels.astype(np.int32), labels > 0)}
    return [traced[label] for label in sorted(traced)]
