"""A project of simulated imagery, as each released format saved it. Never save them again."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from rsretrieval_gui.api import Basis, Method, Offset, Project, Scope, Tiling, run


def received(tmp_path, number):
    return shutil.copytree(Path(__file__).parents[1] / f"data/format-{number}", tmp_path / "copy")


def test_format_2_keeps_what_it_added(tmp_path):
    with Project(received(tmp_path, 2) / "project") as project:
        assert project.scene("sar").chosen.date == project.scene("sar").date == "2021-03-01"
        query = project.work.searches["From a picture"]
        assert query.basis == Basis("gabor", Tiling(64, 32), ("optical", "sar"))
        results = project.search(query)
        assert (results.threshold, results.hits[0].tile.id) == (0.25, "optical:96,96,64,64")


@pytest.mark.parametrize("number", [1, 2])
def test_each_format_opens_and_is_searched_as_it_stands(tmp_path, number):
    folder = received(tmp_path, number)
    with Project(folder / "project") as project:
        assert [project.status(scene) for scene in project.scenes.values()] == ["ok", "ok"]
        work = project.work
        assert work.classes == ("Entrepôts", "Suburb")
        assert [patch.weight for patch in work.patches] == [1, 2] * 4
        assert project.offset("optical", "sar") == Offset("optical", "sar", 1.5, -3)

        query = work.searches[work.open_search]
        assert query == work.query and query.method.codes == "dpca-8" and len(query.wrong) == 1
        results = project.search(query)
        assert work.notes[results.hits[0].tile.id] == "Check the roof"
        across = replace(query, scope=Scope(scenes=("sar",)), method=Method(class_name="Entrepôts"))
        for found in (results, project.search(across)):
            assert len(found.hits) == 6 and not found.notes
            assert all(hit.tile.box.right <= 384 for hit in found.hits[:4])  # The industrial half.
        assert not run(project.index()).notes and not project.notes
