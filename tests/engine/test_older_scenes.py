"""What the analyst sets on a scene, and scenes that an earlier release described."""

import json

import numpy as np
import pytest
import rasterio

from rsretrieval_gui.api import Project, run


@pytest.fixture
def saved_as(new_project, write_scene, pixels, tint):
    """A project whose one scene has the record that 0.2.0 wrote, with these fields."""

    def saved(name, dtype, names, **fields):
        data = np.resize(pixels["optical"][:, :128, :128], (len(names), 128, 128)).astype(dtype)
        path = write_scene(name, data)
        with rasterio.open(path, "r+") as file:
            file.descriptions = names
        project = new_project(path, features=tint, tile=64)
        project.close()
        manifest = json.loads((file := project.path / "project.json").read_text())
        manifest["scenes"][0] |= {"reading": 0} | fields
        file.write_text(json.dumps(manifest))
        return Project(project.path)

    return saved


@pytest.mark.parametrize(
    ("names", "stored", "expected"),
    [
        (("B2", "B3", "B4"), (1, 2, 3), (3, 2, 1)),
        (("B2", "B3", "B4", "B8"), (4, 3, 2), (4, 3, 2)),
        (("blue", "green", "red"), (1, 2, 3), (1, 2, 3)),
        (("", "", "", ""), (3, 2, 1), (3, 2, 1)),
    ],
)
def test_bands_are_mended_unless_the_analyst_set_them(saved_as, names, stored, expected):
    with saved_as("a", "uint8", names, rgb_bands=stored) as project:
        notes = run(project.index()).notes
        assert project.scene("a").rgb_bands == expected
        assert ["are bands 3, 2, 1" in note for note in notes] == [True] * (stored != expected)
        assert not run(project.index()).notes


@pytest.mark.parametrize(
    ("dtype", "modality", "expected"),
    [
        ("float32", "sar", ("optical", "optical")),
        ("float32", "mine", ("optical", "mine")),
        ("uint8", "sar", ("sar", "sar")),
    ],
)
def test_the_kind_is_mended_unless_the_analyst_set_it(saved_as, dtype, modality, expected):
    with saved_as("a", dtype, ("red", "green", "blue"), kind="sar", modality=modality) as project:
        run(project.index())
        assert (project.scene("a").kind, project.scene("a").modality) == expected


def test_the_index_is_kept_where_the_pixels_are_the_same(saved_as):
    with saved_as("a.A2023133", "uint8", ("", "", ""), date=None) as project:
        shards = {file: file.stat().st_mtime_ns for file in project.path.rglob("*.h5")}
        (note,) = run(project.index()).notes
        assert "its date is 2023-05-13. Its index is kept." in note
        assert shards == {file: file.stat().st_mtime_ns for file in shards}


def test_a_scene_keeps_the_date_and_bands_that_it_was_given(
    cli, write_scene, pixels, tint, tmp_path
):
    path, project = write_scene("a_20200101", pixels["optical"][:, :64, :64]), tmp_path / "project"
    cli("index", project, path, "--features", tint)
    assert "YYYY-MM-DD" in cli.fails("scenes", project, path.stem, "--date", "2021-02-30")
    cli("scenes", project, path.stem, "--date", "2021-02-03", "--bands", 2, 1, 3)
    write_scene(path.stem, pixels["optical"][:, 64:128, :64])
    cli("index", project)
    (scene,) = cli("scenes", project)["scenes"]
    assert (scene["date"], scene["rgb_bands"]) == ("2021-02-03", [2, 1, 3])
    assert cli("scenes", project, path.stem, "--date", "")["scenes"][0]["date"] == "2020-01-01"
