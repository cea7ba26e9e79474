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

from rsretrieval_gui.core.files import writing

FORMULA_SIGNS = ("=", "+", "-", "@")
COLUMN_TYPES: dict[type, type] = {int: np.int32, float: np.float64, str: object}


class Feature(NamedTuple):
    geometry: Geometry | None
    properties: Mapping[str, Any]
    """None stands for no value."""


class Layer(NamedTuple):
    name: str
    fields: Mapping[str, type]
    """int, float or str. The first labels a feature in KML."""
    features: Sequence[Feature]


def write_layer(path: Path, layer: Layer) -> None:
    """In the format that the extension names."""
    content = WRITERS[path.suffix.lower()](layer)
    with writing(path) as draft:
        draft.write_bytes(content)


def _geojson(layer: Layer) -> bytes:
    features = [
        {"type": "Feature", "properties": properties, "geometry": mapping(shape) if shape else None}
        for shape, properties in layer.features
    ]
    collection = {"type": "FeatureCollection", "name": layer.name, "features": features}
    return json.dumps(collection, ensure_ascii=False).encode(errors="replace")


def _csv(layer: Layer) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow([*layer.fields, "WKT"])
    for shape, properties in layer.features:
        table.writerow([*(_inert(properties[name]) for name in layer.fields), shape])
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark to read UTF-8.


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads it."""
    risky = isinstance(value, str) and value.lstrip().startswith(FORMULA_SIGNS)
    return f"'{value}" if risky else value


def _geopackage(layer: Layer) -> bytes:
    # GDAL before 3.7, as in older QGIS, warns of any later version.
    return _through_gdal(layer, driver="GPKG", dataset_options={"VERSION": "1.2"})


def _kml(layer: Layer) -> bytes:
    label = next(iter(layer.fields))
    named = [Feature(shape, {**row, "Name": str(row[label])}) for shape, row in layer.features]
    return _through_gdal(Layer(layer.name, {"Name": str, **layer.fields}, named), driver="KML")


def _through_gdal(layer: Layer, **options: Any) -> bytes:
    from pyogrio.raw import write

    shapes = np.array([feature.geometry for feature in layer.features], object)
    columns = [[feature.properties[name] for feature in layer.features] for name in layer.fields]
    multi = bool((shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON).any())
    file = io.BytesIO()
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
    return file.getvalue()


WRITERS = {
    ".geojson": _geojson,
    ".json": _geojson,
    ".gpkg": _geopackage,
    ".kml": _kml,
    ".csv": _csv,
}
