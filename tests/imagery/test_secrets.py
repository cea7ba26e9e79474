"""Passwords and tokens reach the test's own server, and nothing that is handed on."""

import json
import os
import shutil
import subprocess
import sys
import traceback

import numpy as np
import pytest

from rsretrieval_gui.api import Box, Patch, Project, Query, RetrievalError, describe, export, run
from rsretrieval_gui.imagery import Reader, urls
from rsretrieval_gui.imagery.urls import public_url

BOX = Box(0, 0, 64, 64)
QUERY = Query(patches=(Patch.from_box("a", BOX),), top=3)


@pytest.mark.parametrize(
    ("query", "kept"),
    [
        ("sp=r&st=2024-01-01&se=2024-01-02&spr=https&sv=2022-11-02&sr=b&sig=a%2Fb%3D", ""),
        ("snapshot=2024&skoid=1&sktid=2&skt=3&ske=4&sks=b&skv=5&sig=x", "?snapshot=2024"),
        ("versionId=7&X-Amz-Date=1&X-Amz-Credential=a/b&X-Amz-Signature=c&x-id=G", "?versionId=7"),
        ("AWSAccessKeyId=a&Expires=1&Signature=b&response-content-type=image", ""),
        ("X-Goog-Algorithm=a&X-Goog-Signature=b&generation=5", "?generation=5"),
        ("GoogleAccessId=a&Expires=1&Signature=b", ""),
        ("Policy=a&Signature=b&Key-Pair-Id=c", ""),
        ("scene=1&token=a&sr=4326#access_token=b", "?scene=1&sr=4326"),
        ("api_key=a&apiKey=b&subscription-key=c&key=d&access_token=e&Password=f&auth=g", ""),
        ("key=in/b.tif&quadkey=0313&pass=ascending", "?key=in/b.tif&quadkey=0313&pass=ascending"),
        ("url=https%3A%2F%2Fh%2Fb.tif%3Fsig%3Da", "?url=https%3A%2F%2Fh%2Fb.tif"),
        ("id=S2A_MSIL2A_20200101T101421", "?id=S2A_MSIL2A_20200101T101421"),
    ],
)
def test_a_public_url_keeps_only_what_chooses_the_image(query, kept):
    for user in ("", "me:p%40ss@", "me:p@ss@", "me:p/s#s@", "token@"):
        public = public_url(f"https://{user}host:8443/a.tif?{query}")
        assert public == f"https://host:8443/a.tif{kept}" == public_url(public)


@pytest.fixture
def guarded(save, ground, server, tmp_path):
    """Makes the server ask for a secret, and gives the URL that has it."""
    save("a.tif", (ground(rows=192, cols=256) * 255).astype(np.uint8), driver="COG")

    def guarded(secret, form="http://{host}/a.tif?se={secret:.3}&sig={secret}"):
        (tmp_path / "secret").write_text(secret)
        return form.format(host=server.url.removeprefix("http://"), secret=secret)

    return guarded


def holds(folder, secret):
    return [f.name for f in folder.rglob("*") if f.is_file() and secret.encode() in f.read_bytes()]


def read(project):
    with Reader(project.scene("a")) as reader:
        return reader.read(BOX).rgb


@pytest.mark.parametrize(
    "form",
    [
        "http://me:{secret}@{host}/a.tif",
        "http://{host}/a.tif?se={secret:.3}&sig={secret}",
        "http://{host}/a.tif?unheard_of={secret}",
    ],
)
def test_a_secret_is_in_no_file_and_a_new_one_is_the_same_scene(guarded, new_project, cli, form):
    first, second = "first0f8a6c1d9e2b7a4c5d3e", "second7b1c9d0e8f2a6b4c3d5"
    project = new_project(url := guarded(first, form), tile=64)
    project.work = project.work.with_search("by URL", Query(image=url))
    scene, pixels = project.scene("a"), read(project)
    for name in ("report.html", "hits.csv", "scores.tif", "chips"):
        run(export(project.search(QUERY), project.path / name))
    assert first not in json.dumps([cli("info", url), cli("scenes", project.path)])
    assert not holds(project.path, first)

    project.add(guarded(second, form))
    assert [s.fingerprint for s in project.scenes.values()] == [scene.fingerprint]
    assert project.add(url.replace("first", "wrong"))[1]  # It does not displace the right one.
    assert (read(project) == pixels).all() and not holds(project.path, second)


def test_a_parameter_that_chooses_the_image_makes_another_scene(guarded, new_project):
    project = new_project()
    project.add(*(f"{guarded('t0ken')}&date={date}" for date in (1, 2, 1)))
    assert [scene.path[-12:] for scene in project.scenes.values()] == [
        "a.tif?date=1",
        "a.tif?date=2",
    ]


def test_the_owner_reads_in_a_new_process_and_a_recipient_is_told_how(
    guarded, new_project, tmp_path, monkeypatch
):
    project = new_project(url := guarded("t0ken"), tile=64)
    command = sys.executable, "-m", "rsretrieval_gui", "info", project.scene("a").path, "--json"
    assert json.loads(subprocess.check_output(command))["width"] == 256
    if os.name == "posix":
        assert urls._access_file(public_url(url)).stat().st_mode & 0o777 == 0o600

    monkeypatch.setattr(urls, "user_data_path", lambda *_, **__: tmp_path / "recipient")
    with Project(shutil.copytree(project.path, tmp_path / "received")) as received:
        assert len(received.search(QUERY).hits) == 3
        with pytest.raises(RetrievalError, match=r"403.*none is stored.*by its full URL"):
            read(received)
        received.add(url)
        assert list(received.scenes) == ["a"] and read(received).any()


@pytest.mark.parametrize(
    "form", ["http://me:{secret}@{host}/b.tif", "ftp://me:{secret}@{host}/a.tif?token={secret}"]
)
def test_an_error_holds_no_secret(guarded, form):
    url = guarded("t0ken", form)
    with pytest.raises(RetrievalError) as caught:
        describe(url)
    assert "t0ken" not in "".join(traceback.format_exception(caught.value, limit=0))


def test_a_format_1_project_gives_up_its_secrets(guarded, new_project, tmp_path, monkeypatch):
    with new_project(url := guarded("t0ken"), tile=64) as project:
        path, public = project.path, project.scene("a").path
    manifest = json.loads((path / "project.json").read_text()) | {"format": 1}
    manifest["scenes"][0]["path"] = url
    query = {"image": url}
    check = {"query": query, "scenes": [], "threshold": 0, "estimate": ""}
    (path / "project.json").write_text(json.dumps(manifest))
    (path / "work.json").write_text(json.dumps({"searches": {"s": query}, "check": check}))
    monkeypatch.setattr(urls, "user_data_path", lambda *_, **__: tmp_path / "upgraded")

    with Project(path, read_only=True) as project:
        run(export(project.search(QUERY), tmp_path / "report.html"))
        assert "t0ken" not in (tmp_path / "report.html").read_text()
    Project(path).close()
    assert not holds(path, "t0ken") and holds(tmp_path / "upgraded", "t0ken")
    assert json.loads((path / "project.json").read_text())["format"] == 2
    with Project(path) as project:
        assert project.scene("a").path == public and len(project.search(QUERY).hits) == 3
        assert project.search(project.work.searches["s"]).hits
