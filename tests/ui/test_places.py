"""A hit is a place, which several scenes may show."""

import pytest
from ui.analyst import OPTICAL, SAR


def test_a_hit_is_outlined_and_picked_in_each_scene_that_shows_it(searcher):
    def picture():
        searcher.wait()
        return searcher.canvas(SAR).grab().toImage()

    hit, before = searcher.hits.rows[3], picture()
    assert (hit.tile.scene, [view.scene for view in hit.also]) == (OPTICAL, [SAR])
    searcher.click_map(SAR, hit.also[0].box.centre)
    assert searcher.hits.current == hit
    assert picture() != before


def test_a_note_stays_with_its_place_when_another_scene_leads(searcher):
    hit, session = searcher.hits.current, searcher.session
    session.edit("Write a note", session.work.with_note(hit.also[0], "Old"))
    assert searcher.hits.describe(hit).endswith("\nOld")
    searcher.will_type("New")
    searcher.press("N")
    assert session.work.notes == {hit.also[0].id: "New"}


def test_a_mark_brings_in_no_other_view_of_a_place_already_reached(searcher):
    hits = searcher.hits
    reached = hits.rows[1]
    hits.rows[1] = reached._replace(tile=reached.also[0], also=(reached.tile,))
    searcher.click_row(searcher.grid, 2)
    searcher.press("R")
    searcher.wait()
    assert not any(
        tile.scene == OPTICAL and tile.box.intersection(reached.tile.box)
        for tile in searcher.tiles[4:]
    )


@pytest.mark.parametrize("step", ["threshold", "save"])
def test_marking_goes_on_in_place_after_a_threshold_or_a_save(searcher, step):
    searcher.click_row(searcher.grid, 5)
    reached = searcher.tiles[:7]
    if step == "save":
        searcher.will_type("Suburbs")
        searcher.press("Ctrl+S")
    else:
        searcher.panel("Sites").slider.setValue(700)
        searcher.until(lambda: searcher.query.threshold is not None)
    searcher.wait()
    searcher.press("W")
    searcher.wait()
    assert searcher.query.wrong == (reached[5],)
    assert searcher.tiles[:7] == reached
    assert searcher.hits.current.tile == reached[6]
