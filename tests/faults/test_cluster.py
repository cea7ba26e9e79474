"""Indexing on real Dask processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from rsretrieval_gui.api import RetrievalError, run
from rsretrieval_gui.engine.index import cluster as engine

distributed = pytest.importorskip("distributed")

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler, and workers of one and two threads. The last tests here kill some of them."""
    folder = tmp_path_factory.mktemp("dask")
    contact = "--scheduler-file", folder / "scheduler.json"
    settings = {"PYTHONPATH": str(Path(__file__).parents[1]), "TINT_SECONDS": "0.02"}
    settings["DASK_TEMPORARY_DIRECTORY"] = str(folder)

    def start(*arguments):
        command = sys.executable, "-m", "dask", *arguments, *contact, *LOOPBACK
        process = stack.enter_context(subprocess.Popen(command, env=os.environ | settings))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        scheduler = start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", count, "--no-nanny") for count in "12"]
        with distributed.Client(scheduler_file=str(contact[1]), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        address = json.loads(contact[1].read_text())["address"]
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


@pytest.fixture
def remote(new_project, scene, tint):
    """As `project`, but not indexed yet."""
    remote = new_project(features=tint, tile=64, name="remote")
    remote.add(scene)
    return remote


def shards(project):
    return {path.name: path.read_bytes() for path in project.path.rglob("*.h5")}


def begun(project, address):
    steps = project.index(address)
    while len(project.current_index["scene"].shards.stored) < 3:
        next(steps)
    return steps


def test_the_index_equals_a_local_one(cluster, new_project, scene, search, cli, tmp_path):
    options = "--features=gabor", "--tile=128", "--scheduler", cluster.address
    assert cli("index", tmp_path / "remote", scene, *options)["tiles"] == 49
    local, remote = search(new_project(scene).path), search(tmp_path / "remote")
    assert [hit["id"] for hit in remote] == [hit["id"] for hit in local]
    assert [h["score"] for h in remote] == pytest.approx([h["score"] for h in local], abs=1e-3)


def test_cancel_is_quick_and_resuming_completes(cluster, remote, project):
    steps, asked = begun(remote, cluster.address), time.monotonic()
    steps.close()
    assert time.monotonic() - asked < 1
    assert remote.current_index["scene"].shards.missing
    assert not run(remote.index(cluster.address)).problems
    assert shards(remote) == shards(project)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_that_does_not_see_the_imagery(cluster, new_project, scene, tint, monkeypatch):
    monkeypatch.chdir(scene.parent)
    project = new_project(features=tint)
    project.add(path := f"/proc/self/cwd/{scene.name}")  # Each process finds its own folder here.
    assert f"A worker does not see {path}" in run(project.index(cluster.address)).problems["scene"]
    assert not run(project.index()).problems


def test_a_killed_worker_loses_nothing(cluster, remote, project):
    steps = begun(remote, cluster.address)
    cluster.workers[0].kill()
    assert not run(steps).problems
    assert shards(remote) == shards(project)


def test_a_killed_scheduler_keeps_what_is_done(cluster, remote, project, monkeypatch):
    monkeypatch.setattr(engine, "CONNECT_SECONDS", 1)
    steps = begun(remote, cluster.address)
    cluster.scheduler.kill()
    with pytest.raises(RetrievalError, match="indexed so far is kept"):
        run(steps)
    assert len(shards(remote)) >= 3
    run(remote.index())
    assert shards(remote) == shards(project)


def test_no_scheduler_at_the_address(remote, monkeypatch):
    monkeypatch.setattr(engine, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(RetrievalError, match="No Dask scheduler"):
        closed.bind(("127.0.0.1", 0))
        run(remote.index(f"tcp://127.0.0.1:{closed.getsockname()[1]}"))
