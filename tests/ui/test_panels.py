import html
import json
import subprocess
import sys

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtGui import QAction, QTextDocument
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QLineEdit, QTextBrowser
from ui.analyst import LEFT, OPTICAL, SAR

from rsretrieval_gui.core.shapes import Box


def test_the_threshold_makes_sites_that_are_checked_exported_and_kept(searcher, tmp_path):
    sites = searcher.panel("Sites")
    suggested, summary = searcher.window.layers.sites.threshold, sites.summary.text()
    assert set(searcher.window.layers.scores.overlays) == {OPTICAL, SAR}
    sites.slider.setFocus()
    searcher.press("PgUp", "PgUp")
    searcher.wait()
    assert searcher.window.layers.sites.threshold > suggested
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

    searcher.answers.append(lambda _: searcher.press("R", "R", "Esc"))
    searcher.click("Check a sample…")
    searcher.wait()
    assert sites.estimate.text() == estimate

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
    assert f"a score of {searcher.window.layers.sites.threshold:.3f}" in report
    sites.slider.setFocus()
    searcher.press("PgUp")
    assert sites.estimate.text() == ""
    searcher.panel("Sites")
    assert searcher.window.layers.scores.overlays == searcher.window.layers.sites.outlines == {}


def test_a_check_that_is_stopped_early_is_kept(searcher):
    def judge(dialog):
        searcher.press("R", "W", "R")
        searcher.click("Stop here", dialog)

    sites = searcher.panel("Sites")
    searcher.answers.append(judge)
    searcher.click("Check a sample…")
    searcher.wait()
    assert sites.estimate.text() == searcher.session.work.check.estimate != ""


def test_a_plot_follows_the_theme_which_the_menu_ticks(searcher):
    def ticked():
        actions = searcher.window.findChildren(QAction)
        return {a.text() for a in actions if a.isChecked()} & {"System", "Light", "Dark"}

    assert ticked() == {"System"}
    plot = searcher.panel("Vectors").plots[0]
    for name in ("Dark", "Light"):
        searcher.menu("View", "Theme", name)
        searcher.wait()
        corner = plot.mapTo(searcher.window, QPoint(3, 3))
        background = searcher.window.grab().toImage().pixelColor(corner)
        assert (background.lightness() < 128, ticked()) == (name == "Dark", {name})


def test_help_follows_a_link_to_its_heading_and_goes_back(newcomer):
    newcomer.press("F1")
    browser = newcomer.window.findChild(QTextBrowser)
    assert browser.find("Exports", QTextDocument.FindFlag.FindCaseSensitively)
    QTest.mouseClick(browser.viewport(), LEFT, pos=browser.cursorRect().center() - QPoint(9, 0))
    assert browser.source().fileName() == "exports.md"
    assert browser.cursorForPosition(QPoint(30, 5)).block().text() == "Exports"
    newcomer.click("Back")
    assert browser.source().fileName() == "walkthrough.md"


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
    assert OPTICAL in trainer.window.layers.scores.overlays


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


def test_the_threshold_outlasts_a_mark_and_can_be_undone(searcher):
    sites, shown = searcher.panel("Sites"), searcher.window.layers.sites
    suggested = shown.threshold
    sites.slider.setFocus()
    searcher.press("PgUp", "PgUp")
    searcher.until(lambda: searcher.session.work.query.threshold is not None)
    chosen = shown.threshold
    searcher.hits.mark("relevant")
    searcher.wait()
    assert shown.threshold == chosen > suggested
    searcher.press("Ctrl+Z", "Ctrl+Z")
    searcher.wait()
    assert shown.threshold == suggested
