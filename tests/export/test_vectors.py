import csv
import json
import sqlite3
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from msgspec import structs
from pyogrio import raw
from pyproj import Geod
from rasterio import Affine

from rsretrieval_gui.core.steps import run
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.answers.exports import export
from rsretrieval_gui.export.footprints import footprint
from rsretrieval_gui.export.vectors import Feature, VectorTable, write_layer
from rsretrieval_gui.imagery import Georef

EXTENSIONS = [".geojson", ".gpkg", ".kml", ".csv"]
KML = {"": "http://www.opengis.net/kml/2.2"}


def read(path):
    """(geometry, properties), by another reader than the one that goes with the writer."""
    if path.suffix == ".kml":
        return [
            (
                shapely.MultiPolygon(
                    [
                        shapely.Polygon([point.split(",") for point in ring.text.split()])
                        for ring in mark.findall(".//outerBoundaryIs//coordinates", KML)
                    ]
                )
                or None,
                {data.get("name"): data.text for data in mark.findall(".//SimpleData", KML)},
            )
            for mark in ElementTree.parse(path).findall(".//Placemark", KML)
        ]
    if path.suffix == ".gpkg":
        database = sqlite3.connect(path)
        database.row_factory = sqlite3.Row
        ((table, crs),) = database.execute("SELECT table_name, srs_id FROM gpkg_contents")
        rows = [dict(row) for row in database.execute(f"SELECT * FROM {table}")]
        database.close()
        assert crs == 4326
        return [(row["geom"] and shapely.from_wkb(row["geom"][40:]), row) for row in rows]
    meta, _, shapes, columns = raw.read(path)
    rows = [dict(zip(meta["fields"], row, strict=True)) for row in zip(*columns, strict=True)]
    return list(zip(shapely.from_wkb(shapes), rows, strict=True))


def square_metres(shape):
    return Geod(ellps="WGS84").geometry_area_perimeter(shape)[0]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_hits_lie_where_their_pixels_do(search, located, true_lonlat, extension, tmp_path):
    results = search(located)
    features = read(*run(export(results, tmp_path / f"hits{extension}")))
    assert len(features) == len(results.hits) > 10
    for rank, (hit, (shape, row)) in enumerate(zip(results.hits, features, strict=True), 1):
        assert (int(row["rank"]), row["id"]) == (rank, hit.tile.id)
        assert float(row["score"]) == pytest.approx(hit.score)
        corners = shapely.points(true_lonlat(located, hit.tile.box.corners))
        assert shapely.distance(corners, shape.boundary).max() < 2e-7
        assert shape.is_valid
        # The area is positive only if the rings run anticlockwise.
        assert square_metres(shape) == pytest.approx(128**2, rel=0.02)
        assert np.abs(shape.bounds).max() <= 180
    halved = [shape for shape, _ in features if shapely.get_num_geometries(shape) == 2]
    assert bool(halved) == located.startswith("antimeridian")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_hits_with_no_position_claim_none(search, unlocated, extension, tmp_path):
    results = search(unlocated, top=4)
    features = read(*run(export(results, tmp_path / f"hits{extension}")))
    assert [shape for shape, _ in features] == [None] * 4
    assert not any(row.get("lon") or row.get("lat") for _, row in features)
    assert [row["box"] for _, row in features] == [str(hit.tile.box) for hit in results.hits]


def test_chips_lie_where_their_own_files_do(search, true_lonlat, tmp_path):
    for shape, row in read(*run(export(search("chips", top=5), tmp_path / "hits.geojson"))):
        down, across = divmod(int(row["file"][-6:-4]), 6)
        centre = true_lonlat("utm", (128 * across + 32, 128 * down + 32))
        assert shape.centroid.coords[0] == pytest.approx(centre[0], abs=1e-7)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_what_the_analyst_typed_stays_text(search, extension, tmp_path):
    note = '=HYPERLINK("x"), <b>&amp; ]]> 東京'
    results = search("utm", top=3, relevant=(search("utm").hits[2].tile,))
    work = Work(notes={results.hits[0].tile.id: note})
    _, row = read(*run(export(results, tmp_path / f"hits{extension}", work=work)))[0]
    assert (row["mark"], row["note"]) == ("relevant", "'" * (extension == ".csv") + note)


def test_a_control_character_leaves_kml_well_formed(tmp_path):
    write_layer(
        tmp_path / "a.kml", VectorTable("a", {"note": str}, [Feature(None, {"note": "a\x0bb"})])
    )
    assert read(tmp_path / "a.kml") == [(None, {"note": "ab"})]


def test_negative_numbers_stay_numbers_in_csv(search, tmp_path):
    (path,) = run(export(search("rotated", top=1), tmp_path / "hits.csv"))
    (row,) = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    assert float(row["lon"]) == pytest.approx(-73.8, abs=0.1)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_no_sites_make_an_empty_layer(search, extension, tmp_path):
    assert not read(*run(export(search("utm"), tmp_path / f"s{extension}", "sites", threshold=2)))


def test_a_site_covers_the_area_that_it_states(search, located, tmp_path):
    features = read(*run(export(search(located), tmp_path / "sites.gpkg", "sites")))
    assert features
    for shape, row in features:
        assert square_metres(shape) == pytest.approx(row["area_m2"], rel=1e-3)
        assert shape.covers(shapely.Point(row["lon"], row["lat"]))


def test_a_footprint_keeps_its_holes_round_a_pole(project):

    polar = Georef.from_transform("EPSG:3031", Affine(1000, 0, -2e5, 0, -1000, 2e5), 400, 400)
    ring = shapely.Point(200, 200).buffer(150, 64) - shapely.Point(200, 200).buffer(50, 64)
    shape = footprint(structs.replace(project.scene("utm"), georef=polar), ring)
    assert shape.is_valid
    assert shapely.contains_xy(shape, [-179.9, 0, 179.9], -89).all()
    assert not shapely.intersects_xy(shape, 10, [-89.9, -88]).any()


def test_geojson_is_plain_json(search, tmp_path):
    (path,) = run(export(search("utm", top=2), tmp_path / "HITS.JSON"))
    document = json.loads(path.read_bytes(), parse_constant=pytest.fail)
    assert "crs" not in document
    assert [feature["geometry"]["type"] for feature in document["features"]] == ["Polygon"] * 2
