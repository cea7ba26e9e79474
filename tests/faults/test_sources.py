"""Imagery and weights that move, change or can't be had."""

import shutil

import numpy as np
import pytest
from huggingface_hub import constants

from rsretrieval_gui.api import Project, Query, RetrievalError, Scope, run
from rsretrieval_gui.engine.demo import prepare_demo


def test_a_moved_source_is_located_with_its_neighbours(
    project, scene, write_scene, pixels, search, cli, tmp_path
):
    project.add(write_scene("other", pixels["optical"][:, :64, :64]))
    run(project.index())
    project.close()
    expected, moved = search(project.path), scene.parent.rename(tmp_path / "moved")
    assert search(project.path) == expected
    assert "--locate" in cli.said
    assert f"{scene} is no longer there" in cli.fails("index", project.path)
    cli("scenes", project.path, "scene", "--locate", (moved / scene.name).rename(moved / "new.tif"))
    rows = cli("scenes", project.path)["scenes"]
    assert [(row["source"], row["indexed"]) for row in rows] == [("ok", 1)] * 2
    assert search(project.path) == expected


def test_adding_a_moved_source_again_does_not_double_it(project, scene, tmp_path):
    project.add(moved := scene.rename(tmp_path / scene.name))
    assert [known.path for known in project.scenes.values()] == [str(moved)]


def test_a_project_moves_along_with_its_imagery(project, scene, query, tmp_path):
    expected = project.search(query).hits
    project.close()
    (new := tmp_path / "elsewhere").mkdir()
    for folder in (project.path, scene.parent):
        folder.rename(new / folder.name)
    for read_only in (True, False, True):
        with Project(new / "project", read_only=read_only) as moved:
            assert moved.status(moved.scene("scene")) == "ok"
            assert (moved.work, moved.search(query).hits) == (project.work, expected)


def test_a_changed_source_is_stale_until_it_is_indexed_again(
    project, write_scene, pixels, query, cli
):
    before = project.search(query).hits
    project.close()
    path = write_scene("scene", pixels["optical"][:, 1000:1512, :512])
    with Project(project.path) as reopened:
        with pytest.raises(RetrievalError, match="stale"):
            reopened.search(query)
        results = reopened.search(Query(image=str(path), scope=Scope(scenes=("scene",))))
        assert not results.hits and "stale" in results.notes[0]
        assert "has changed" in run(reopened.index()).notes[0]
        assert reopened.search(query).hits not in ((), before)
        assert reopened.work == project.work
    assert len(list(project.path.glob("features/*/*"))) == 1


def test_a_source_that_fails_half_way_spares_the_rest(
    new_project, scene, write_scene, pixels, query, tint
):
    project = new_project(features=tint, tile=64)
    project.add(scene, write_scene("other", pixels["optical"][:, :64, :64], at=(9000, 0)))
    whole, steps = scene.read_bytes(), project.index()
    next(step for step in steps if step.label == "Starting")
    scene.write_bytes(whole[: len(whole) // 2])
    problems = run(steps).problems
    assert list(problems) == ["scene"] and str(scene) in problems["scene"]
    assert (
        0
        < project.current_index["scene"].shards.share_done
        < 1
        == project.current_index["other"].shards.share_done
    )
    scene.write_bytes(whole)
    assert not run(project.index()).problems
    unbroken = new_project(
        *(s.path for s in project.scenes.values()), features=tint, tile=64, name="b"
    )
    assert project.search(query).hits == unbroken.search(query).hits


def test_a_broken_chip_is_named_and_skipped(chip_folders, tint, cli, tmp_path):
    folder = shutil.copytree(chip_folders / "optical", tmp_path / "chips")
    (folder / "suburb/05.png").write_bytes(b"broken")
    cli("index", tmp_path / "project", folder, "--features", tint)
    assert "05.png" in cli.said
    assert (
        len(cli("search", tmp_path / "project", "--image", folder / "water/00.png")["results"])
        == 63
    )


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """As with HF_HUB_OFFLINE and an empty cache, which the hub's client reads on import."""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    for name in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "data"))


def test_without_weights_gabor_is_offered_and_the_old_index_serves(project, offline, search, cli):
    project.close()
    expected = search(project.path)
    assert "Gabor" in cli.fails("index", project.path, "--features", "mobilenet")
    assert search(project.path) == expected


def test_without_weights_the_demo_uses_gabor(offline, tmp_path):
    with Project(tmp_path / "demo", create=True) as project:
        assert "Gabor" in run(prepare_demo(project, 1024))[0]
        assert project.search(project.work.query).hits


def test_weights_are_taken_from_a_folder(weights, offline, scene, cli, tmp_path):
    assert "not on this machine" in cli.fails("index", tmp_path / "project", scene)
    (folder := tmp_path / "stick").mkdir()
    shutil.copy(weights, folder)
    cli.text("weights", folder)
    shutil.rmtree(folder)
    assert cli("index", tmp_path / "project")["tiles"] == 25


def test_features_that_overflow_are_not_stored(new_project, write_scene, pixels, tint, monkeypatch):
    monkeypatch.setattr("faults.tint.Tint.maps", lambda _, b: np.full((len(b), 2, 2, 12), np.nan))
    with pytest.raises(RetrievalError, match="features of s overflowed on"):
        new_project(write_scene("s", pixels["optical"][:, :64, :64]), features=tint)
