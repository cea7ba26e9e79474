"""The examples in the manual run as they are printed."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from rsretrieval_gui.api import Patch, TrainingPatch, describe, write_patches


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def files(weights, write_scene, pixels, chip_folders, simulated, tmp_path, monkeypatch):
    """Those that the examples name."""
    monkeypatch.chdir(tmp_path)
    paths = [write_scene(name, data[:, :1536, :1280]) for name, data in pixels.items()]
    scenes = {path.stem: describe(path.rename(path.name)) for path in paths}
    patches = [
        TrainingPatch(Patch.from_box(scene, box), name)
        for name in ("industry", "suburb")
        for box in simulated.examples(name, 128)[:2]
        for scene in scenes
    ]
    write_patches(Path("patches.geojson"), patches, scenes)
    shutil.copytree(chip_folders, "chips")
    shutil.copy("chips/optical/industry/00.png", "example.png")


def test_the_command_line_page(cli):
    for line in "".join(blocks("command-line.md", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "rsretrieval" and cli.text(*arguments).strip()
    assert all(Path(name).is_file() for name in ("hits.png", "sites.gpkg", "centres.safetensors"))


def test_the_api_page():
    names = {}
    exec("".join(blocks("api.md", "python")), names)
    assert names["in_sar"].hits and names["by_codes"].hits and names["sites"]


def test_the_plugins_page(cli, install_plugin, tmp_path):
    install_plugin("encoders", "thresholds", "my_package:Thresholds")
    (tmp_path / "site" / "my_package.py").write_text("".join(blocks("plugins.md", "python")))
    text = cli.text("evaluate", "chips/optical", "--codes", "thresholds", "--set", "seed=3")
    assert float(re.search(r"^map +(\S+)", text, re.MULTILINE)[1]) > 0.6  # Chance is 0.25.
