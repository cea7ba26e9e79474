"""A damaged or lost document is brought back from its last good version."""

import json
import shlex
from datetime import datetime, timedelta

import pytest

from rsretrieval_gui.api import Project, RetrievalError, Work
from rsretrieval_gui.storage import history


def restore_as_told(cli, path):
    program, *arguments = shlex.split(cli.fails("scenes", path).partition("run: ")[2])
    assert program == "rsretrieval"
    return cli(*arguments)["restored"]


@pytest.mark.parametrize("name", ["project.json", "work.json"])
@pytest.mark.parametrize("content", [None, b"", b'{"searches": {"She\xff'])
def test_the_command_in_the_message_brings_all_back(project, cli, query, name, content):
    project.close()
    path = project.path.rename(project.path.with_name("Bob's project"))
    (path / name).unlink() if content is None else (path / name).write_bytes(content)
    assert len(restore_as_told(cli, path)) == 1
    with Project(path) as restored:
        assert (restored.work, restored.scenes) == (project.work, project.scenes)
        assert len(restored.search(query).hits) == 10
    kept = [file.read_bytes() for file in path.glob("*.damaged-*")]
    assert kept == ([] if content is None else [content])
    assert cli("restore", path)["restored"] == []


def test_a_damaged_version_is_passed_over(project):
    good = project.work
    project.work = good.with_class_renamed("sheds", "barns")
    project.close()
    for path in (project.path / "work.json", history.versions_of(project.path / "work.json")[0][2]):
        path.write_text("{")
    with pytest.raises(RetrievalError, match="brings back the version saved on"):
        Project(project.path)
    with Project(project.path, restore=True) as restored:
        assert restored.work == good and "Restored work.json" in restored.notes[0]


def test_with_no_version_the_work_starts_afresh_and_no_secret_is_kept(project, cli):
    project.close()
    for version in (project.path / "history").iterdir():
        version.unlink()
    manifest = project.path / "project.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 1}))
    (project.path / "work.json").write_text(
        '{"query":{"image":"https://me:pw@host/a.tif?sig=s","to'
    )
    assert "no earlier version" in restore_as_told(cli, project.path)[0]
    kept = (project.path / "work.json.damaged-1").read_text()
    assert kept == '{"query":{"image":"https://host/a.tif","to'
    with Project(project.path) as restored:
        assert (restored.work, list(restored.scenes)) == (Work(), ["scene"])


def test_the_latest_saves_and_each_recent_day_are_kept(tmp_path, monkeypatch):
    times = [datetime(2030, 1, 1) + timedelta(hours=3 * save) for save in range(8 * 20)]
    clock = iter(times)
    monkeypatch.setattr(history, "datetime", type("Clock", (datetime,), {"now": clock.__next__}))
    for _ in times:
        history.add_version(tmp_path / "work.json", b"{}")
    kept = {version.time for version in history.versions_of(tmp_path / "work.json")}
    assert kept == {*times[-5:], *times[7::8][-10:]}
