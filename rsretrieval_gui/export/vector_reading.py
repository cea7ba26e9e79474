"""Reading the features of a GeoJSON file, GeoPackage or Shapefile into WGS 84."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely
from msgspec import Raw, Struct
from numpy.typing import NDArray

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.export.vectors import Feature
from rsretrieval_gui.imagery.georef import WGS84

SIGNATURES = b"SQLite format 3\0", b"\0\0\x27\x0a"
"""Of a GeoPackage and a Shapefile. GDAL is given nothing else, since it takes a file for what its
content says, which may be a list of URLs; in GeoJSON it also fetches a CRS that is a link."""


class _CrsName(Struct):
    name: str


class _Crs(Struct):
    """From before RFC 7946. QGIS still writes it."""

    properties: _CrsName


class _Feature(Struct, tag="Feature"):
    geometry: Raw = Raw(b"null")
    properties: dict[str, Any] | None = None
    crs: _Crs | None = None


class _Collection(Struct, tag="FeatureCollection"):
    features: list[_Feature]
    crs: _Crs | None = None


def read_features(path: Path) -> list[Feature]:
    """From every layer. Property names are in lower case, and blank properties are left out."""
    try:
        with path.open("rb") as file:
            binary = file.read(16).startswith(SIGNATURES)
        return list(_through_gdal(path) if binary else _geojson(path))
    except OSError as error:
        raise RetrievalError(f"Could not read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise RetrievalError(
            f"Could not read {path}: it is not a GeoPackage, a Shapefile or GeoJSON in UTF-8 "
            f"({error})."
        ) from error
    except RuntimeError as error:  # As all of pyogrio's and pyproj's errors are.
        raise RetrievalError(f"Could not read {path}: {str(error).rstrip('.')}.") from error


def _geojson(path: Path) -> Iterator[Feature]:
    # Python's own parser takes the NaN that scripts write for a gap; msgspec turns it into null.
    strict = msgspec.json.encode(json.loads(path.read_bytes()))
    document = msgspec.json.decode(strict, type=_Collection | _Feature)
    features = document.features if isinstance(document, _Collection) else [document]
    texts = np.array([bytes(feature.geometry) for feature in features], object)
    shapes = shapely.from_geojson(texts, on_invalid="ignore")
    crs = document.crs.properties.name if document.crs else WGS84
    return _features(shapes, (feature.properties or {} for feature in features), crs)


def _through_gdal(path: Path) -> Iterator[Feature]:
    from pyogrio import list_layers, raw

    if set("!;") & set(str(path.absolute())):  # pyogrio would cut the path there, as in a URL.
        raise RuntimeError("move it to a path with no '!' or ';' in it")
    for layer, geometry_type in list_layers(path.absolute()):
        if geometry_type:  # QGIS keeps its styles in a table beside the layers.
            meta, _, shapes, columns = raw.read(path.absolute(), layer=layer, force_2d=True)
            table = dict(zip(meta["fields"], (column.tolist() for column in columns), strict=True))
            rows = ({name: table[name][row] for name in table} for row in range(len(shapes)))
            yield from _features(shapely.from_wkb(shapes, on_invalid="fix"), rows, meta["crs"])


def _features(
    shapes: NDArray[np.object_], rows: Iterable[Mapping[str, Any]], crs: str | None
) -> Iterator[Feature]:
    from pyproj import Transformer

    if crs is None:
        raise RuntimeError("it does not say which coordinate system it uses")
    to_lonlat = Transformer.from_crs(crs, WGS84, always_xy=True).transform
    shapes = shapely.transform(shapes, to_lonlat, interleaved=False)
    for shape, row in zip(shapes, rows, strict=True):
        # GDAL gives NaN for a missing number.
        filled = {k: v for k, v in row.items() if v is not None and v == v and str(v).strip()}
        yield Feature(shape, {name.strip().lower(): value for name, value in filled.items()})
