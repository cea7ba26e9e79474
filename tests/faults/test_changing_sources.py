"""Folders that gain and lose chips, sidecars that are corrected, and files that are copied."""

import os
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from PIL import Image

from rsretrieval_gui.api import Patch, Project, Query, TrainingPatch, run
from rsretrieval_gui.core.errors import WeightsUnavailableError
from rsretrieval_gui.engine.learning.collection import Collection
from rsretrieval_gui.features.pretrained import MOBILENET
from rsretrieval_gui.imagery import check_source, describe, stamps


def write_noise(path, seed, side=32):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (side, side, 3), "u1")).save(path)
    return path


@pytest.fixture
def chips(tmp_path):
    for number in range(25):
        write_noise(tmp_path / "chips" / f"c{number:02}.png", number)
    return tmp_path / "chips"


def slots(project):
    """Where each chip is, as a search for all of them reports it."""
    hits = project.search(Query(image=str(Path(project.scene("chips").path, "c12.png")))).hits
    return {Path(hit.file).name: hit.tile.box for hit in hits}


def test_chips_keep_their_slots_as_others_come_and_go(new_project, chips, tint, tmp_path):
    project = new_project(chips, features=tint)
    before = slots(project)
    for number in range(30):  # Enough to change the columns and the typical size.
        write_noise(chips / f"a{number:02}.png", 100 + number, 48)
    (chips / "c03.png").rename(tmp_path / "c03.png")
    report, after = run(project.index()), slots(project)
    assert (report.tiles, len(after), len(report.notes)) == (54, 54, 1)
    assert before.items() - after.items() == {("c03.png", before["c03.png"])}
    assert before["c03.png"] not in after.values()
    (tmp_path / "c03.png").rename(chips / "c03.png")
    run(project.index())
    assert slots(project) == before | after


def test_a_sheet_outlives_all_but_one_of_its_chips(new_project, chips, tint):
    project = new_project(chips, features=tint)
    before = slots(project)
    for file in set(chips.iterdir()) - {chips / "c12.png"}:
        file.unlink()
    assert run(project.index()).tiles == 1
    assert slots(project) == {"c12.png": before["c12.png"]}


def test_one_folder_in_two_orders_has_two_indexes(new_project, chips, tint):
    (chips / "c00.png").unlink()
    project = new_project(chips, features=tint)
    write_noise(chips / "c00.png", 0)
    run(project.index())
    assert project.scene("chips").box == describe(chips).box
    assert project.scene("chips").fingerprint != describe(chips).fingerprint


def test_a_patch_on_a_deleted_chip_is_no_example(new_project, chips, tint):
    project = new_project(chips, features=tint)
    boxes = map(project.scene("chips").chips.box, range(6))
    patches = [TrainingPatch(Patch.from_box("chips", b), "ab"[n % 2]) for n, b in enumerate(boxes)]
    (chips / "c03.png").unlink()
    run(project.index())
    assert len(Collection.from_patches(project.current_index, patches).examples) == 5


def test_chips_that_are_away_are_indexed_when_they_are_back(new_project, chips, tint, tmp_path):
    project = new_project(features=tint)
    project.add(chips)
    steps = project.index()
    next(step for step in steps if step.label == "Starting")
    chips.rename(tmp_path / "away")
    report = run(steps)
    assert (list(report.problems), report.tiles, report.notes) == (["chips"], 0, [])
    (tmp_path / "away").rename(chips)
    assert run(project.index()).tiles == len(slots(project)) == 25


def write_aux(picture, east, size=1):
    Path(f"{picture}.aux.xml").write_text(
        f"<PAMDataset><SRS>EPSG:32611</SRS><GeoTransform>{east},{size},0,3700000,0,-1"
        "</GeoTransform></PAMDataset>"
    )


def write_world(picture, east, size=1):
    picture.with_suffix(".pgw").write_text(f"{size}\n0\n0\n-1\n{east + size / 2}\n3699999.5\n")


@pytest.mark.parametrize("write", [write_aux, write_world])
def test_corrected_georeferencing_is_followed_and_the_index_kept(
    new_project, tint, tmp_path, write
):
    write(picture := write_noise(tmp_path / "a.png", 0, 128), 400_000)
    project = new_project(picture, features=tint, tile=64)
    old = project.scene("a")
    write(picture, 400_100)
    assert check_source(old) == "changed"
    assert "indexed again" not in run(project.index()).notes[0]
    new = project.scene("a")
    assert (new.georef.transform[2], project.status(new)) == (400_100, "ok")
    assert new.fingerprint == old.fingerprint


def test_another_pixel_size_is_indexed_again(new_project, tint, tmp_path):
    write_aux(picture := write_noise(tmp_path / "a.png", 0, 128), 400_000)
    project = new_project(picture, features=tint, tile=64)
    old = project.scene("a")
    write_aux(picture, 400_000, size=2)
    assert "indexed again" in run(project.index()).notes[0]
    assert project.scene("a").fingerprint != old.fingerprint


@pytest.mark.parametrize("write", [write_aux, write_world])
def test_a_sidecar_that_comes_or_goes_is_a_change(tmp_path, write):
    bare = describe(picture := write_noise(tmp_path / "in/a.png", 0))
    write(picture, 400_000)
    placed = describe(picture)
    assert (check_source(bare), check_source(placed)) == ("changed", "ok")
    next(file for file in picture.parent.iterdir() if file != picture).unlink()
    assert (check_source(bare), check_source(placed)) == ("ok", "changed")


@pytest.mark.parametrize("suffix", [".RPB", "_rpc.txt"])
def test_corrected_rpcs_are_a_change(tmp_path, suffix):
    def write(lon):
        names = ["line", "samp", "lat", "long", "height"]
        offsets, scales = (16, 16, 40, lon, 0), (16, 16, 0.01, 0.01, 100)
        terms = {"line_num": -np.eye(20)[2], "samp_num": np.eye(20)[1]}
        terms |= {"line_den": np.eye(20)[0], "samp_den": np.eye(20)[0]}
        if suffix == ".RPB":
            lines = [f"{n}Offset = {v};" for n, v in zip(names, offsets, strict=True)]
            lines += [f"{n}Scale = {v};" for n, v in zip(names, scales, strict=True)]
            lines += [f"{n.replace('_', '')}Coef = {tuple(v.tolist())};" for n, v in terms.items()]
            lines = ["BEGIN_GROUP = IMAGE", *lines, "END_GROUP = IMAGE", "END;"]
        else:
            lines = [f"{n}_OFF: {v}" for n, v in zip(names, offsets, strict=True)]
            lines += [f"{n}_SCALE: {v}" for n, v in zip(names, scales, strict=True)]
            lines += [f"{n}_COEFF_{i + 1}: {v[i]}" for n, v in terms.items() for i in range(20)]
        (tmp_path / f"a{suffix}").write_text("\n".join(lines))

    write(10)
    scene = describe(write_noise(tmp_path / "a.tif", 0))
    write(11)
    assert (scene.georef.kind, check_source(scene)) == ("rpcs", "changed")
    assert describe(scene.path).fingerprint == scene.fingerprint


def test_statistics_beside_a_scene_are_no_change(scene):
    described = describe(scene)
    Path(f"{scene}.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Metadata><MDI key="STATISTICS_MEAN">9</MDI>'
        "</Metadata></PAMRasterBand></PAMDataset>"
    )
    assert check_source(described) == "ok"


@pytest.fixture
def sampled(monkeypatch):
    """Only the first and last piece of a file are hashed, as if it were large."""
    monkeypatch.setattr(stamps, "HASHED_BYTES", 2 * stamps.PIECE_BYTES)


def test_a_copy_is_hashed_only_until_it_is_next_indexed(
    sampled, project, scene, tmp_path, monkeypatch
):
    project.close()
    for folder in (project.path, scene.parent):
        shutil.copytree(folder, tmp_path / "copy" / folder.name, copy_function=shutil.copyfile)
    with Project(tmp_path / "copy/project") as copy:
        assert not run(copy.index()).notes
    monkeypatch.setattr(stamps, "_hash_content", lambda files: pytest.fail("hashed again"))
    with Project(copy.path, read_only=True) as copy:
        assert copy.status(copy.scene("scene")) == "ok"
        assert copy.scene("scene").path != str(scene)
        assert copy.scene("scene").fingerprint == project.scene("scene").fingerprint


def test_an_edit_between_the_hashed_pieces_is_a_change(sampled, project, scene):
    fingerprints = {project.scene("scene").fingerprint}
    for value in (0, 255):
        with scene.open("rb+") as file:
            file.seek(scene.stat().st_size // 2)
            file.write(bytes([value] * 8))
        assert "indexed again" in run(project.index()).notes[0]
        fingerprints.add(project.scene("scene").fingerprint)
    assert len(fingerprints) == 3
    assert not run(project.index()).notes


def test_touching_a_file_that_is_hashed_whole_is_no_change(scene):
    described = describe(scene)
    os.utime(scene, (1e9, 1e9))
    assert check_source(described) == "ok"


@pytest.mark.parametrize(
    ("raised", "reported"), [(TypeError, TypeError), (OSError, WeightsUnavailableError)]
)
def test_weights_are_fetched_by_commit_and_a_bug_is_no_outage(monkeypatch, raised, reported):
    revisions = []

    def download(*_, revision=None, **__):
        revisions.append(revision)
        raise raised

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(type(MOBILENET), "find", lambda _: None)
    with pytest.raises(reported):
        run(MOBILENET.fetch())
    assert revisions == [MOBILENET.revision]
