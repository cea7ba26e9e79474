import json

import numpy as np
from PySide6.QtWidgets import QLineEdit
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
    assert "0%" in sites.estimate.text()
    assert searcher.query.wrong == ()

    searcher.will_pick(tmp_path / "sites.geojson")
    searcher.menu("File", "Export", "Sites")
    searcher.wait()
    features = json.loads((tmp_path / "sites.geojson").read_text())["features"]
    assert summary.startswith(f"{len(features)} site")

    searcher.restart()
    assert searcher.window.drawer.currentWidget().summary.text() == summary
    searcher.panel("Sites")
    assert searcher.window.layers.scenes == searcher.window.layers.sites == {}


def test_vectors_follow_a_new_patch(trainer):
    def difference():
        trainer.until(lambda: not trainer.session.is_running("vectors"))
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
    assert sample.class_at(trainer.tiles[0].box) == "suburb"
    assert OPTICAL in trainer.window.layers.scenes


def test_cancelled_training_leaves_no_model(trainer):
    training, models = trainer.panel("Training"), trainer.session.project.models
    trainer.occupy()
    trainer.click("Train")
    trainer.click("Cancel", training)
    assert (training.message.text(), training.train.text()) == ("Cancelled.", "Train")
    trainer.session.jobs[0].cancel()
    trainer.wait()
    assert trainer.session.project.models == models


def test_methods_are_compared_and_saved(trainer, tmp_path):
    trainer.panel("Evaluation")
    trainer.click("Compare")
    trainer.wait()
    trainer.will_pick(tmp_path / "comparison.json")
    trainer.click("Save…")
    trainer.wait()
    runs = json.loads((tmp_path / "comparison.json").read_text())["runs"]
    assert {run["codes"] for run in runs} == {"centres", "binary"}
