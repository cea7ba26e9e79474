"""A project of simulated imagery, as the first release saved it. Never save it again."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from rsretrieval_gui.api import Method, Offset, Project, Scope, run


def test_format_1_opens_and_is_searched_as_it_stands(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "data/format-1", tmp_path / "received")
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
