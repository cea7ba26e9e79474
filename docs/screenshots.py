"""Make the pictures in docs/pictures from the simulated sample: `python docs/screenshots.py`."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.demo import OPTICAL, prepare_demo
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.ui.application import stay_responsive
from rsretrieval_gui.ui.window import MainWindow

PICTURES = Path(__file__).parent / "pictures"
HELP_WIDTH = 940
"""What fits the Help window."""


def settle(window: MainWindow) -> None:
    loop = QEventLoop()
    timer = QTimer(interval=250)
    timer.timeout.connect(lambda: loop.quit() if window.idle else None)
    timer.start()
    loop.exec()


def save(window: MainWindow, name: str, width: int = HELP_WIDTH) -> None:
    settle(window)
    settle(window)  # The status bar follows a moment later.
    picture = window.grab().scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
    picture.save(str(PICTURES / f"{name}.jpg"), quality=84)


def take_pictures(window: MainWindow) -> None:
    maps, hits, panels = window.maps, window.hits, window.drawer.toggles
    save(window, "window", 1366)

    window.resize(1200, 720)  # Smaller, so that the text is still legible when reduced.
    maps.side_by_side.setChecked(False)
    window.query_controls.within.choose(((), ("optical",)))
    window.query_controls.within.activated.emit(0)
    settle(window)
    maps.fly_to(Tile(OPTICAL, window.session.work.query.patches[0].box.padded(90)))
    save(window, "search")

    hits.pick(0)
    for _ in range(4):
        hits.mark("relevant")
    window.results.heatmaps.toggle.setChecked(True)
    save(window, "marks")

    window.set_theme("Dark")
    window.results.heatmaps.toggle.setChecked(False)
    maps.side_by_side.setChecked(True)
    window.searches.chosen.emit("Industry in SAR, from optical")
    panels["Sensors"].setChecked(True)
    settle(window)
    maps.fly_to(Tile(hits.rows[0].tile.scene, hits.rows[0].tile.box.padded(50)))
    save(window, "sensors")

    panels["Sites"].setChecked(True)
    settle(window)
    maps.navigation.fit()
    save(window, "sites")


def main() -> None:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    PICTURES.mkdir(exist_ok=True)
    with TemporaryDirectory() as folder:
        with Project(Path(folder, "demo"), create=True) as project:
            run(prepare_demo(project))
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
        stay_responsive(QApplication([]))
        window = MainWindow()
        window.showNormal()
        window.resize(1366, 768)
        window.open_actions.open([project.path])
        take_pictures(window)
        window.close()


if __name__ == "__main__":
    main()
