"""An export beside earlier ones loses nothing, mixes with nothing and names no local folder."""

import csv
import errno
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio

from rsretrieval_gui.api import ExistsError, Query, RetrievalError, Scope, export, run


def layers(path):
    names = [name for name, _ in pyogrio.list_layers(path)]
    return {name: pyogrio.read_info(path, layer=name)["features"] for name in names}


def test_each_export_is_a_layer_of_its_own(search, picture, tmp_path):
    path = tmp_path / "all.gpkg"
    place = {"transform": rasterio.Affine(2, 0, 0, 0, -2, 0), "tile_format": "PNG"}
    with rasterio.open(path, "w", "GPKG", 384, 384, 3, "EPSG:3857", dtype="uint8", **place) as file:
        file.write(picture)
    run(export(search("utm", top=5), path))
    run(export(search("utm", top=5), path, "sites"))
    run(export(search("rotated", top=3), path))
    before = layers(path)
    assert (before["hits"], before["hits_2"], len(before)) == (5, 3, 3)
    with pytest.raises(ExistsError, match="layer 'hits_2'"):
        run(export(search("rotated", top=2), path))
    run(export(search("rotated", top=2), path, overwrite=True))
    assert layers(path) == before | {"hits_2": 2}
    with rasterio.open(path) as file:
        assert np.array_equal(file.read((1, 2, 3)), picture)


def test_a_failed_export_leaves_a_geopackage_as_it_was(search, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "")

    (folder := tmp_path / "a;b!").mkdir()
    [path] = run(export(search("utm", top=5), folder / "all.gpkg"))
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RetrievalError, match="No space"):
        run(export(search("utm", top=5), path, "sites"))
    assert path.read_bytes() == before


def test_a_geopackage_that_is_open_in_a_gis_keeps_its_latest_edits(search, tmp_path):
    [path] = run(export(search("utm", top=5), tmp_path / "all.gpkg"))
    with closing(sqlite3.connect(path)) as gis:
        gis.executescript("PRAGMA journal_mode=WAL; CREATE TABLE mine AS SELECT 7;")
        run(export(search("rotated", top=3), path))
        assert gis.execute("SELECT *, (SELECT count(*) FROM hits_2) FROM mine").fetchall() == [
            (7, 3)
        ]
        assert gis.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_chips_replace_earlier_chips_and_nothing_else(search, project, tmp_path):
    old = run(export(search("utm", top=4), tmp_path))
    mine = {
        shutil.copy(old[0], tmp_path / "001_utm best.tif"),
        shutil.copy(project.scene("utm").path, tmp_path / "009_utm.tif"),
    }
    results = search("rotated", top=2)
    with pytest.raises(ExistsError, match="earlier export of 4 chips"):
        run(export(results, tmp_path))
    steps = export(results, tmp_path, overwrite=True)
    next(steps)
    steps.close()
    assert set(tmp_path.iterdir()) == {*old, *mine}
    new = run(export(results, tmp_path, overwrite=True))
    assert len(new) == 2 and set(tmp_path.iterdir()) == {*new, *mine}


def test_no_export_names_a_local_folder(project, tmp_path):
    sheet = Path(project.scene("chips").path)
    scope = Scope(scenes=("chips", "utm"))
    results = project.search(Query(image=str(sheet / "07.tif"), scope=scope, top=8))
    results = replace(results, notes=(f"{project.scene('rotated').path} is amiss.",))
    for name in ("a.html", "a.pdf", "a.png", "a.csv", "a.kml", "a.gpkg", "a.geojson", "a.tif", "b"):
        for path in run(export(results, tmp_path / name)):
            for folder in (sheet.parent, tmp_path, sheet.parents[1]):
                assert folder.name.encode() not in path.read_bytes(), path
    assert "rotated.tif is amiss." in (tmp_path / "a.html").read_text("utf-8")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert "07.tif" in [row["file"] for row in csv.DictReader(file)]
