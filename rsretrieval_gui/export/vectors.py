"""Features in WGS 84 as GeoJSON, GeoPackage, KML or CSV."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely import Geometry
from shapely.geometry import mapping

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.export.geopackage import ORIGIN, updating

FORMULA_SIGNS = ("=", "+", "-", "@")
COLUMN_TYPES: dict[type, type] = {int: np.int32, float: np.float64, str: object}


class Feature(NamedTuple):
    geometry: Geometry | None
    properties: Mapping[str, Any]
    """None stands for no value."""


class VectorTable(NamedTuple):
    name: str
    fields: Mapping[str, type]
    """int, float or str. The first labels a feature in KML."""
    features: Sequence[Feature]
    origin: str = ""
    """Identifies the search that it comes from, among the layers of a GeoPackage."""


def write_layer(path: Path, layer: VectorTable) -> None:
    """In the format that the extension names. A GeoPackage keeps its other layers."""
    WRITERS[path.suffix.lower()](path, layer)


def _save(path: Path, content: bytes) -> None:
    with writing(path) as draft:
        draft.write_bytes(content)


def _geojson(path: Path, layer: VectorTable) -> None:
    features = [
        {"type": "Feature", "properties": properties, "geometry": mapping(shape) if shape else None}
        for shape, properties in layer.features
    ]
    collection = {"type": "FeatureCollection", "name": layer.name, "features": features}
    _save(path, json.dumps(collection, ensure_ascii=False).encode(errors="replace"))


def _csv(path: Path, layer: VectorTable) -> None:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow([*layer.fields, "WKT"])
    for shape, properties in layer.features:
        table.writerow([*(_inert(properties[name]) for name in layer.fields), shape])
    _save(path, text.getvalue().encode("utf-8-sig", "replace"))  # Excel needs the mark for UTF-8.


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads it."""
    risky = isinstance(value, str) and value.lstrip().startswith(FORMULA_SIGNS)
    return f"'{value}" if risky else value


def _geopackage(path: Path, layer: VectorTable) -> None:
    options = {
        # GDAL before 3.7, as in older QGIS, warns of any later version.
        "dataset_options": {"VERSION": "1.2"},
        "layer_options": {"DESCRIPTION": layer.origin and ORIGIN + layer.origin},
    }
    with updating(path) as copy:
        try:
            _through_gdal(copy, layer, driver="GPKG", **options)
        except RuntimeError as error:  # As all of pyogrio's errors are.
            raise RetrievalError(f"Could not write {path}: {str(error).rstrip('.')}.") from error


def _kml(path: Path, layer: VectorTable) -> None:
    label = next(iter(layer.fields))
    named = [Feature(shape, {**row, "Name": str(row[label])}) for shape, row in layer.features]
    file = io.BytesIO()
    _through_gdal(file, VectorTable(layer.name, {"Name": str, **layer.fields}, named), driver="KML")
    _save(path, file.getvalue())


def _through_gdal(file: Path | io.BytesIO, layer: VectorTable, **options: Any) -> None:
    from pyogrio.raw import write

    shapes = np.array([feature.geometry for feature in layer.features], object)
    columns = [[feature.properties[name] for feature in layer.features] for name in layer.fields]
    multi = bool((shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON).any())
    write(
        file,
        shapely.to_wkb(shapes),
        [
            np.array(column, COLUMN_TYPES[kind])
            for column, kind in zip(columns, layer.fields.values(), strict=True)
        ],
        list(layer.fields),
        layer=layer.name,
        geometry_type="MultiPolygon" if multi else "Polygon",
        promote_to_multi=multi,
        crs="EPSG:4326",
        **options,
    )


WRITERS = {
    ".geojson": _geojson,
    ".json": _geojson,
    ".gpkg": _geopackage,
    ".kml": _kml,
    ".csv": _csv,
}
