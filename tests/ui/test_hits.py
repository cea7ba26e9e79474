from itertools import product

import numpy as np
import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QLabel, QLineEdit
from ui.analyst import OPTICAL, SAR

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.engine.answers.exports import FORMATS
from rsretrieval_gui.export.colours import colour_map


def test_an_optical_example_finds_its_class_in_sar(searcher, sample):
    searcher.choose(searcher.window.query_controls.within, "all sar")
    searcher.wait()
    assert {(hit.tile.scene, hit.transfer) for hit in searcher.hits.rows} == {(SAR, "learned")}
    assert sample.class_at(searcher.tiles[0].box) == "suburb"


def test_polygon_added_and_image_queries(analyst, example, sample, tmp_path):
    analyst.press("P")
    for corner in example.corners[:3]:
        analyst.click_map(OPTICAL, corner)
    analyst.click_map(OPTICAL, example.corners[2], double=True)
    analyst.press("B")
    analyst.draw(OPTICAL, sample.examples("suburb")[1], Qt.KeyboardModifier.ShiftModifier)
    analyst.wait()
    assert [len(patch.outline) for patch in analyst.query.patches] == [3, 4]
    assert sample.class_at(analyst.tiles[0].box) == "suburb"

    scene = analyst.session.scenes[OPTICAL]
    picture = analyst.window.results.pictures.thumbnail
    analyst.until(lambda: picture(scene, example, example.width))
    picture(scene, example, example.width).save(str(tmp_path / "example.png"))
    analyst.will_pick(tmp_path / "example.png")
    analyst.press("Ctrl+I")
    analyst.wait()
    assert analyst.query.patches == ()
    assert analyst.tiles[0].box.intersection(example)

    analyst.press("Ctrl+L")
    assert analyst.tiles == []


def test_several_hits_are_marked_at_once_and_cleared(searcher):
    tiles = searcher.tiles
    searcher.click_row(searcher.grid, 0)
    searcher.click_row(searcher.grid, 2, Qt.KeyboardModifier.ControlModifier)
    searcher.click("Wrong")
    assert searcher.query.wrong == (tiles[0], tiles[2])
    searcher.press("Left", "U")
    assert searcher.query.wrong == (tiles[0],)


def test_the_first_hit_is_ready_to_mark_and_undo_goes_back_to_the_slip(searcher):
    tiles, whole = searcher.tiles, searcher.panes[0].seen
    assert whole.contains(QRectF(*searcher.session.scenes[OPTICAL].box))  # The map has not moved.
    searcher.press("R", "W")
    searcher.wait()
    searcher.press("Ctrl+Z", "R")
    assert (searcher.query.relevant, searcher.query.wrong) == (tuple(tiles[:2]), ())


@pytest.mark.parametrize("how", ["click", "ask"])
def test_the_map_flies_to_the_first_tile(searcher, how):
    searcher.press("A") if how == "ask" else searcher.click_row(searcher.grid, 0)
    searcher.wait()
    tile = searcher.tiles[0]
    seen = searcher.canvas(tile.scene).view.viewRect()
    assert seen.contains(*tile.box.centre)
    assert seen.width() < 6 * tile.box.width


def test_a_missing_mapping_is_no_warning_while_it_may_yet_be_learned(analyst, example):
    analyst.session.change(lambda project: project.remove_model(project.models[0].card.name))
    analyst.occupy()
    analyst.until(lambda: analyst.session.jobs.is_running("index"))
    analyst.draw(OPTICAL, example)
    analyst.until(lambda: analyst.tiles and not analyst.session.jobs.is_running("search"))
    notes = analyst.window.results.notes
    assert notes.text() == "The other sensor's hits will follow."
    analyst.click("Cancel")
    analyst.wait()
    assert "To search sar scenes" in notes.text()


def test_the_preview_shows_the_heatmap(searcher):
    def picture():
        searcher.wait()
        searcher.window.results.preview.grab()  # This asks for the imagery.
        searcher.wait()
        return searcher.window.results.preview.grab().toImage()

    searcher.press("Space")
    plain = picture()
    searcher.press("M")
    assert picture() != plain


def test_chips_go_in_a_new_folder_each_time(searcher, tmp_path):
    for name in ("chips", "chips (2)"):
        searcher.will_click("Save")
        searcher.menu("File", "Export", "Georeferenced chips")
        searcher.wait()
        count = len(searcher.tiles)
        assert len(list((tmp_path / name).iterdir())) == count
        assert (
            searcher.window.status.currentMessage() == f"Wrote {count} files in {tmp_path / name}"
        )


def test_ask_me_shows_the_questions_until_refined(searcher):
    searcher.press("A")
    question = searcher.session.results.questions[0].tile
    searcher.press("R")
    searcher.wait()
    assert searcher.query.relevant == (question,)
    searcher.click("Refine")
    assert searcher.hits.rows == list(searcher.session.results.hits)


def test_a_note_is_typed_without_firing_shortcuts_and_shown_as_text(searcher):
    searcher.click_row(searcher.grid, 0)
    searcher.will_type("<b>warm roofs</b>")
    searcher.press("N")
    assert searcher.session.work.notes == {searcher.tiles[0].id: "<b>warm roofs</b>"}
    assert searcher.query.relevant == searcher.query.wrong == ()
    assert "&lt;b&gt;" in searcher.hits.index(0).data(Qt.ItemDataRole.ToolTipRole)


def test_the_preview_covers_the_map_until_escape(searcher):
    preview, maps = searcher.window.results.preview, searcher.window.maps
    searcher.click_row(searcher.grid, 0)
    searcher.press("Space")
    searcher.window.resize(1500, 800)
    searcher.wait()
    assert preview.isVisible()
    assert preview.size() == maps.size()
    searcher.press("Esc")
    assert not preview.isVisible()


def test_match_maps_and_fwm_colour_the_hits(searcher):
    def first_card():
        searcher.wait()
        return searcher.grid.viewport().grab(searcher.grid.visualRect(searcher.hits.index(0)))

    plain = first_card().toImage()
    searcher.press("M")
    match = first_card().toImage()
    searcher.choose(searcher.window.results.heatmaps.kind, "FWM")
    searcher.until(lambda: searcher.tiles[0] in searcher.window.layers.heat.overlays)
    assert plain != match != first_card().toImage() != plain
    searcher.press("M")
    assert first_card().toImage() == plain


def test_the_heatmaps_of_even_the_best_hits_run_from_clear_to_strong(searcher):
    searcher.press("M")
    searcher.wait()
    ends = {(0, 0, 0, 0), tuple(colour_map(np.ones(1))[0].tolist())}
    for tile in searcher.tiles[:5]:
        image = searcher.window.layers.heat.overlays[tile].image
        cells = product(range(image.width()), range(image.height()))
        assert ends <= {image.pixelColor(*cell).getRgb() for cell in cells}


def test_a_mark_never_brings_in_a_hit_that_overlaps_one_already_reached(searcher):
    searcher.click_row(searcher.grid, 5)
    searcher.press("R")
    searcher.wait()
    reached = searcher.tiles[:7]
    assert searcher.tiles[7:] == [
        hit.tile
        for hit in searcher.session.results.hits
        if not any(t.scene == hit.tile.scene and t.box.intersection(hit.tile.box) for t in reached)
    ]


def test_an_edit_that_arrives_while_a_dialog_is_open_is_kept(searcher, patches):
    def import_then_type(dialog):
        searcher.session.edit("Import patches", searcher.session.work.with_patches(patches))
        searcher.type(dialog.findChild(QLineEdit), "Suburbs")

    searcher.answers.append(import_then_type)
    searcher.press("Ctrl+S")
    work = searcher.session.work
    assert (list(work.searches), list(work.patches)) == (["Suburbs"], patches)


def test_an_area_and_dates_limit_the_search(searcher):
    def untick_area(dialog):
        searcher.click("Only inside the drawn area", dialog)
        dialog.accept()

    def tick_dates(dialog):
        dialog.findChild(QCheckBox).click()
        dialog.accept()

    everywhere, area = searcher.tiles, Box(20, 20, 700, 1400)
    searcher.press("L")
    searcher.search(OPTICAL, area)
    assert searcher.tiles
    assert all(tile.box.centre[0] < area.right + 5 for tile in searcher.tiles)
    searcher.answers += [untick_area, tick_dates]
    searcher.press("Ctrl+F")
    searcher.wait()
    assert searcher.tiles == everywhere
    searcher.press("Ctrl+F")
    searcher.wait()
    assert searcher.tiles == []  # The sample has no dates.
    assert searcher.window.results.notes.isVisible()


def test_a_saved_search_keeps_its_later_marks(searcher, sample):
    searcher.will_type("Suburbs")
    searcher.press("Ctrl+S")
    searcher.click_row(searcher.grid, 2)
    searcher.press("R", "F")
    saved = searcher.query
    searcher.search(OPTICAL, sample.examples("forest")[0])
    assert searcher.query != saved
    searcher.click_row(searcher.window.searches.view, 0)
    searcher.wait()
    assert searcher.query == saved
    assert searcher.tiles[0] == saved.relevant[0]


def test_the_cm_cbir_preset_indexes_with_gabor_and_uses_the_difference(trainer, example):
    def preset(dialog):
        trainer.choose(dialog.findChild(QComboBox), "CM-CBIR")
        dialog.accept()

    trainer.answers.append(preset)
    trainer.press("Ctrl+M")
    trainer.wait()
    trainer.search(OPTICAL, example)
    assert trainer.session.project.manifest.features == "gabor"
    transfers = {target.scorer.bridge.name for target in trainer.session.results.targets.values()}
    assert transfers == {"", "difference (suburb)"}
    assert any("gabor features" in said.text() for said in trainer.window.findChildren(QLabel))

    trainer.press("M")
    trainer.choose(trainer.window.results.heatmaps.kind, "FWM")
    trainer.told("FWM needs a network")
    assert set(trainer.window.layers.heat.overlays) == set(trainer.tiles)


def test_every_export_is_written(searcher, tmp_path):
    for what, kind in FORMATS.items():
        (folder := tmp_path / what).mkdir()
        searcher.will_pick(folder / "out")
        searcher.menu("File", "Export", kind.title)
        searcher.wait()
        assert [path for path in folder.rglob("*.*") if path.stat().st_size], what


@pytest.mark.parametrize("answer", ["No", "Yes"])
def test_an_export_asks_before_replacing_a_file_that_was_not_named(searcher, tmp_path, answer):
    (old := tmp_path / f"scores_{SAR}.tif").write_bytes(b"mine")
    searcher.will_pick(tmp_path / "scores.tif")
    searcher.will_click(answer)
    searcher.menu("File", "Export", "Score layer")
    searcher.wait()
    assert (old.read_bytes() == b"mine") == (answer == "No")


def test_the_selection_stays_on_its_tile_through_an_export(searcher, tmp_path):
    searcher.press("R")
    searcher.wait()
    searcher.click_row(searcher.grid, 1)
    searcher.click_row(searcher.grid, 2)
    searcher.press("R", "Left")
    searcher.wait()
    tile = searcher.hits.current.tile
    searcher.will_pick(tmp_path / "hits.csv")
    searcher.press("Ctrl+Shift+E")
    searcher.wait()
    assert searcher.hits.current.tile == tile and searcher.tiles.index(tile) < 2


def test_undo_goes_back_to_a_hit_that_had_left_the_grid(searcher):
    searcher.click_row(searcher.grid, 3)
    tile = searcher.tiles[3]
    searcher.press("W")
    searcher.wait()
    searcher.press("F5")
    assert tile not in searcher.tiles
    searcher.press("Ctrl+Z")
    searcher.wait()
    assert searcher.hits.current.tile == tile


def test_quitting_during_an_export_asks_first(searcher, tmp_path):
    searcher.will_pick(tmp_path / "hits.csv")
    searcher.window.exports.entries["hits"].trigger()
    searcher.will_click("No")
    assert not searcher.window.close()
    searcher.wait()
    assert (tmp_path / "hits.csv").exists()
