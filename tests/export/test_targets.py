import errno
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsretrieval_gui.core.errors import ExistsError, RetrievalError
from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.answers.exports import FORMATS, check_target, export
from rsretrieval_gui.export.targets import safe_names

EVERY = [(what, "out" + "".join(kind.extensions[:1])) for what, kind in FORMATS.items()]


@pytest.mark.parametrize(
    ("name", "what", "cause"),
    [
        ("hits.docx", None, "extension must be one of .png"),
        ("hits.png", "sites", "extension must be one of .geojson"),
        ("hits.png", "pictures", "not an export"),
        ("nowhere/hits.png", None, "there is no folder"),
        ("file", None, "not a folder"),
        ("folder.png", None, "it is a folder"),
    ],
)
def test_a_bad_target_is_refused_early(name, what, cause, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(RetrievalError, match=cause):
        check_target(tmp_path / name, what, overwrite=True)


@pytest.mark.parametrize(("what", "name"), EVERY)
def test_nothing_is_replaced_without_leave(search, what, name, tmp_path):
    results = search("utm", top=2)
    paths = run(export(results, tmp_path / name, what))
    for path in paths[:-1]:
        path.unlink()
    paths[-1].write_text("mine")
    with pytest.raises(ExistsError, match=paths[-1].name):
        run(export(results, tmp_path / name, what))
    assert [path.read_text() for path in paths if path.exists()] == ["mine"]
    assert run(export(results, tmp_path / name, what, overwrite=True)) == paths
    assert paths[-1].stat().st_size > 100


@pytest.mark.parametrize(("what", "name"), EVERY)
def test_a_full_disk_leaves_no_file(search, what, name, monkeypatch, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, "")

    results = search("utm", top=2)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RetrievalError, match="No space"):
        run(export(results, tmp_path / name, what))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_cancelled_pdf_leaves_no_file(search, tmp_path):
    steps = export(search("utm"), tmp_path / "hits.pdf")
    next(progress for progress in steps if progress.label == "Writing the mosaic")
    steps.close()
    assert not list(tmp_path.iterdir())


def test_sources_and_the_project_are_never_replaced(search, project, unlocated, tmp_path):
    results, source = search("utm", top=2), Path(project.scene("rotated").path)
    (tmp_path / "link.tif").hardlink_to(source)
    image = shutil.copy(project.scene(unlocated).path, tmp_path / "query.png")
    by_image = project.search(Query(image=str(image), scope=Scope(scenes=("utm",))))
    for found, path in [
        (results, source),
        (results, tmp_path / "link.tif"),
        (results, Path(project.scene("chips").path, "more")),
        (by_image, image),
    ]:
        with pytest.raises(RetrievalError, match="would change the scene"):
            run(export(found, path, overwrite=True))
    with pytest.raises(RetrievalError, match="a project keeps"):
        run(export(results, project.path / "project.json", overwrite=True))


@pytest.mark.parametrize(("what", "name"), EVERY)
def test_a_search_that_found_nothing(search, what, name, tmp_path):
    results = replace(search("utm"), hits=(), targets={})
    if what in ("scores", "chips", "geomosaic"):
        with pytest.raises(RetrievalError, match="found nothing"):
            run(export(results, tmp_path / name, what))
    else:
        assert run(export(results, tmp_path / name, what, heatmaps=True))[0].is_file()


@given(st.lists(st.text() | st.sampled_from(["a", "A", "a_2", "../a", "a/b", "a:b", "东" * 200])))
def test_safe_names_are_distinct_and_lead_nowhere(names):
    safe = safe_names(names)
    assert len({name.casefold() for name in safe.values()}) == len(set(names))
    for name in safe.values():
        assert not set(name) & set('\\/:*?"<>|.\0\n') and len(name.encode()) < 130
