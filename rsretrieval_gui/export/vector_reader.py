"""Reading the features of a vector file or a table into WGS 84."""

import csv
import json
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import msgspec
import numpy as np
import shapely
from msgspec import Raw, Struct
from numpy.typing import NDArray

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.export.table_reader import read_table
from rsretrieval_gui.export.vectors import Feature
from rsretrieval_gui.imagery.georef import WGS84

SIGNATURES = b"SQLite format 3\0", b"\0\0\x27\x0a"
"""Of a GeoPackage and a Shapefile. GDAL is given only those and KML, since it takes a file for what
its content says, which may be a list of URLs; in GeoJSON it also fetches a CRS that is a link."""
TABLES = ".csv", ".tsv", ".txt"
ARCHIVED = ".shp", ".kml", ".gpkg", ".geojson"
"""The files that are read from a zip."""
SHAPEFILE_PARTS = ".shx", ".dbf", ".prj", ".cpg"
SUFFIXES = *ARCHIVED, ".json", ".kmz", ".zip", *TABLES
MAX_UNPACKED_BYTES = 1 << 30
KML_DISPLAY = {"tessellate", "extrude", "visibility", "altitudeMode", "drawOrder", "icon"}
"""The columns in which GDAL tells how a placemark is drawn."""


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
    """From every layer. Property names are in lower case, and blank properties are left out.

    A feature's layer, or its folder in KML, is its property `layer` unless it has another such.
    """
    try:
        return list(_read(path))
    except OSError as error:
        raise RetrievalError(f"Could not read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise RetrievalError(
            f"Could not read {path}: its text is not UTF-8. Save it as UTF-8, which a spreadsheet "
            'offers as "CSV UTF-8".'
        ) from error
    except ValueError as error:
        raise RetrievalError(
            f"Could not read {path}: it is not GeoJSON, a GeoPackage, a Shapefile, KML or CSV "
            f"({error})."
        ) from error
    # All of pyogrio's and pyproj's errors are RuntimeErrors.
    except (
        RuntimeError,
        csv.Error,
        ElementTree.ParseError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise RetrievalError(f"Could not read {path}: {str(error).rstrip('.')}.") from error


def _read(path: Path) -> Iterator[Feature]:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(SIGNATURES):
        return _through_gdal(path)
    if start.startswith(b"PK"):
        return _unzipped(path)
    if path.suffix.lower() in TABLES:
        return (Feature(shape, _filled(row)) for shape, row in read_table(path))
    return _kml(path) if path.suffix.lower() == ".kml" else _geojson(path)


def _unzipped(path: Path) -> Iterator[Feature]:
    """From each vector file in a zip or a KMZ, at any depth."""
    with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(ARCHIVED + SHAPEFILE_PARTS)
            and not Path(member.filename).name.startswith(".")  # macOS adds a hidden twin to each.
        ]
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise RuntimeError("it is too large to read packed, so unpack it first")
        files = [Path(archive.extract(member, folder)) for member in members]
        if not (files := [file for file in files if file.suffix.lower() in ARCHIVED]):
            raise RuntimeError("it holds no Shapefile, KML, GeoPackage or GeoJSON file")
        for file in files:
            if zipfile.is_zipfile(file):
                raise RuntimeError(f"{file.name} in it is packed too, so unpack it first")
            yield from _read(file)


def _kml(path: Path) -> Iterator[Feature]:
    with path.open("rb") as file:
        _, root = next(ElementTree.iterparse(file, ["start"]))
    if root.tag.rpartition("}")[2] != "kml":
        raise RuntimeError("it is XML, but not KML")
    return _through_gdal(path, hidden=KML_DISPLAY)


def _geojson(path: Path) -> Iterator[Feature]:
    # Python's own parser takes the NaN that scripts write for a gap; msgspec turns it into null.
    strict = msgspec.json.encode(json.loads(path.read_bytes()))
    document = msgspec.json.decode(strict, type=_Collection | _Feature)
    features = document.features if isinstance(document, _Collection) else [document]
    texts = np.array([bytes(feature.geometry) for feature in features], object)
    shapes = shapely.from_geojson(texts, on_invalid="ignore")
    crs = document.crs.properties.name if document.crs else WGS84
    return _features(shapes, (feature.properties or {} for feature in features), crs)


def _through_gdal(path: Path, hidden: Collection[str] = ()) -> Iterator[Feature]:
    from pyogrio import list_layers

    if set("!;") & set(str(path.absolute())):  # pyogrio would cut the path there, as in a URL.
        raise RuntimeError("move it to a path with no '!' or ';' in it")
    for layer, geometry_type in list_layers(path.absolute()):
        if geometry_type:  # QGIS keeps its styles in a table beside the layers.
            meta, _, shapes, columns = _layer(path.absolute(), layer)
            table = dict(zip(meta["fields"], (column.tolist() for column in columns), strict=True))
            names = [name for name in table if name not in hidden]
            rows = (
                {"layer": layer} | {name: table[name][row] for name in names}
                for row in range(len(shapes))
            )
            yield from _features(shapely.from_wkb(shapes, on_invalid="fix"), rows, meta["crs"])


def _layer(path: Path, layer: str) -> Any:
    from pyogrio import raw

    read = partial(raw.read, path, layer=layer, force_2d=True)
    declared = any(path.with_suffix(suffix).exists() for suffix in (".cpg", ".CPG"))
    if path.suffix.lower() == ".shp" and not declared:
        # GDAL would go by the code page in the table's header, which UTF-8 has no number for.
        with suppress(UnicodeError):
            return read(encoding="UTF-8")
    return read()


def _features(
    shapes: NDArray[np.object_], rows: Iterable[Mapping[str, Any]], crs: str | None
) -> Iterator[Feature]:
    from pyproj import Transformer

    if crs is None:
        raise RuntimeError("it does not say which coordinate system it uses")
    to_lonlat = Transformer.from_crs(crs, WGS84, always_xy=True).transform
    shapes = shapely.transform(shapes, to_lonlat, interleaved=False)
    for shape, row in zip(shapes, rows, strict=True):
        yield Feature(shape, _filled(row))


def _filled(row: Mapping[str, Any]) -> dict[str, Any]:
    # GDAL gives NaN for a missing number.
    filled = {k: v for k, v in row.items() if v is not None and v == v and str(v).strip()}
    return {name.strip().lower(): value for name, value in filled.items()}
