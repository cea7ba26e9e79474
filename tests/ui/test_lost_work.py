"""The window asks before work is lost, and offers to bring it back."""

import pyogrio
from PIL import Image
from PySide6.QtWidgets import QMessageBox
from ui.analyst import OPTICAL

from rsretrieval_gui.api import Project, Query, Work


def will_answer(analyst, words, button):
    def answer(dialog):
        assert isinstance(dialog, QMessageBox) and words in dialog.text()
        analyst.click(button, dialog)

    analyst.answers.append(answer)


def test_a_damaged_project_is_restored_with_a_click(newcomer, project):
    with Project(project) as opened:
        opened.work = Work(classes=("Sheds",))
    (project / "work.json").write_text("")
    newcomer.drop(project)
    newcomer.told("work.json can't be read")
    newcomer.click("Restore")
    newcomer.told("Restored work.json")
    assert newcomer.session.work.classes == ("Sheds",)


def test_replacing_a_search_and_removing_its_scene_are_confirmed(searcher, pixels, tmp_path):
    searcher.will_type("Suburbs")
    searcher.press("Ctrl+S")
    drawn = searcher.query
    Image.fromarray(pixels["optical"][:, :128, :128].transpose(1, 2, 0)).save(tmp_path / "a.png")
    for name, button in (("Suburbs", "No"), ("Picture", None)):
        searcher.session.ask("Query by image", Query(image=str(tmp_path / "a.png")))
        searcher.will_type(name)
        if button:
            will_answer(searcher, "'Suburbs' has another example", button)
        searcher.press("Ctrl+S")
        searcher.wait()
    work = searcher.session.work
    assert work.searches == {"Suburbs": drawn, "Picture": work.query}
    assert work.query.image.startswith(str(searcher.session.project.path))

    searcher.click_row(searcher.window.searches.view, 0)
    searcher.click_row(searcher.window.scenes.view, 0)
    will_answer(searcher, "'Suburbs': its example at", "Yes")
    searcher.click("Remove", searcher.window.scenes)
    searcher.wait()
    assert OPTICAL not in searcher.session.scenes
    assert searcher.tiles and searcher.query == searcher.session.work.searches["Suburbs"]


def test_a_layer_of_a_geopackage_is_replaced_only_with_leave(searcher, tmp_path):
    path = tmp_path / "all.gpkg"
    searcher.will_pick(path)
    searcher.press("Ctrl+Shift+E")
    searcher.wait()
    before = path.read_bytes()
    searcher.will_pick(path)
    searcher.will_click("Yes")  # To the file dialog's own question.
    will_answer(searcher, "The layer 'hits'", "No")
    searcher.press("Ctrl+Shift+E")
    searcher.wait()
    assert path.read_bytes() == before and len(pyogrio.list_layers(path)) == 1
