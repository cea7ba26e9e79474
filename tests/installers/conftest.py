import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def checkout(tmp_path):
    """The installers, in a tree of their own with an awkward name."""
    if sys.platform != "linux":
        pytest.skip("drives the Linux routes")
    tree = tmp_path / "a checkout"
    for part in ("installers", "rsretrieval_gui/resources"):
        shutil.copytree(ROOT / part, tree / part)
    (tree / "constraints.txt").touch()
    (tree / "pyproject.toml").touch()
    return tree


@pytest.fixture
def tools(tmp_path):
    """Writes stand-ins for programs into the folder that `call` puts on the path."""
    (tmp_path / "tools").mkdir()

    def write(name, script):
        path = tmp_path / "tools" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def home(tmp_path):
    return tmp_path / "Zoë's $home"


@pytest.fixture
def call(tmp_path, home, tools):
    """Runs a command as a user whose home is `home` and whose package manager does nothing."""
    tools("apt-get", "")
    tools("sudo", "")

    def run(*command, **variables):
        environment = {"HOME": str(home), "PATH": f"{tmp_path / 'tools'}:{os.defpath}"}
        return subprocess.run(
            command, env=environment | variables, cwd=tmp_path, capture_output=True, text=True
        )

    return run
