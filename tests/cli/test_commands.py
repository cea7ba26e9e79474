"""Each command, and the JSON that it prints."""

import csv
import json
import subprocess
import sys
from functools import partial

import pytest

from rsretrieval_gui.api import Box, Project, write_patches
from rsretrieval_gui.engine import demo

OPTICAL, SAR = "simulated_optical", "simulated_sar"


@pytest.fixture
def project(gabor_project, copy_of):
    with copy_of(gabor_project) as copy:
        return copy.path


@pytest.fixture
def example(simulated):
    return "--scene", OPTICAL, "--box", str(simulated.examples("industry", 128)[0])


@pytest.fixture
def with_patches(cli, project, gabor_project, training_patches, tmp_path):
    write_patches(path := tmp_path / "in.geojson", training_patches, gabor_project.scenes)
    assert cli("patches", project, "--import", path)["patches"] == 18
    return project


def test_info(cli, simulated):
    facts = cli("info", simulated.optical)
    expected = {"kind": "optical", "width": 2048, "height": 2048, "bands": 3, "dtype": "uint8"}
    expected |= {"georef": "transform", "valid_fraction": 1, "rgb_bands": [1, 2, 3]}
    assert facts.items() >= expected.items()
    assert facts["center_lonlat"] == pytest.approx([-128.98, -45.17], abs=0.01)
    assert "sar" in cli.text("info", simulated.sar)


def test_index_creates_extends_and_resumes(cli, write_scene, pixels, tmp_path):
    one, two = (write_scene(name, pixels[name][:, :256, :384]) for name in ("optical", "sar"))
    path = tmp_path / "new" / "project"
    first = cli("index", path, one, "--features", "gabor", "--tile", 128, "--stride", 128)
    assert first["tiles"] == 6 and first["seconds"] > 0
    (shard,) = path.rglob("*.h5")
    written = shard.stat().st_mtime_ns
    assert cli("index", path, one, two)["scenes"] == ["optical", "sar"]
    assert cli("index", path, "--tile", 64)["tiles"] == 2 * 7 * 11
    assert shard.stat().st_mtime_ns == written


def test_files_of_one_name_become_two_scenes(cli, write_scene, pixels, tmp_path, tint):
    paths = [write_scene(f"{n}/Café 东京", pixels["optical"][:, n:64, :64]) for n in (1, 2)]
    (paths[0].parent / "notes.docx").write_text("not imagery")
    answer = cli("index", tmp_path / "project", paths[0].parent, paths[1], "--features", tint)
    assert answer["scenes"] == ["Café 东京", "Café 东京 (2)"]
    assert "notes.docx" in cli.said


def test_search_prints_hits_that_can_be_marked(cli, project, example, gabor_project):
    search = partial(cli, "search", project, *example, "--in", OPTICAL, "--top", 5)
    hits = search()["results"]
    assert len(hits) == 5
    for hit in hits:
        col, row, width, height = hit["box"]
        assert hit["id"] == f"{hit['scene']}:{col},{row},{width},{height}"
        centre = gabor_project.scene(OPTICAL).lonlat((col + width / 2, row + height / 2))
        assert hit["lonlat"] == pytest.approx(centre) and isinstance(hit["score"], float)
    marks = *("--relevant", hits[3]["id"]) * 2, "--wrong", hits[0]["id"]
    refined = search(*marks, "--save", "Sheds")["results"]
    ids = [hit["id"] for hit in refined]
    assert ids[0] == hits[3]["id"] and hits[0]["id"] not in ids and len(set(ids)) == 5
    assert cli("search", project, "--saved", "Sheds")["results"] == refined
    assert ids[1] in cli.text("search", project, "--saved", "Sheds").splitlines()[1]


def test_search_takes_an_image_a_polygon_and_an_area(cli, project, chip_folders):
    image = chip_folders / "optical/water/00.png"
    hits = cli("search", project, "--image", image, "--modality", "sar")["results"]
    assert {(hit["scene"], hit["transfer"]) for hit in hits} == {(SAR, "learned")}
    shape = "--scene", OPTICAL, "--polygon", "900,900 1000,900 950,1000", "--area", "0,0,400,400"
    assert max(max(hit["box"][:2]) for hit in cli("search", project, *shape)["results"]) < 400


def test_search_exports_by_extension_and_replaces_only_when_told(cli, project, example, tmp_path):
    paths = [tmp_path / f"hits.{suffix}" for suffix in ("geojson", "csv", "png")]
    command = "search", project, *example, "--top", 4, *(f"--export={path}" for path in paths)
    answer = cli(*command, "--threshold", 0.5)
    assert answer["files"] == list(map(str, paths)) and answer["sites"]["count"] > 0
    assert len(json.loads(paths[0].read_text())["features"]) == 4
    assert len(list(csv.DictReader(paths[1].read_text("utf-8-sig").splitlines()))) == 4
    assert paths[2].read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in cli.fails(*command)
    assert cli(*command, "--overwrite")["results"] == answer["results"]


def test_patches_go_out_as_they_came_in(cli, with_patches, training_patches, tmp_path):
    counts = cli("patches", with_patches, "--export", path := tmp_path / "out.gpkg")
    assert counts["classes"] == {"industry": 6, "suburb": 6, "forest": 6}
    assert cli("patches", with_patches, "--import", path) == counts
    assert Project(with_patches, read_only=True).work.patches == tuple(training_patches)


def test_train_gives_the_score_on_what_was_left_out(cli, with_patches, example):
    train = partial(cli, "train", with_patches)
    search = partial(cli, "search", with_patches, *example, "--in")
    assert train("--codes", "centres", "--bits", 16)["map"] > 0.8
    assert search(OPTICAL, "--codes", "centres")["results"]
    assert train("--transfer", "learned")["recall_at_10"] > 0.5
    assert train("--transfer", "difference")["tiles_outranked"] > 0.7
    for options in (("--class", "industry"), ("--preset", "cm-cbir")):
        assert search(SAR, *options)["results"][0]["transfer"] == "difference (industry)"
    set_by_hand = train("--transfer", "learned", "--offset", OPTICAL, SAR, 3, -4)
    assert set_by_hand["offsets"] == [[OPTICAL, SAR, 3, -4]]


def test_models_are_listed_and_moved(cli, project, tmp_path):
    (model,) = cli("models", project)["models"]
    path, name = tmp_path / "mapping.safetensors", model["name"]
    assert cli("models", project, "--export", name, path, "--remove", name)["models"] == []
    (imported,) = cli("models", project, "--import", path)["models"]
    assert imported["verdict"] == model["verdict"]


def test_scenes_are_listed_corrected_and_removed(cli, with_patches):
    scenes = partial(cli, "scenes", with_patches)
    assert [(s["source"], s["indexed"]) for s in scenes()["scenes"]] == [("ok", 1)] * 2
    (changed,) = scenes(OPTICAL, "--bands", 3, 2, 1, "--modality", "aerial")["scenes"]
    assert (changed["rgb_bands"], changed["modality"], changed["indexed"]) == (
        [3, 2, 1],
        "aerial",
        0,
    )
    assert [scene["name"] for scene in scenes(SAR, "--remove")["scenes"]] == [OPTICAL]
    assert cli("patches", with_patches)["patches"] == 9
    assert not list(with_patches.rglob("*.h5"))


def test_demo_writes_its_searches(cli, simulated, weights, tmp_path, monkeypatch):
    def reuse(folder, side):
        yield from ()
        return simulated

    monkeypatch.setattr("rsretrieval_gui.sample.write_sample", reuse)
    answer = cli("demo", "--out", tmp_path)
    assert sorted(answer["files"]) == sorted(map(str, tmp_path.glob("*.*")))
    assert len(answer["files"]) == 2 * len(answer["searches"]) > 0
    tanks = [box for name, box in simulated.objects if name == "tank"]
    for hit in answer["searches"][demo.TANKS][:5]:
        assert any(tank.intersection(Box(*hit["box"])) for tank in tanks)
    for hit in answer["searches"]["Industry in SAR, from optical"][:5]:
        assert hit["scene"] == demo.SAR
        assert simulated.class_at(Box(*hit["box"])) == "industry"


def test_doctor_reports_a_broken_plugin(cli, install_plugin):
    install_plugin("extractors", "broken", "no_such_module:Extractor")
    findings = cli("doctor")
    assert "gabor" in findings["extractors"]["state"]
    assert "'broken' failed to load" in findings["extractors"]["mend"]
    assert not findings["drivers"]["mend"]


def test_a_search_with_a_box_never_imports_torch(cli, with_patches, example):
    cli("train", with_patches, "--codes", "centres")
    command = "-m", "rsretrieval_gui", "search", with_patches, *example, "--codes=centres", "--json"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command], capture_output=True, text=True, check=True
    )
    assert len(json.loads(done.stdout)["results"]) == 100
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"torch", "PySide6"}
