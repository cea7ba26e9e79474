"""A search for things, from the command line and in its exports."""

import csv
import re

import numpy as np
import pytest
import rasterio
from PIL import Image, ImageColor

from rsretrieval_gui.api import Box, Project
from rsretrieval_gui.export.colours import HIT_COLOUR

GROUND = Box(850, 640, 384, 384)


@pytest.fixture
def search(new_project, write_scene, pixels, simulated, weights):
    """The arguments of a search for one tank of a tank farm."""
    rows, cols = GROUND.within(Box(0, 0, simulated.width, simulated.height))
    project = new_project(write_scene("farm", pixels["optical"][:, rows, cols]), features=None)
    project.close()
    tanks = [b for name, b in simulated.objects if name == "tank" and b.intersection(GROUND) == b]
    tank = max(tanks, key=lambda box: (box.width < 24, box.width))
    box = tank._replace(col=tank.col - GROUND.col, row=tank.row - GROUND.row)
    return "search", project.path, "--scene", "farm", "--box", box


def test_the_count_leads_and_look_is_saved(cli, search):
    answer = cli(*search, "--look", 5, "--save", "Tanks")
    count = answer["count"]
    assert count.keys() == {"confirmed", "likely", "low", "high", "settled"}
    assert count["confirmed"] == 1 and count["low"] <= count["likely"] <= count["high"]
    assert answer["unseen"] == 0
    opening, first, *_ = cli.text(*search, "--save", "Tanks").splitlines()
    assert opening.startswith("1 confirmed") and re.search(r" \d+% ", first)
    assert Project(search[1], read_only=True).work.searches["Tanks"].look == 5
    assert cli(*search[:2], "--saved", "Tanks", "--look", 0)["count"] is None


@pytest.mark.parametrize("text", ["-1", "some", "2.5", ""])
def test_a_bad_look_is_named(cli, text):
    assert f"--look can't be '{text}'" in cli.fails("search", "p", "--saved=s", f"--look={text}")


def test_exports_show_the_things(cli, search, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = "a.png", "a.html", "sites=a.csv", "a.tif", "geomosaic=b.tif", "chips"
    exports = (f"--export={name}" for name in names)
    answer = cli(*search, "--look=5", "--threshold=0.3", "--heatmaps", *exports)
    chances = [hit["score"] for hit in answer["results"] if hit["score"] >= 0.3]
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        sites = [float(row["best_score"]) for row in csv.DictReader(file)]
    assert chances and sites == pytest.approx([1, *chances], abs=1e-3)
    assert answer["sites"]["count"] == len(sites)
    assert (np.asarray(Image.open("a.png")) == ImageColor.getrgb(HIT_COLOUR)).all(2).any()
    report = (tmp_path / "a.html").read_text("utf-8")
    assert re.search(r'</h1>\s*<p class="count">1 confirmed', report)
    assert re.search(r'class="score">\d+%<', report) and "a chance of 30%" in report
    with rasterio.open("a.tif") as scores:
        (value,) = next(scores.sample([scores.xy(0, 0)]))
        assert value < 0.3 and scores.read().max() == 1
    assert len(list((tmp_path / "chips").iterdir())) == len(answer["results"])
