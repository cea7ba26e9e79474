import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPalette
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QTextBrowser
from ui.analyst import OPTICAL, SAR

from rsretrieval_gui.core.positions import format_position
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.ui.map.tools import Tool
from rsretrieval_gui.ui.parts import Action


def centre(analyst, scene):
    return np.array(analyst.canvas(scene).view.viewRect().center().toTuple())


def test_panes_follow_each_other_and_a_nudge_shifts_them(analyst):
    analyst.press("+", "H")
    analyst.drag(OPTICAL, (800, 800), (600, 700))
    assert np.allclose(centre(analyst, OPTICAL), (968, 868), atol=4)
    assert np.allclose(centre(analyst, SAR), centre(analyst, OPTICAL), atol=12)

    sensors = analyst.panel("Sensors")
    assert "left out" in sensors.models.card.verdict
    analyst.type(sensors.east, "150")
    assert np.isclose((centre(analyst, SAR) - centre(analyst, OPTICAL))[0], 100, atol=2)
    analyst.click("As measured")
    assert analyst.session.work.offsets == ()


def test_the_swipe_shows_sar_to_the_right_of_its_edge(analyst):
    def is_grey(col):
        analyst.wait()
        canvas = analyst.canvas(OPTICAL)
        image = canvas.viewport().grab().toImage()
        places = (canvas.to_screen.map(QPointF(col, row)) for row in range(200, 1200, 50))
        return all(image.pixelColor(place.toPoint()).saturation() == 0 for place in places)

    analyst.press("S")
    assert (is_grey(400), is_grey(1100)) == (False, True)
    analyst.panes[0].slider.setFocus()
    analyst.press("Home")
    assert is_grey(400)


def test_go_to_a_coordinate_and_read_it_under_the_cursor(analyst):
    place = format_position(analyst.session.scenes[OPTICAL].lonlat((500, 1000)))
    analyst.will_type(place)
    analyst.press("Ctrl+G")
    analyst.wait()
    assert np.allclose(centre(analyst, OPTICAL), (500, 1000), atol=2)
    QTest.mouseMove(analyst.canvas(OPTICAL).viewport())
    assert analyst.window.status.position.text()[:6] == place[:6]

    analyst.will_type("10 N 10 E")
    analyst.press("Ctrl+G")
    analyst.told("No scene covers")


def test_a_training_patch_is_drawn_moved_resized_weighed_and_deleted(analyst):
    def is_at(*box):
        return np.allclose(analyst.session.work.patches[0].patch.box, box, atol=8)

    analyst.press("T")
    analyst.will_type("depot")
    analyst.draw(SAR, Box(200, 200, 400, 300))
    assert analyst.session.work.classes == ("depot",)
    assert is_at(200, 200, 400, 300)
    analyst.click_map(SAR, (400, 350))
    analyst.drag(SAR, (400, 350), (500, 550))
    assert is_at(300, 400, 400, 300)
    analyst.drag(SAR, (700, 700), (900, 800))
    assert is_at(300, 400, 600, 400)

    # In a field, letters and Delete are not shortcuts.
    weight = analyst.window.classes.weight
    weight.setFocus()
    analyst.press("H", "S", "Del")
    assert analyst.canvas(SAR).tool is Tool.PATCH_BOX
    analyst.type(weight, "3")
    assert analyst.session.work.patches[0].weight == 3

    analyst.click_map(SAR, (500, 550))
    analyst.press("Del")
    assert analyst.session.work.patches == ()
    analyst.press(*["Ctrl+Z"] * 4)
    assert is_at(200, 200, 400, 300)


def test_a_polygon_under_way_is_dropped_when_its_pane_shows_another_scene(analyst):
    analyst.press("P")
    for corner in Box(200, 200, 400, 300).corners:
        analyst.click_map(OPTICAL, corner)
    analyst.choose(analyst.panes[0].chooser, SAR)
    analyst.panes[0].canvas.setFocus()
    analyst.press("Return")
    assert analyst.query.patches == ()


def test_patches_are_exported_and_imported_again(trainer, patches, tmp_path):
    trainer.will_pick(tmp_path / "patches.geojson")
    trainer.menu("File", "Export patches")
    trainer.wait()
    for _ in range(3):
        trainer.click_row(trainer.window.classes.view, 0)
        trainer.click("Remove class")
    assert trainer.session.work.patches == ()
    trainer.will_pick(tmp_path / "patches.geojson")
    trainer.menu("File", "Import patches")
    trainer.until(lambda: trainer.session.work.patches)
    for back, old in zip(trainer.session.work.patches, patches, strict=True):
        assert (back.class_name, back.patch.scene) == (old.class_name, old.patch.scene)
        assert np.allclose(back.patch.box, old.patch.box, atol=2)


def test_the_theme_is_remembered_and_help_has_its_pictures(analyst):
    analyst.menu("View", "Theme", "Dark")
    analyst.restart()
    assert analyst.window.palette().color(QPalette.ColorRole.Window).lightness() < 64
    analyst.press("F1")
    page = analyst.window.findChild(QTextBrowser).document()
    pictures = [line for line in page.toMarkdown().splitlines() if line.startswith("![")]
    assert pictures
    for line in pictures:
        assert page.resource(page.ResourceType.ImageResource, line.split("(")[-1].rstrip(")"))


def test_no_two_actions_share_a_key_and_a_disabled_one_says_why(newcomer):
    actions = newcomer.window.findChildren(Action)
    keys = [action.shortcut().toString() for action in actions if not action.shortcut().isEmpty()]
    assert len(keys) == len(set(keys))
    assert not [a.text() for a in actions if not a.isEnabled() and a.tip in a.toolTip()]


def test_the_map_follows_search_in_to_a_scene_out_of_sight(searcher):
    searcher.press("Ctrl+2")
    searcher.choose(searcher.window.query_controls.within, SAR)
    searcher.wait()
    assert [pane.scene.name for pane in searcher.panes if pane.isVisible()] == [SAR]


def test_a_second_scene_under_an_open_panel_leaves_both_filling_their_panes(
    newcomer, sample, weights
):
    newcomer.drop(sample.optical)
    newcomer.wait()
    newcomer.panel("Training")
    newcomer.press("F")
    newcomer.drop(sample.sar)
    newcomer.wait()
    for pane in newcomer.panes:
        seen = pane.canvas.view.viewRect()
        assert min(seen.width() / pane.scene.width, seen.height() / pane.scene.height) < 1.1
