"""A search for single things: its count, its closer look, and boxes that the analyst draws."""

import json

import pytest
from PySide6.QtCore import QEvent, QRectF
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from ui.analyst import OPTICAL
from ui.closer_look import ALL, FIRST, HALF, CloserLook

from rsretrieval_gui.core.shapes import Box, Tile
from rsretrieval_gui.ui.layers.hits import hits_in_view


@pytest.fixture
def tanks(sample):
    return [thing.box for thing in sample.objects if thing.name == "tank"]


@pytest.fixture
def look(monkeypatch, tanks):
    return CloserLook(monkeypatch, OPTICAL, tanks[1:])


def ask(analyst, box):
    analyst.session.ask_anew("Draw a query", patches=(Tile(OPTICAL, box).patch,))


@pytest.fixture
def counter(analyst, look, tanks):
    """With the closer look finished."""
    ask(analyst, tanks[0])
    analyst.wait()
    return analyst


@pytest.fixture
def early(analyst, look, tanks):
    """With the first ranking on screen, and the closer look under way."""
    look.stage = FIRST
    ask(analyst, tanks[0])
    analyst.until(lambda: analyst.tiles)
    return analyst


def point_at(analyst, row):
    grid = analyst.grid
    grid.scrollTo(index := analyst.hits.index(row))
    QTest.mouseMove(grid.viewport(), place := grid.visualRect(index).center())
    return place


def test_the_count_and_chances_come_with_the_closer_look(early, look):
    panel, hits = early.window.results, early.hits
    assert not panel.count.isVisible() and "%" not in hits.score_of(hits.rows[0])
    assert panel.look.text.text() == "Looking closer: 0%"
    grid = early.grid.geometry()
    look.stage = ALL
    early.wait()
    assert early.tiles == look.tiles and hits.score_of(hits.rows[0]) == "99%"
    assert panel.count.isVisible() and panel.count.text() == str(early.session.results.count)
    assert early.grid.geometry().top() == grid.top() and not early.button("Stop")


def test_a_stopped_search_keeps_its_hits_for_export_and_goes_on(early, look, tmp_path):
    look.stage = HALF
    early.until(lambda: early.session.results.count)
    tiles = early.tiles
    early.click("Stop")
    early.session.follow_index(finished=True)
    early.wait()
    assert early.tiles == tiles and "Stopped" in early.window.results.look.text.text()
    early.will_pick(tmp_path / "hits.geojson")
    early.press("Ctrl+Shift+E")
    early.wait()
    assert len(json.loads((tmp_path / "hits.geojson").read_text())["features"]) == len(tiles)
    look.stage = ALL
    early.click("Go on")
    early.wait()
    assert early.tiles == look.tiles


def test_ground_that_was_not_reached_is_offered(early, look):
    look.stage, look.unseen = ALL, 0.4
    early.wait()
    assert early.window.results.look.text.text().startswith("40% of the ground")
    early.click_row(early.grid, 3)
    early.click("Look at the rest")
    early.wait()
    assert early.query.look == "all" and not early.button("Look at the rest")
    assert early.hits.current.tile == look.tiles[3]


def test_heatmaps_sites_and_marks_do_not_wait_for_the_closer_look(early):
    layers, first = early.window.layers, early.tiles[0]
    early.press("M")
    early.until(lambda: set(layers.heat.overlays) == set(early.tiles))
    early.click("Sites", early.window.drawer.tabs)
    early.until(lambda: layers.scores.overlays)
    early.press("W")
    early.until(lambda: early.session.results.query.wrong == (first,))
    assert early.session.looking == "under way"


def test_the_tiles_under_the_cursor_and_the_keyboard_outlast_their_ranking(early, look):
    before = early.hits.rows
    point_at(early, 4)
    look.stage = ALL
    early.wait()
    rows = early.hits.rows
    assert (rows[0], rows[4]) == (before[0], before[4])
    assert {hit.tile for hit in rows[1:4] + rows[5:]} <= set(look.tiles)
    assert not early.hits.has_chance(rows[4]) and early.hits.has_chance(rows[3])
    early.press("W")
    assert early.query.wrong == (before[0].tile,)


def test_coarse_tiles_that_were_passed_give_way_to_fitted_ones(early, look):
    early.click_row(early.grid, 3)
    QApplication.sendEvent(early.grid, QEvent(QEvent.Type.Leave))
    chosen = early.tiles[3]
    look.stage = ALL
    early.wait()
    assert early.hits.current.tile == early.tiles[3] == chosen
    assert set(early.tiles[:3]) <= set(look.tiles)


def test_a_shorter_ranking_does_not_scroll_the_tile_from_under_the_cursor(early, look):
    look.tiles = look.tiles[:5]
    place, tile = point_at(early, 61), early.tiles[61]
    look.stage = ALL
    early.wait()
    assert early.tiles[early.grid.indexAt(place).row()] == tile


def test_hundreds_of_things_that_touch_are_all_shown_after_a_mark(analyst, look, tanks):
    look.tiles = [
        Tile(OPTICAL, Box(100 + 9 * (n % 20), 100 + 9 * (n // 20), 10, 10)) for n in range(400)
    ]
    ask(analyst, tanks[0])
    analyst.wait()
    analyst.press("R", "W")
    analyst.wait()
    assert analyst.tiles == look.tiles
    scene = analyst.session.scenes[OPTICAL]
    assert len(hits_in_view(analyst.hits, scene, QRectF(*scene.box))) == 400


def test_a_missed_one_is_added_without_a_new_search_and_undone(counter):
    tiles, patches, seen = counter.tiles, counter.query.patches, counter.panes[0].seen
    counter.press("D")
    counter.search(OPTICAL, Box(700, 700, 60, 40))
    (added,) = counter.query.relevant
    assert added.box == pytest.approx((700, 700, 60, 40), abs=5) and added in counter.tiles
    assert (counter.query.patches, counter.panes[0].seen) == (patches, seen)
    counter.press("Ctrl+Z")
    counter.wait()
    assert counter.tiles == tiles and counter.query.relevant == ()


@pytest.mark.parametrize("how", ["corner", "redraw"])
def test_a_box_is_fixed_in_its_place_and_undone(counter, how):
    counter.click_row(counter.grid, 2)
    counter.wait()
    tiles, patches, old = counter.tiles, counter.query.patches, counter.tiles[2].box
    box = old._replace(width=old.width + 6, height=old.height + 4)
    if how == "corner":
        counter.drag(OPTICAL, old.corners[2], box.corners[2])
    else:
        counter.click("Fix box")
        counter.wait()
        counter.draw(OPTICAL, box)
    counter.wait()
    fixed = Tile(OPTICAL, box)
    assert (counter.query.relevant, counter.query.patches) == ((fixed,), patches)
    assert counter.tiles == [*tiles[:2], fixed, *tiles[3:]]
    assert counter.canvas(OPTICAL).tool.name == "QUERY_BOX"
    counter.press("Ctrl+Z")
    counter.wait()
    assert counter.tiles == tiles and counter.hits.current.tile == tiles[2]
    counter.press("Ctrl+Shift+Z")
    counter.wait()
    assert counter.hits.current.tile == fixed


def test_sites_count_the_things_from_an_even_chance(counter):
    sites, count = counter.panel("Sites"), counter.session.results.count
    assert sites.summary.text() == (
        f"{1 + count.likely} counted: 1 confirmed, and {count.likely} with a chance of 50% or more"
    )
    sites.slider.setValue(1000)
    counter.until(lambda: counter.query.threshold == 1)
    counter.wait()
    assert sites.summary.text().startswith("1 counted")


def test_sites_take_in_the_things_that_the_grid_does_not_list(early, look):
    look.stage, look.listed = ALL, 2
    early.wait()
    sites = early.panel("Sites")
    assert sites.summary.text().startswith(f"{1 + early.session.results.count.likely} counted")
    assert sites._scored.counts.sum() == len(look.tiles)


def test_a_larger_example_is_not_asked_for_while_a_closer_look_may_do(early):
    assert early.session.results.tile_notes and not early.window.results.notes.isVisible()


def test_marks_bring_a_total_and_if_none_is_wrong_a_hint(counter, monkeypatch):
    monkeypatch.setattr("rsretrieval_gui.ui.hits.panel.ONE_SIDED", 2)
    counter.press("R", "R")
    counter.wait()
    total, detail = 3 + counter.session.results.count.likely, counter.window.results._detail
    assert detail.text().startswith(f"About {total} in all\n2 relevant, 0 wrong. Try Ask me")
    counter.press("W")
    counter.wait()
    assert "Ask me" not in detail.text()


def test_a_flight_from_the_whole_scene_outlasts_a_change_of_size(counter):
    counter.press("F", "E")
    counter.panes[0].canvas.view.sigResized.emit(None)
    counter.wait()
    assert counter.panes[0].seen.width() < 500


def test_no_two_actions_share_a_key_and_drawing_needs_a_query(analyst):
    keys = [action.shortcut().toString() for action in analyst.window.findChildren(QAction)]
    assert {key for key in keys if key and keys.count(key) > 1} == set()
    assert analyst.button("Add missed").toolTip() == "Draw a query first"
