import json
import socket
import unicodedata

import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from pyogrio import raw
from pyproj import Transformer
from shapely.geometry import mapping

from rsretrieval_gui.core.errors import ExistsError, RetrievalError
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine.answers.patch_files import read_patches, write_patches

BOX = Box(150, 40, 120, 60)
"""It spans the antimeridian in the scenes that do."""
BOW_TIE = (10, 10), (90, 70), (90, 10), (10, 70)
TRIANGLE = (300.123456, 20.5), (120.25, 200 / 3), (190, 333.3)


@pytest.fixture
def polygon(true_lonlat):
    return lambda box=BOX, scene="utm": shapely.Polygon(true_lonlat(scene, box.corners))


@pytest.fixture
def load(project, tmp_path):
    def through_geojson(*features, scenes=project.scenes, **members):
        items = [
            {"type": "Feature", "geometry": shape and mapping(shape), "properties": properties}
            for shape, properties in features
        ]
        text = json.dumps({"type": "FeatureCollection", "features": items, **members}, indent=1)
        (tmp_path / "a.geojson").write_text(text, "utf-8-sig", newline="\r\n")
        return read_patches(tmp_path / "a.geojson", scenes)

    return through_geojson


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg"])
def test_a_round_trip_gives_equal_patches(project, name, tmp_path):
    patches = [
        TrainingPatch(Patch(scene, outline), class_name, weight)
        for scene in project.scenes
        for outline, class_name, weight in [
            (BOX.corners, "forêt 森", 1),
            (TRIANGLE, "007", 0),
            (BOW_TIE, "2024-01-02", 0.1),
        ]
    ]
    write_patches(tmp_path / name, patches, project.scenes)
    assert read_patches(tmp_path / name, project.scenes) == (patches, [])
    with pytest.raises(ExistsError):
        write_patches(tmp_path / name, [], project.scenes)
    write_patches(tmp_path / name, [], project.scenes, overwrite=True)
    assert read_patches(tmp_path / name, project.scenes) == ([], [])


def test_the_geometry_alone_brings_a_patch_back(project, located, load, tmp_path):
    patch = TrainingPatch(Patch.from_box(located, BOX), "a")
    write_patches(tmp_path / "b.json", [patch], project.scenes)
    (feature,) = json.loads((tmp_path / "b.json").read_bytes())["features"]
    assert load((shapely.geometry.shape(feature["geometry"]), {"class": "a"})) == ([patch], [])


def test_a_patch_with_no_position_claims_none(project, unlocated, tmp_path):
    patch = TrainingPatch(Patch.from_box(unlocated, BOX), "a")
    write_patches(tmp_path / "b.gpkg", [patch], project.scenes)
    assert raw.read(tmp_path / "b.gpkg")[2].tolist() == [None]


def test_a_patch_that_was_moved_in_a_gis_follows_its_geometry(load, polygon):
    stale = {"class": "a", "scene": "utm", "pixels": json.dumps(BOX.padded(1).corners)}
    assert load((polygon(), stale))[0][0].patch == Patch.from_box("utm", BOX)


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson"])
@pytest.mark.parametrize("crs", [3857, 3035, 4326])
def test_any_format_in_any_crs(project, polygon, name, crs, tmp_path):
    project_to = Transformer.from_crs(4326, crs, always_xy=True).transform
    shape = shapely.force_3d(shapely.transform(polygon(), project_to, interleaved=False))
    columns = [np.array([3.0, np.nan]), np.array([np.nan, 2])]
    shapes, options = shapely.to_wkb([shape, shape]), {"geometry_type": "Polygon Z"}
    raw.write(tmp_path / name, shapes, columns, ["CLASS", "Weight"], crs=f"EPSG:{crs}", **options)
    patches, skipped = read_patches(tmp_path / name, project.scenes)
    assert patches == [TrainingPatch(Patch.from_box("utm", BOX), "3")]
    assert skipped == [f"Feature 2 of {name} was skipped. It has no class."]


@pytest.mark.parametrize("scene", ["CAFÉ", " café.TIF", r"D:\maps\utm.tif", "cafe\u0301", "", None])
@pytest.mark.parametrize("weight", [0.5, "0.5", " 0,5 "])
def test_properties_as_people_write_them(project, load, polygon, scene, weight):
    name = unicodedata.normalize("NFD", "Café")
    scenes = {name: replace(project.scene("utm"), name=name), "rotated": project.scene("rotated")}
    found = load((polygon(), {"Class ": 4, "SCENE": scene, "Weight": weight}), scenes=scenes)
    assert found == ([TrainingPatch(Patch.from_box(name, BOX), "4", 0.5)], [])


@pytest.mark.parametrize("weight", [None, "", float("nan")])
def test_a_blank_weight_is_one(load, polygon, weight):
    assert load((polygon(), {"class": "a", "weight": weight}))[0][0].weight == 1


def test_a_patch_with_no_scene_goes_on_each_that_covers_it(project, load, polygon):
    scenes = project.scenes | {"later": replace(project.scene("utm"), name="later")}
    other, outside = Box(0, 0, 20, 20), Box(380, 0, 50, 50)
    shape = shapely.MultiPolygon([polygon(), polygon(other), polygon(outside)])
    patches, _ = load((shape, {"class": "a"}), scenes=scenes)
    expected = {Patch.from_box(scene, box) for scene in ("utm", "later") for box in (BOX, other)}
    assert {training.patch for training in patches} == expected


def test_a_hole_stays_out_of_its_patch(project, load, polygon):
    (training,), _ = load(
        (polygon(Box(0, 0, 128, 128)) - polygon(Box(32, 32, 48, 64)), {"class": "a"})
    )
    grid = project.current_index["utm"].grid
    area = grid.runs(training.patch.outline)[:, 2:].prod(1).sum() * np.prod(grid[2:])
    assert area == pytest.approx(128 * 128 - 48 * 64)


def test_each_skipped_feature_says_why(load, polygon, unlocated):
    causes = {
        "no scene 'utn'": (polygon(), {"scene": "utn"}),
        "outside rotated": (polygon(), {"scene": "rotated"}),
        "has no position": (polygon(), {"scene": unlocated}),
        "None of the project's scenes": (shapely.box(1, 1, 2, 2), {}),
        "a LineString": (shapely.LineString(polygon().exterior.coords[:2]), {}),
        "no usable geometry": (None, {"scene": "utm"}),
        "off the globe": (shapely.box(4e5, 5e6, 5e5, 6e6), {}),
        "'-1'": (polygon(), {"weight": -1}),
        "'nan'": (polygon(), {"weight": "nan"}),
        "'1,500'": (polygon(), {"weight": "1,500"}),
    }
    patches, skipped = load(*((shape, {"class": "a", **row}) for shape, row in causes.values()))
    assert not patches
    for cause, message in zip(causes, skipped, strict=True):
        assert cause in message


@pytest.mark.parametrize(
    "content", [None, b"", b"[]", b'{"type": "Fe', b"\xff", b"SQLite format 3\0"]
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_file_that_cannot_be_read_is_named(project, content, tmp_path):
    if content is not None:
        (tmp_path / "a.gpkg").write_bytes(content)
    with pytest.raises(RetrievalError, match=r"Could not read .*a\.gpkg"):
        read_patches(tmp_path / "a.gpkg", project.scenes)


def test_a_file_cannot_reach_the_network(project, load, polygon, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        for crs in ({"href": url}, {"name": url}):
            with pytest.raises(RetrievalError):
                load((polygon(), {"class": "a"}), crs={"type": "link", "properties": crs})
        layer = f'<OGRVRTLayer name="a"><SrcDataSource>{url}</SrcDataSource></OGRVRTLayer>'
        (tmp_path / "b.gpkg").write_text(f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
        with pytest.raises(RetrievalError):
            read_patches(tmp_path / "b.gpkg", project.scenes)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
