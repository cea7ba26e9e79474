from PySide6.QtCore import QSettings
from ui.analyst import OPTICAL

from rsretrieval_gui.api import Project
from rsretrieval_gui.engine.index import lazy
from rsretrieval_gui.features.device import Device


def choose(analyst, text):
    menu = analyst.window.status.device.menu()

    def entry():
        menu.aboutToShow.emit()
        return next((action for action in menu.actions() if action.text() == text), None)

    analyst.until(entry)
    entry().trigger()
    analyst.wait()


def test_another_device_is_used_at_once_and_remembered(newcomer, project, example, monkeypatch):
    monkeypatch.setattr("rsretrieval_gui.ui.device.gpu_names", lambda: ["cuda:0", "cuda:1"])
    monkeypatch.setattr(lazy, "choose_device", lambda name: Device(name, "float32"))
    with Project(project):  # The window can't save, so its search is in memory alone.
        newcomer.drop(project)
        newcomer.told("open in another rsretrieval window")
        newcomer.search(OPTICAL, example)
        tiles = newcomer.tiles
        choose(newcomer, "CPU")
        newcomer.told("open in another rsretrieval window")
    assert newcomer.session.project.device.chosen.name == "cpu"
    assert newcomer.tiles == tiles

    monkeypatch.setattr(lazy, "choose_device", lambda _: Device("cpu", "float32"))
    choose(newcomer, "CUDA:1")
    assert newcomer.session.writable
    assert QSettings().value("device") == "cuda:1"


def test_a_remembered_device_that_is_gone_can_be_replaced(newcomer, project):
    QSettings().setValue("device", "cuda:99")
    newcomer.drop(project)
    newcomer.told("'cuda:99' can't be used")
    choose(newcomer, "CPU")

    newcomer.session.project.device.chosen.fall_back_to_float32()
    newcomer.told("NaN")
    assert newcomer.window.status.device.text() == "CPU, fp32"
