import subprocess
from contextlib import ExitStack

import pytest

from rsretrieval_gui.api import Patch, Query, TrainingPatch


@pytest.fixture
def scene(write_scene, pixels):
    return write_scene("scene", pixels["optical"][:, 400:912, 200:712])


@pytest.fixture
def query():
    return Query(patches=(Patch.from_box("scene", (128, 128, 64, 64)),), top=10)


@pytest.fixture
def search(cli):
    """The hits of `query`, by the command line."""
    options = "--scene", "scene", "--box", "128,128,64,64", "--top", 10
    return lambda path: cli("search", path, *options)["results"]


@pytest.fixture
def project(new_project, scene, query, tint):
    """Open and indexed in 16 shards, with some of the analyst's work in it."""
    project = new_project(scene, features=tint, tile=64)
    patch = TrainingPatch(query.patches[0], "sheds")
    project.work = project.work.with_query(query).with_patches([patch])
    return project


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 1 MB, and a call that mounts it again with other options."""
    (path := tmp_path / "disk").mkdir()

    def mount(options):
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", path], check=True)

    try:
        mount("size=1m")
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs the right to mount a tmpfs")
    yield path, lambda options: mount(f"remount,{options}")
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def limit():
    """A context in which the system holds this process to a lower limit."""
    resource = pytest.importorskip("resource")

    def lowered(name, value):
        kind, stack = getattr(resource, name), ExitStack()
        stack.callback(resource.setrlimit, kind, old := resource.getrlimit(kind))
        resource.setrlimit(kind, (value, old[1]))
        return stack

    return lowered
