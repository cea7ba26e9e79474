"""Opening scenes: their files, bands, masks, analysis scaling and georeferencing.

`describe` makes every guess once and records it in a `Scene`; a `Reader` only follows that record.
rasterio, pyproj and SciPy load on first use, so importing this package is cheap.
"""

from rsretrieval_gui.imagery.discovery import describe, discover
from rsretrieval_gui.imagery.georef import Georef
from rsretrieval_gui.imagery.pyramid import TILE, Pyramid
from rsretrieval_gui.imagery.reader import Reader
from rsretrieval_gui.imagery.scene import Chips, Kind, Scene
from rsretrieval_gui.imagery.stamps import check_source

__all__ = [
    "TILE",
    "Chips",
    "Georef",
    "Kind",
    "Pyramid",
    "Reader",
    "Scene",
    "check_source",
    "describe",
    "discover",
]
