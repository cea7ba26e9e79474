"""A saved search is not lost to a save, a move or the removal of a scene."""

import shutil

import pytest
from msgspec.structs import replace

from rsretrieval_gui.api import Box, ExistsError, Patch, Project, Query, RetrievalError, Scope, Tile

BOX, OTHER_BOX = "--box=128,128,64,64", "--box=0,0,64,64"
PATCH = Patch.from_box("a", (128, 128, 64, 64))
MARK = Tile("far", Box(0, 0, 64, 64))


@pytest.fixture
def project(new_project, write_scene, pixels):
    """`a` and `twin` show the same ground. `far` has the same pixels, but lies elsewhere."""
    picture = pixels["optical"][:, 400:720, 200:520]
    places = {"a": (0, 0), "twin": (0, 0), "far": (9000, 0)}
    return new_project(*(write_scene(name, picture, at) for name, at in places.items()), tile=64)


def saved(project, name="S"):
    with Project(project.path, read_only=True) as reopened:
        return reopened.work.searches[name]


def asked(project):
    return replace(saved(project), basis=None)


def test_saving_adds_to_the_same_search_and_replaces_another_only_if_told(project, cli):
    project.close()
    first, second, third = (Tile("far", Box(col, 0, 64, 64)) for col in (0, 64, 192))
    save = "search", project.path, "--save=S", "--scene=a"
    cli(*save, BOX, f"--relevant={first.id}", f"--wrong={second.id}")
    assert "'S' has another example" in (message := cli.fails(*save, OTHER_BOX))
    assert "--overwrite" in message
    hits = cli(*save, BOX, f"--relevant={second.id}", "--overwrite")["results"]
    assert {hit["id"] for hit in hits[:2]} == {first.id, second.id}
    cli(*save, "--saved=S", f"--wrong={third.id}")
    assert asked(project) == Query(patches=(PATCH,), relevant=(first, second), wrong=(third,))
    cli(*save, OTHER_BOX, "--overwrite")
    assert asked(project) == Query(patches=(Patch.from_box("a", (0, 0, 64, 64)),))
    with pytest.raises(ExistsError):
        Project(project.path, read_only=True).work.with_search("S", Query(patches=(PATCH,)))


def test_a_saved_image_survives_a_move_and_its_deletion(
    project, cli, write_scene, pixels, tmp_path
):
    project.close()
    image = write_scene("crop", pixels["optical"][:, 528:592, 328:392])
    save = "search", project.path, "--image", image, "--save=S"
    cli(*save, f"--wrong={MARK.id}")
    hits = cli(*save)["results"]
    write_scene("crop", pixels["optical"][:, :64, :64])
    assert "another example" in cli.fails(*save)
    image.unlink()
    moved = project.path.rename(tmp_path / "moved")
    with Project(moved) as reopened:
        assert reopened.work.searches["S"].wrong == (MARK,)
    assert cli("search", moved, "--saved=S")["results"] == hits
    assert len(list((moved / "examples").iterdir())) == 1


def test_an_image_that_was_not_copied_is_followed(project, write_scene, pixels, tmp_path):
    image = write_scene("crop", pixels["optical"][:, 528:592, 328:392])
    project.work = project.work.with_search("S", Query(image=str(image)))
    project.close()
    for name in ("project", "imagery"):
        shutil.move(tmp_path / name, tmp_path / "moved" / name)
    for read_only in (True, False, True):
        with Project(tmp_path / "moved/project", read_only=read_only) as moved:
            assert moved.search(moved.work.searches["S"]).hits


@pytest.mark.parametrize("scope", [Scope(scenes=("far",)), Scope(area=MARK.patch)])
def test_a_search_of_a_removed_scene_searches_no_other(project, scope):
    project.save_search("S", Query(patches=(PATCH,), scope=scope))
    assert "'S': it is limited to far" in project.remove_scene("far")[0]
    with pytest.raises(RetrievalError, match=r"limited to .*far, which was removed"):
        project.search(saved(project))


def test_an_area_moves_to_a_scene_of_the_same_ground(project):
    area = Patch.from_box("a", (0, 0, 160, 160))
    query = project.save_search("S", Query(patches=(MARK.patch,), scope=Scope(area=area)))
    project.remove_scene("a")
    assert saved(project).scope.area == Patch("twin", query.scope.area.outline)
    tiles = [hit.tile for hit in project.search(saved(project)).hits]
    assert tiles and all(tile.scene == "twin" and max(tile.box.centre) <= 160 for tile in tiles)


@pytest.mark.parametrize("readable", [True, False])
def test_an_example_outlives_its_scene(project, tmp_path, readable):
    query = Query(patches=(PATCH,), wrong=(MARK,), scope=Scope(scenes=("far",)))
    project.save_search("S", query)
    if not readable:
        (tmp_path / "imagery/a.tif").unlink()
    foreseen = project.removal_effects("a")
    assert project.remove_scene("a") == foreseen
    assert ("kept as a picture" if readable else "same ground on twin") in foreseen[0]
    assert saved(project).wrong == (MARK,)
    assert project.search(saved(project)).hits[0].tile == Tile("far", PATCH.box)
    assert "its scores may change" in foreseen[0]


def test_an_example_that_is_lost_is_explained_and_can_be_drawn_again(project, tmp_path):
    mark = Tile("a", Box(0, 0, 64, 64))
    query = project.save_search("S", Query(patches=(MARK.patch,), relevant=(mark, MARK)))
    project.work = replace(project.work, query=query, open_search="S")
    (tmp_path / "imagery/far.tif").unlink()
    assert "is lost, since the scene can't be read" in project.remove_scene("far")[0]
    with pytest.raises(RetrievalError, match="example lay on far, which was removed"):
        project.search(saved(project))
    assert project.work.with_query(Query()).searches["S"].relevant == (mark,)
    project.work = project.work.with_query(Query(patches=(PATCH,)))
    assert asked(project) == project.work.query == Query(patches=(PATCH,), relevant=(mark,))
