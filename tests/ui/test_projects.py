import shutil
from functools import partial

import pytest
from msgspec.structs import replace
from PySide6.QtWidgets import QComboBox, QLineEdit
from ui.analyst import OPTICAL, SAR

from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.engine.demo import furnish
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.features import weights as weights_module
from rsretrieval_gui.features.pretrained import MOBILENET
from rsretrieval_gui.ui import open_actions


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """A machine that has no weights, and no network."""

    def unreachable(_):
        raise OSError

    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "data")
    monkeypatch.setattr(weights_module, "_download", unreachable)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)


def test_the_demo_opens_with_hits_even_offline(newcomer, offline, monkeypatch):
    monkeypatch.setattr(open_actions, "furnish", partial(furnish, side=1536))
    newcomer.click("Try the sample")
    newcomer.told("The demo uses the Gabor features")
    assert newcomer.window.session.work.open_search == "Industry"
    assert newcomer.tiles
    assert [pane.scene.name for pane in newcomer.panes if pane.isVisible()] == [OPTICAL, SAR]


def test_missing_weights_are_taken_from_a_folder(newcomer, weights, offline, sample, tmp_path):
    (folder := tmp_path / "stick").mkdir()
    shutil.copy(weights, folder / "model.safetensors")
    newcomer.drop(sample.optical)
    newcomer.told("are not on this machine")
    assert newcomer.button("Use Gabor")
    newcomer.will_pick(folder)
    newcomer.click("Choose a folder…")
    newcomer.told("dinov2.lvd142m are still missing")
    assert newcomer.window.indexer.shares == {OPTICAL: 1}


def test_a_search_without_the_stronger_network_offers_a_folder(
    analyst, sample, weights, offline, tmp_path
):
    (folder := tmp_path / "stick").mkdir()
    shutil.copy(weights, folder)
    MOBILENET.take_from(folder)
    tank = max((box for name, box in sample.objects if name == "tank"), key=lambda b: b.width)
    analyst.window.session.ask_anew("Draw", (Patch.from_box(OPTICAL, tank),))
    analyst.wait()
    assert "The stronger network was not used" in analyst.window.results.notes.text()
    analyst.will_pick(folder)
    analyst.click("Choose the weights' folder…")
    analyst.told("dinov2.lvd142m are still missing")
    assert analyst.window.session.results.count


def test_a_bad_file_is_named_and_the_rest_still_works(searcher, tmp_path):
    (tmp_path / "notes.tif").write_text("not an image")
    tiles = searcher.tiles
    searcher.drop(tmp_path / "notes.tif")
    searcher.told("notes.tif")
    assert searcher.tiles == tiles


def test_a_failed_address_is_offered_again_and_its_error_goes(analyst, sample, tmp_path):
    def correct(dialog):
        assert dialog.findChild(QLineEdit).text() == wrong
        analyst.type(dialog.findChild(QLineEdit), str(sample.sar))

    analyst.will_type(wrong := str(tmp_path / "absent.tif"))
    analyst.press("Ctrl+U")
    analyst.told("absent.tif")
    analyst.answers.append(correct)
    analyst.press("Ctrl+U")
    analyst.wait()
    assert not analyst.window.banner.isVisible()


def test_an_error_of_the_cluster_names_the_setting_and_goes_with_it(analyst):
    def index_on(address):
        analyst.answers.append(lambda d: analyst.type(d.findChildren(QLineEdit)[-1], address))
        analyst.press("Ctrl+M")
        analyst.wait()

    index_on("tcp://localhost:port")  # It is refused for its form, so nothing is connected to.
    analyst.session.change(lambda project: project.configure("gabor"))
    analyst.told("Method > Index on")
    index_on(" ")
    assert not analyst.window.banner.isVisible()
    assert analyst.window.indexer.shares == {OPTICAL: 1, SAR: 1}


def test_a_drop_that_reopens_a_project_says_so_and_shows_the_scene(
    newcomer, sample, offline, tmp_path
):
    newcomer.drop(sample.optical, shutil.copy(sample.optical, tmp_path / "later.tif"))
    newcomer.told("are not on this machine")
    newcomer.choose(newcomer.panes[0].chooser, "later")
    newcomer.quit()
    newcomer.start()
    newcomer.drop(sample.optical)
    newcomer.told(f"Reopened your project {OPTICAL}")
    newcomer.told("are not on this machine")
    assert newcomer.panes[0].scene.name == OPTICAL


def test_a_moved_scene_is_located(newcomer, sample, example, weights, tmp_path):
    newcomer.drop(old := shutil.copy2(sample.optical, tmp_path))
    newcomer.wait()
    newcomer.search(OPTICAL, example)
    tiles = newcomer.tiles
    newcomer.quit()
    newcomer.start()
    (tmp_path / "archive").mkdir()
    new = shutil.move(old, tmp_path / "archive")
    newcomer.menu("File", "Recent projects", str(tmp_path / "documents" / "rsretrieval" / OPTICAL))
    newcomer.told("no longer there")
    newcomer.will_pick(new)
    newcomer.click("Locate…", newcomer.window.banner)
    newcomer.wait()
    assert (newcomer.window.indexer.problems, newcomer.tiles) == ({}, tiles)


def test_indexing_is_cancelled_resumed_and_survives_closing(newcomer, sample, weights, tmp_path):
    def drop_and_start(path):
        newcomer.occupy()
        newcomer.drop(path)
        newcomer.until(lambda: newcomer.session.jobs.is_running("index"))

    newcomer.will_pick(tmp_path / "project")
    newcomer.press("Ctrl+N")
    newcomer.until(lambda: newcomer.session.project)
    drop_and_start(sample.optical)
    newcomer.click("Cancel")
    newcomer.wait()
    assert newcomer.window.indexer.shares[OPTICAL] < 1
    device = str(newcomer.session.project.device.chosen)
    newcomer.until(lambda: newcomer.window.status.device.text().strip() == device)
    newcomer.click("Resume indexing")
    newcomer.wait()
    assert newcomer.window.indexer.shares == {OPTICAL: 1}

    drop_and_start(sample.sar)
    newcomer.restart()
    assert newcomer.window.indexer.shares == {OPTICAL: 1, SAR: 1}


def test_a_project_that_is_open_elsewhere_is_searched_but_not_changed(newcomer, project, example):
    with Project(project):
        newcomer.drop(project)
        newcomer.told("open in another rsretrieval window")
        newcomer.search(OPTICAL, example)
    assert newcomer.tiles
    assert newcomer.session.project.device.chosen
    assert not (project / "work.json").exists()


def test_an_edit_that_cannot_be_saved_is_saved_with_the_next(analyst, project, example):
    (project / "work.json").mkdir()
    analyst.search(OPTICAL, example)
    analyst.told("Your work is in memory")
    (project / "work.json").rmdir()
    analyst.click_row(analyst.grid, 0)
    analyst.press("R")
    analyst.wait()
    with Project(project, read_only=True) as saved:
        assert saved.work == analyst.session.work


def test_an_edit_that_could_not_be_saved_is_saved_on_closing(analyst, project, example):
    (project / "work.json").mkdir()
    analyst.search(OPTICAL, example)
    analyst.told("Your work is in memory")
    (project / "work.json").rmdir()
    query = analyst.query
    analyst.restart()
    assert analyst.query == query


def test_an_edit_that_no_file_could_hold_is_refused(searcher):
    work = searcher.session.work
    searcher.session.edit("Write a note", replace(work, notes={searcher.tiles[0].id: "\ud800"}))
    searcher.told("can't be saved")
    assert searcher.session.work == work
    assert searcher.window.undo.text() == "Undo draw a query"


def test_two_drops_in_quick_succession_land_in_one_project(newcomer, sample, offline):
    newcomer.drop(sample.optical)
    newcomer.drop(sample.sar)
    newcomer.told("are not on this machine")
    assert list(newcomer.session.scenes) == [OPTICAL, SAR]


def test_nothing_of_one_project_shows_in_the_next(searcher, project, tmp_path):
    tiles, layers = searcher.tiles, searcher.window.layers
    searcher.press("M")
    searcher.panel("Sites")
    searcher.will_pick(tmp_path / "new")
    searcher.press("Ctrl+N")
    searcher.wait()
    assert searcher.button("Try the sample")
    assert not any(
        [
            searcher.tiles,
            layers.heat.overlays,
            layers.scores.overlays,
            searcher.window.undo.isEnabled(),
        ]
    )
    searcher.menu("File", "Recent projects", str(project))
    searcher.wait()
    assert searcher.tiles == tiles
    assert layers.heat.overlays and layers.sites.outlines


def test_a_scene_is_given_a_date_which_the_list_shows(analyst):
    def date(dialog):
        fields = dialog.findChildren(QLineEdit)
        analyst.type(next(field for field in fields if field.placeholderText()), "2020-11-05")

    scenes = analyst.window.scenes.view
    analyst.click_row(scenes, 0)
    analyst.answers.append(date)
    analyst.click("Bands, modality and date")
    analyst.wait()
    assert scenes.model().index(0, 0).data().endswith(", 2020-11-05")


def test_a_scene_is_given_another_modality_and_removed(searcher):
    def rename(dialog):
        searcher.type(dialog.findChild(QComboBox).lineEdit(), "x-band")

    searcher.click_row(searcher.window.scenes.view, 1)
    searcher.answers.append(rename)
    searcher.click("Bands, modality and date")
    searcher.wait()
    assert searcher.session.modalities == ["optical", "x-band"]
    searcher.search(SAR, Box(100, 100, 200, 200))
    searcher.will_click("Yes")
    searcher.click("Remove", searcher.window.scenes)
    searcher.wait()
    assert (list(searcher.session.scenes), searcher.tiles) == ([OPTICAL], [])
    assert not searcher.panes[1].isVisible()
