import html
import json
import subprocess
import sys

import numpy as np
from PySide6.QtWidgets import QLabel, QLineEdit
from ui.analyst import OPTICAL, SAR

from rsretrieval_gui.core.shapes import Box


def test_the_threshold_makes_sites_that_are_checked_exported_and_kept(searcher, tmp_path):
    sites = searcher.panel("Sites")
    suggested, summary = searcher.window.layers.threshold[1], sites.summary.text()
    assert set(searcher.window.layers.scenes) == {OPTICAL, SAR}
    sites.slider.setFocus()
    searcher.press("PgUp", "PgUp")
    searcher.wait()
    assert searcher.window.layers.threshold[1] > suggested
    assert summary != (summary := sites.summary.text())

    def judge(dialog):
        searcher.press("R", "Backspace")
        while dialog.isVisible():
            searcher.press("W")

    searcher.answers.append(judge)
    searcher.click("Check a sample…")
    searcher.wait()
    assert "0%" in (estimate := sites.estimate.text())
    assert searcher.query.wrong == ()

    searcher.will_pick(tmp_path / "sites.geojson")
    searcher.menu("File", "Export", "Sites")
    searcher.wait()
    features = json.loads((tmp_path / "sites.geojson").read_text())["features"]
    assert summary.startswith(f"{len(features)} site")

    searcher.restart()
    sites = searcher.window.drawer.currentWidget()
    assert (sites.summary.text(), sites.estimate.text()) == (summary, estimate)
    searcher.will_pick("report.html")  # In the folder of the last export.
    searcher.press("Ctrl+R")
    searcher.wait()
    report = html.unescape((tmp_path / "report.html").read_text("utf-8"))
    assert estimate in report
    assert f"a score of {searcher.window.layers.threshold[1]:.3f}" in report
    sites.slider.setFocus()
    searcher.press("PgUp")
    assert sites.estimate.text() == ""
    searcher.panel("Sites")
    assert searcher.window.layers.scenes == searcher.window.layers.sites == {}


def test_opening_the_evaluation_panel_needs_no_matplotlib():
    check = "import sys, rsretrieval_gui.ui.panels.evaluation; exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_vectors_follow_a_new_patch(trainer):
    def difference():
        trainer.until(lambda: not trainer.session.jobs.is_running("vectors"))
        return vectors.plots[2].listDataItems()[0].yData

    vectors = trainer.panel("Vectors")
    before = difference()
    trainer.press("T")
    trainer.draw(SAR, Box(900, 900, 300, 300))
    trainer.until(lambda: not np.allclose(difference(), before))
    trainer.press("Ctrl+Z")
    assert np.allclose(difference(), before)


def test_too_few_patches_are_said_beside_the_button(analyst):
    training = analyst.panel("Training")
    analyst.click("Train")
    analyst.wait()
    assert "draw" in training.message.text().lower()
    assert training.train.text() == "Train"


def test_codes_are_trained_used_and_shown_as_a_class_layer(trainer, example, sample):
    def sixteen_bits(dialog):
        trainer.type(dialog.findChild(QLineEdit), "16")

    training = trainer.panel("Training")
    trainer.answers.append(sixteen_bits)
    trainer.click("Settings…")
    trainer.click("Train")
    trainer.wait()
    losses = training.loss.listDataItems()[0].yData
    assert losses[-1] < losses[0]

    trainer.click("Class layer")
    trainer.click("Search with it")
    trainer.search(OPTICAL, example)
    assert trainer.query.method.codes == "centres-16"
    assert any("centres-16 codes" in t.text() for t in trainer.window.results.findChildren(QLabel))
    assert sample.class_at(trainer.tiles[0].box) == "suburb"
    assert OPTICAL in trainer.window.layers.scenes


def test_cancelled_training_leaves_no_model(trainer):
    training, models = trainer.panel("Training"), trainer.session.project.models
    trainer.occupy()
    trainer.click("Train")
    trainer.click("Cancel", training)
    assert (training.message.text(), training.train.text()) == ("Cancelled.", "Train")
    trainer.session.jobs.long[0].cancel()
    trainer.wait()
    assert trainer.session.project.models == models


def test_methods_are_compared_and_saved(trainer, tmp_path):
    table = trainer.panel("Evaluation").table
    trainer.click("Compare")
    trainer.wait()
    trainer.will_pick(tmp_path / "comparison.json")
    trainer.click("Save…")
    trainer.wait()
    runs = json.loads((tmp_path / "comparison.json").read_text())["runs"]
    assert {run["codes"] for run in runs} == {"centres", "binary"}
    rows = [table.topLevelItem(number) for number in range(table.topLevelItemCount())]
    reports = [*runs, runs[0]["controls"]["features"]]
    assert [row.text(1) for row in rows] == [f"{report['map']:.3f}" for report in reports]
    assert rows[-1].text(0).startswith("no codes")
