"""The table of deliveries, through the command line."""

import json

import numpy as np
import pytest

from rsretrieval_gui.imagery import Reader, describe


def picture(path):
    with Reader(describe(path)) as reader:
        return reader.read(reader.scene.box).rgb


def test_every_delivery_is_one_scene_read_rightly(shared_data, subtests, cli, tint, tmp_path):
    folder = shared_data / "deliveries"
    for case in json.loads((folder / "cases.json").read_text("utf-8")):
        right, path, project = case["right"], folder / case["open"], tmp_path / case["name"]
        if not right.pop("scenes", None):
            continue
        with subtests.test(case["name"]):
            cli("index", project, path, "--features", tint)
            (indexed,) = cli("scenes", project)["scenes"]
            if right.pop("picture", None):
                product = next(parent for parent in path.parents if parent.suffix == ".SAFE")
                assert (picture(path) == picture(product)).all()
            if isinstance(right.get("rgb_bands"), str):
                del right["rgb_bands"]
                assert np.diff(indexed["rgb_bands"]).max() <= -10
            for facts in (cli("info", path), indexed):
                for key, value in right.items():
                    tolerance = 0.005 if key == "valid_fraction" else 1e-5
                    assert facts[key] == pytest.approx(value, abs=tolerance), key


def test_whole_scenes_that_are_neighbours_keep_their_names(shared_data, new_project, tint):
    project = new_project(features=tint)
    project.add(shared_data / "scenes")
    assert list(project.scenes) == sorted(p.stem for p in (shared_data / "scenes").iterdir())


@pytest.mark.parametrize(("name", "kind"), [("ships", "sar"), ("vhr10", "optical")])
def test_real_frames_are_scenes_of_one_kind(shared_data, new_project, tint, name, kind):
    folder = shared_data / "objects" / name / "images"
    added, skipped = new_project(features=tint).add(folder)
    assert [scene.name for scene in added] == sorted(path.stem for path in folder.iterdir())
    assert ({scene.modality for scene in added}, skipped) == ({kind}, [])
