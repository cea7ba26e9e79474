"""Full and read-only disks, damaged files, and limits of the system."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from faults.tint import Tint
from msgspec.structs import replace
from PIL import Image

from rsretrieval_gui.api import Patch, Project, Query, RetrievalError, TrainingPatch, run
from rsretrieval_gui.storage.folder import NotWritableError


def fill(disk):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(2 << 20))
    return disk / "filler"


def test_the_disk_fills_while_indexing_and_saving(project, scene, query, tint, small_disk):
    disk, _ = small_disk
    with Project(disk / "project", create=True) as cramped:
        cramped.configure(tint, project.manifest.tiling)
        cramped.add(scene)
        steps = cramped.index()
        while cramped.current_index["scene"].shards.share_done < 0.5:
            next(steps)
        filler = fill(disk)
        with pytest.raises(RetrievalError, match=r"\.h5: No space left"):
            run(steps)
        with pytest.raises(RetrievalError, match=r"Indexing needs .* MB free"):
            run(cramped.index())
        with pytest.raises(RetrievalError, match=r"work\.json: No space left"):
            cramped.work = project.work
        assert Project(cramped.path, read_only=True).search(query).hits
        filler.unlink()
        cramped.work = replace(cramped.work, notes={"scene:0,0,9,9": "later"})
        run(cramped.index())
    reopened = Project(disk / "project", read_only=True)
    assert reopened.work.patches == project.work.patches
    assert reopened.search(query).hits == project.search(query).hits


def test_a_write_that_is_cut_short_keeps_the_old_file(project, limit):
    before = project.work
    with limit("RLIMIT_FSIZE", 100), pytest.raises(RetrievalError, match="File too large"):
        project.work = before.without_class("sheds")
    assert Project(project.path, read_only=True).work == before
    assert not list(project.path.glob(".draft*"))


def test_a_read_only_project_is_searched_but_not_changed(project, small_disk, search, cli):
    disk, remount = small_disk
    path = shutil.copytree(project.path, disk / "project")
    remount("ro")
    assert search(path) == search(project.path)
    assert "Read-only file system" in cli.fails("index", path)
    with pytest.raises(NotWritableError, match="reading only"):
        Project(path, read_only=True).remove_scene("scene")


def test_a_second_instance_can_search_but_not_write(project, search, cli):
    assert "open in another" in cli.fails("index", project.path)
    assert search(project.path)
    project.close()
    assert cli("index", project.path)["tiles"] == 15 * 15


def flipped(data):
    start = data.index(np.uint8([255] * 64).tobytes())  # In the shares of valid pixels.
    return data[:start] + b"\0" + data[start + 1 :]


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[:-100],
    "header overwritten": lambda data: bytes(64) + data[64:],
    "one byte changed": flipped,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shard_is_found_and_rebuilt(project, search, cli, damage):
    project.close()
    expected = search(project.path)
    shard = next(project.path.rglob("8-0.h5"))
    shard.write_bytes(DAMAGE[damage](whole := shard.read_bytes()))
    assert search(project.path) == expected
    assert "was damaged, and rebuilt" in cli.said
    assert shard.read_bytes() == whole


def test_damage_under_the_query_is_found_when_other_scenes_are_searched(
    project, write_scene, pixels, cli
):
    project.add(write_scene("other", pixels["optical"][:, :128, :512], at=(9000, 0)))
    run(project.index())
    project.close()
    shard = project.current_index["scene"].shards.folder / "8-0.h5"
    shard.write_bytes(flipped(whole := shard.read_bytes()))
    cli("search", project.path, "--scene=scene", "--box=128,128,64,64", "--in=other")
    assert shard.read_bytes() == whole


@pytest.mark.parametrize("name", ["project.json", "work.json"])
@pytest.mark.parametrize("content", [b"", b'{"format": 1, "sce', b"[]", b"\xff\xfe"])
def test_a_damaged_document_is_named_and_left_as_it_is(project, cli, name, content):
    project.close()
    (project.path / name).write_bytes(content)
    assert f"{name} can't be read" in cli.fails("index", project.path)
    assert (project.path / name).read_bytes() == content


@pytest.mark.parametrize("weight", [float("nan"), -1])
def test_an_edit_that_could_not_be_read_back_is_refused(project, query, weight):
    before = project.work
    with pytest.raises(RetrievalError, match=r"can't be saved.*weight"):
        project.work = before.with_patches([TrainingPatch(query.patches[0], "bad", weight)])
    assert project.work == Project(project.path, read_only=True).work == before


def test_positions_from_numpy_are_saved(project):
    query = Query(patches=(Patch.from_box("scene", np.array([1, 2, 30, 40])),))
    project.work = project.work.with_query(query)
    assert Project(project.path, read_only=True).work.query == query


def test_a_project_from_a_newer_release_is_left_alone(project, cli):
    project.close()
    (project.path / "project.json").write_text(content := '{"format": 99, "scenes": {}}')
    assert "newer release" in cli.fails("index", project.path)
    assert (project.path / "project.json").read_text() == content


def test_a_device_short_of_memory_gets_smaller_batches(project, new_project, scene, query, tint):
    maps = Tint.maps

    def room_for(count):
        def cramped(self, blocks):
            if len(blocks) > count:
                raise torch.OutOfMemoryError
            return maps(self, blocks)

        return cramped

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tint, "maps", room_for(0))
        other = new_project(features=tint, tile=64, name="other")
        other.add(scene)
        with pytest.raises(RetrievalError, match="too little free memory"):
            run(other.index())
        patch.setattr(Tint, "maps", room_for(3))
        run(other.index())
    assert other.search(query).hits == project.search(query).hits


def test_500_scenes_fit_in_the_file_handles_that_macos_allows(
    new_project, pixels, tint, limit, tmp_path
):
    paths = [tmp_path / f"{number}.png" for number in range(500)]
    for number, path in enumerate(paths):
        Image.fromarray(pixels["optical"][:, 900:932, 4 * number :][..., :32].T).save(path)
    with limit("RLIMIT_NOFILE", 256 + len(list(Path("/dev/fd").iterdir()))):
        project = new_project(*paths, features=tint, tile=32)
        results = project.search(Query(patches=(Patch.from_box("0", (0, 0, 32, 32)),), top=600))
    assert len({hit.tile.scene for hit in results.hits}) == 499
