"""Each protocol, on collections cut from the sample."""

import shutil
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import cosine_similarity

from rsretrieval_gui.api import run
from rsretrieval_gui.engine.learning.collection import Collection


@pytest.fixture
def evaluate(cli, chip_folders):
    return partial(cli, "evaluate", chip_folders / "optical", "--features", "gabor")


def test_first_search_and_its_control(evaluate, chip_folders, gabor_project, tmp_path):
    report = evaluate("--plot", tmp_path / "curves.png")
    assert report["map"] > 0.8 and report["precision_at_10"] > 0.8
    assert np.sum(report["confusion"]) == report["queries"] == 64
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    collection = Collection.from_folder(chip_folders / "optical")
    cosines = cosine_similarity(run(collection.vectors(gabor_project.current_index)))
    same, others = collection.labels[:, None] == collection.labels, ~np.eye(64, dtype=bool)
    precisions = [average_precision_score(same[n, o], cosines[n, o]) for n, o in enumerate(others)]
    assert report["controls"]["plain cosine"]["map"] == pytest.approx(np.mean(precisions), abs=5e-3)


def test_ties_do_not_follow_file_order(cli, chip_folders, tmp_path, tint):
    for number in range(60):
        (folder := tmp_path / "same" / str(number % 4)).mkdir(parents=True, exist_ok=True)
        shutil.copy(chip_folders / "optical/suburb/00.png", folder / f"{number}.png")
    report = cli("evaluate", tmp_path / "same", "--features", tint)
    assert report["map"] < 0.34  # File order would give 0.39.


def test_feedback_learns_classes_that_looks_alone_do_not_tell(cli, chip_folders, tmp_path, tint):
    for name, kind in {"forest": "a", "industry": "a", "suburb": "b", "water": "b"}.items():
        shutil.copytree(chip_folders / "optical" / name, tmp_path / "kinds" / kind / name)
    report = cli("evaluate", tmp_path / "kinds", "--features", tint, "--rounds", 3)
    assert set(report["controls"]) == {"none", "rocchio"}
    assert 10 < report["found"] <= 30
    assert report["map"] > report["controls"]["none"]["map"]


def test_learned_codes(evaluate):
    report = evaluate("--codes", "centres", "--bits", 16, "--bits", 32, "--train-share", 0.75)
    assert [(run["bits"], run["bytes_per_tile"]) for run in report["runs"]] == [(16, 2), (32, 4)]
    assert report["queries"] == 16 and report["map"] > 0.9
    assert {"map_unseen_gallery", "map_unseen_classes"} <= report.keys()
    assert evaluate("--codes", "dpca", "--bits", 8, "--metric", "l1", "--rerank", 20)["map"] > 0.7


def test_no_test_label_reaches_training(cli, chip_folders, tmp_path, tint):
    for path in (chip_folders / "optical").rglob("*.png"):
        (folder := tmp_path / "mixed" / str(int(path.stem) % 4)).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{path.parent.name}{path.name}")
    report = cli("evaluate", tmp_path / "mixed", "--features", tint, "--codes", "centres")
    assert report["map"] < 0.6


@pytest.mark.parametrize("transfer", ["difference", "learned"])
def test_across_modalities_by_class(evaluate, chip_folders, transfer):
    report = evaluate("--target", chip_folders / "sar", "--transfer", transfer)
    assert report["map"] > report["controls"]["no transfer"]["map"]
    assert report["precision_at_10"] > 0.8 * report["same_modality_precision_at_10"]
    assert ("composite alone" in report["controls"]) == (transfer == "difference")


def test_across_modalities_by_place(cli, simulated, tmp_path):
    scenes = simulated.optical, "--target", simulated.sar
    report = cli(
        "evaluate", *scenes, "--features=gabor", "--tile=128", "--plot", tmp_path / "p.pdf"
    )
    assert report["candidates"] == 16 * 7
    assert report["recall_at_10"] > 0.6 > 2 * report["controls"]["no transfer"]["recall_at_10"]


def test_the_report_reads_as_text(cli, chip_folders, tint):
    lines = cli.text("evaluate", chip_folders / "optical", "--features", tint).splitlines()
    assert {"map", "precision_at_10", "control:"} <= {line.split()[0] for line in lines}
