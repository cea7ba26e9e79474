"""Training patches from other people's tools, and back from an edit in one."""

import json
import zipfile

import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from pyogrio import raw

from rsretrieval_gui.api import (
    Box,
    Patch,
    Project,
    RetrievalError,
    TrainingPatch,
    Work,
    read_patches,
    write_patches,
)
from rsretrieval_gui.engine.answers import patch_outlines
from rsretrieval_gui.engine.answers.patch_columns import UnclearColumnError
from rsretrieval_gui.imagery.georef import Georef

BOX, OTHER = Box(150, 40, 120, 60), Box(20, 200, 64, 64)
FOREST = "forêt"


def patch(box, name=FOREST, scene="utm", weight=1):
    return TrainingPatch(Patch.from_box(scene, box), name, weight)


@pytest.fixture
def polygon(true_lonlat):
    return lambda box=BOX: shapely.Polygon(true_lonlat("utm", box.corners))


@pytest.fixture
def save(tmp_path):
    def through_gdal(name, shapes, columns, **options):
        values = [np.array(column, object) for column in columns.values()]
        options |= {"geometry_type": shapes[0].geom_type, "crs": "EPSG:4326"}
        raw.write(tmp_path / name, shapely.to_wkb(shapes), values, list(columns), **options)
        return tmp_path / name

    return through_gdal


def zipped(path, files, folder=""):
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, folder + file.name)
            archive.writestr(f"__MACOSX/{folder}._{file.name}", b"\0\5\x16\7")
    return path


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", ["a.kml", "a.shp", "a.gpkg"])
def test_vector_files_plain_and_zipped(project, polygon, save, tmp_path, name, packed):
    path = save(name, [polygon()], {"class": [FOREST]}, driver="KML" if "kml" in name else None)
    if packed:
        archive = tmp_path / ("b.kmz" if name == "a.kml" else "b.zip")
        path = zipped(archive, list(tmp_path.glob("a.*")), "labels/")
    assert read_patches(path, project.scenes) == ([patch(BOX)], [])


def test_folders_drawn_in_google_earth_can_be_the_classes(project, polygon, tmp_path):
    def folder(name, box):
        ring = " ".join(f"{lon},{lat},0" for lon, lat in polygon(box).exterior.coords)
        return (
            f"<Folder><name>{name}</name><Placemark><name>Untitled</name><Polygon><tessellate>1"
            f"</tessellate><outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates>"
            "</LinearRing></outerBoundaryIs></Polygon></Placemark></Folder>"
        )

    (path := tmp_path / "a.kml").write_text(
        '<?xml version="1.0" encoding="UTF-8"?><kml xmlns="http://www.opengis.net/kml/2.2">'
        f"<Document>{folder(FOREST, BOX)}{folder('lake', OTHER)}</Document></kml>",
        "utf-8",
    )
    with pytest.raises(UnclearColumnError) as doubt:
        read_patches(path, project.scenes)
    assert doubt.value.columns == ["layer", "name"]
    found = read_patches(path, project.scenes, class_column="layer")
    assert found == ([patch(BOX), patch(OTHER, "lake")], [])


@pytest.mark.parametrize("code_page", [0, 87])
@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1"])
def test_a_shapefile_with_no_cpg_keeps_its_accents(project, polygon, save, encoding, code_page):
    path = save("a.shp", [polygon()], {"class": [FOREST]}, encoding=encoding)
    path.with_suffix(".cpg").unlink()
    table = bytearray(path.with_suffix(".dbf").read_bytes())
    table[29] = code_page
    path.with_suffix(".dbf").write_bytes(table)
    assert read_patches(path, project.scenes) == ([patch(BOX)], [])


def sexagesimal(degrees):
    minutes, seconds = divmod(degrees * 3600, 60)
    return f"{minutes // 60:.0f}°{minutes % 60:.0f}'{seconds:.4f}\""


TABLES = {
    "plain": lambda x, y, _: f"lon,lat,class\n{x},{y},{FOREST}\n",
    "latitude first": lambda x, y, _: f"Label, Latitude (°), Longitude (°)\n{FOREST}, {y}, {x}",
    "european": lambda x, y, _: f"sep=;\r\nX;Y;Class;;\r\n{x};{y};{FOREST};;\r\n".replace(".", ","),
    "titled": lambda x, y, _: f"Survey, May\n\nlng\tlat\tclass_name\n\t\t\n{x}\t{y}\t{FOREST}\n",
    "sexagesimal": lambda x, y, _: f"lon,lat,class\n{sexagesimal(x)}E,{sexagesimal(y)} N,{FOREST}",
    "wkt": lambda x, y, shape: f'lon,lat,WKT,class\n0,0,"{shape}",{FOREST}\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", TABLES)
def test_tables_as_spreadsheets_save_them(project, polygon, true_lonlat, tmp_path, form, encoding):
    text = TABLES[form](*true_lonlat("utm", OTHER.centre)[0], polygon(OTHER))
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read_patches(tmp_path / "a.csv", project.scenes) == ([patch(OTHER)], [])


@pytest.mark.parametrize("spelling", ["-{}", "\u2212{}", "{} W", "w{}°"])
def test_western_longitudes(project, true_lonlat, tmp_path, spelling):
    ((lon, lat),) = true_lonlat("rotated", OTHER.centre)
    (tmp_path / "a.csv").write_text(f"lon,lat,class\n{spelling.format(-lon)},{lat},a", "utf-8")
    assert read_patches(tmp_path / "a.csv", project.scenes)[0] == [patch(OTHER, "a", "rotated")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "'longitude' and 'latitude'"),
        ("a.csv", b"lon,lat,class\n13,6,49,6,a", "row 2 has more cells"),
        ("a.csv", b"lon,lat,class\n13,49,for\xeat", "not UTF-8"),
        ("a.csv", b"lon,lat\n13,49", "no column gives their class"),
        ("a.zip", b"PK\3\4 cut short", "not a zip"),
        ("a.zip", b"PK\5\6" + bytes(18), "holds no Shapefile"),
        ("a.kml", b"<html/>", "not KML"),
        ("a.kml", b"", "no element found"),
        ("a.kml", b"<kml><Document>", "Could not read .*a.kml"),
    ],
)
def test_an_unusable_file_says_why(project, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RetrievalError, match=cause):
        read_patches(tmp_path / name, project.scenes)


def test_a_point_gets_a_square_that_stays_in_its_scene(project, true_lonlat, save):
    points = shapely.points(true_lonlat("utm", [OTHER.centre, (2, 3), (-2, 3)]))
    path = save("a.gpkg", points, {"class": [FOREST] * 3})
    found, skipped = read_patches(path, project.scenes)
    assert (found, len(skipped)) == ([patch(OTHER), patch(Box(0, 0, 34, 35))], 1)
    smaller = read_patches(path, project.scenes, point_size=32)[0]
    assert smaller[0] == patch(OTHER.padded(-16))
    assert Work().with_patches(found).with_patches(smaller).patches == tuple(smaller)


@pytest.mark.parametrize(
    "columns",
    [("label", "name"), ("Class Name", "id"), ("Classname", "Classvalue"), ("class", "label")],
)
def test_the_class_under_other_names(project, polygon, save, columns):
    path = save("a.geojson", [polygon()], {columns[1]: ["7"], columns[0]: [FOREST]})
    assert read_patches(path, project.scenes) == ([patch(BOX)], [])


@pytest.mark.parametrize("columns", [("crop", "owner"), ("label", "category")])
def test_an_unclear_column_is_asked_for(project, polygon, save, columns):
    path = save("a.geojson", [polygon()], {columns[0]: [FOREST], columns[1]: ["b"]})
    for named in (None, "absent"):
        with pytest.raises(UnclearColumnError, match=", ".join(columns)):
            read_patches(path, project.scenes, class_column=named)
    assert read_patches(path, project.scenes, class_column=columns[0].upper())[0] == [patch(BOX)]


@pytest.mark.parametrize("without", ["", "pixels", "patch_id"])
def test_an_edited_patch_replaces_its_original(project, polygon, tmp_path, without):
    boxes = [Box(30 * number, 10, 20, 20) for number in range(6)]
    work = Work().with_patches(patch(box) for box in boxes)
    write_patches(path := tmp_path / "a.geojson", work.patches, project.scenes)
    document = json.loads(path.read_bytes())
    moved, reclassed, reweighted, copied, deleted, _ = features = document["features"]
    for feature in features:
        feature["properties"].pop(without, None)
    moved["geometry"] = polygon().__geo_interface__
    reclassed["properties"]["class"] = "lake"
    reweighted["properties"]["weight"] = 3
    features.append(copied | {"geometry": polygon(OTHER).__geo_interface__})
    features.remove(deleted)

    for box in (BOX, BOX, BOX.padded(5)):
        moved["geometry"] = polygon(box).__geo_interface__
        path.write_text(json.dumps(document))
        work = work.with_patches(read_patches(path, project.scenes)[0])
        edited = patch(box), patch(boxes[1], "lake"), patch(boxes[2], weight=3)
        assert work.patches == (*edited, *map(patch, boxes[3:]), patch(OTHER))


def test_a_file_imported_again_doubles_no_patch_that_was_changed_here(project, polygon, save):
    found = read_patches(save("a.gpkg", [polygon()], {"class": [FOREST]}), project.scenes)[0]
    work = Work().with_patches(found).with_class_renamed(FOREST, "wood")
    assert work.with_patches(found).patches == (patch(BOX),)


def test_one_outline_keeps_both_of_its_classes(project, tmp_path):
    work = Work().with_patches([patch(BOX, "a")]).with_patches([patch(BOX, "b")])
    write_patches(tmp_path / "a.gpkg", work.patches, project.scenes)
    found = read_patches(tmp_path / "a.gpkg", project.scenes)[0]
    assert work.with_patches(found).with_patches(found) == work
    assert len(work.patches) == 2


def test_a_patch_is_projected_only_into_the_scenes_near_it(project, save, monkeypatch):
    def placed(name, crs, *grid):
        georef = Georef.from_transform(crs, grid, 384, 384)
        return replace(project.scene("utm"), name=name, georef=georef)

    scenes = {f"{n}": placed(f"{n}", "EPSG:4326", 1e-4, 0, 10, 0, -1e-4, n / 10) for n in range(50)}
    scenes["world"] = placed("world", "EPSG:4326", 360 / 384, 0, -180, 0, -180 / 384, 90)
    points = shapely.points([(10.02, n / 10 - 0.02) for n in range(50)] + [(179, 0)])
    calls, locate = [], patch_outlines.locate
    monkeypatch.setattr(patch_outlines, "locate", lambda *a: calls.append(a) or locate(*a))
    found, skipped = read_patches(save("a.gpkg", points, {"class": ["a"] * 51}), scenes)
    assert ({p.patch.scene for p in found}, skipped, len(calls)) == (set(scenes), [], 101)


def test_the_command_line_asks_for_the_column(cli, project, polygon, save, tmp_path):
    with Project(tmp_path / "p", create=True) as fresh:
        fresh.add(project.scene("utm").path)
    command = "patches", tmp_path / "p", "--import", save("a.gpkg", [polygon()], {"crop": ["rye"]})
    assert "crop. Name one with --class-column" in cli.fails(*command)
    assert cli(*command, "--class-column", "crop")["classes"] == {"rye": 1}


@pytest.mark.parametrize("name", ["labels_class_name", "labels_points", "labels_kml"])
def test_delivered_labels(cli, shared_data, tmp_path, name):
    folder = shared_data / "deliveries"
    (case,) = (c for c in json.loads((folder / "cases.json").read_bytes()) if c["name"] == name)
    with Project(tmp_path / "p", create=True) as fresh:
        fresh.add(folder / case["open"])
    for _ in range(2):
        counts = cli("patches", tmp_path / "p", "--import", folder / case["import"])
        assert {**counts, "classes": sorted(counts["classes"])} == case["right"]
