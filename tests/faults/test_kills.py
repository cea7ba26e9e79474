import os
import subprocess
import sys

import numpy as np
import pytest

from rsretrieval_gui.api import Project


@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded torch")
def test_fifty_kills_lose_nothing(write_scene, pixels, query, tint, tmp_path):
    scene = write_scene("scene", pixels["optical"][:, :, :1024])
    command = sys.executable, "-m", "faults.soak", tmp_path / "killed", scene, "50"
    printed = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
    edits, kills_in_mid_index, kills_in_mid_write = map(int, printed.split())
    killed, unbroken = (Project(tmp_path / name, read_only=True) for name in ("killed", "unbroken"))
    assert min(edits, kills_in_mid_index, kills_in_mid_write) >= 3
    assert len(killed.work.notes) == edits
    assert killed.search(query).hits == unbroken.search(query).hits
    np.testing.assert_equal(killed.model("dpca-8").arrays(), unbroken.model("dpca-8").arrays())
