"""How soon the window, and a search from the command line, answer."""

import os
from collections.abc import Iterator

from benchmarks.inputs import sample, scratch
from benchmarks.timing import Row, compare, python, rsretrieval

# Ends as soon as the event loop has painted the window and is free to take input.
WINDOW = """
import os
from PySide6.QtCore import QTimer
from rsretrieval_gui.ui import application, window

def painted(self, event):
    QTimer.singleShot(0, lambda: (atexit._run_exitfuncs(), os._exit(0)))

window.MainWindow.paintEvent = painted
application.launch([])
"""


def measure() -> Iterator[Row]:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    imports = "import PySide6.QtWidgets, pyqtgraph, rasterio"
    yield compare(
        "The window is up",
        "importing PySide6, pyqtgraph and rasterio",
        lambda: python(WINDOW).seconds,
        lambda: python(imports).seconds,
        7,
    )
    project = scratch()
    rsretrieval("index", project, sample().optical)
    search = "search", project, "--scene", "simulated_optical", "--box=900,900,200,200", "--look=0"
    rsretrieval(*search)
    yield compare(
        "`search` with a box, whole process",
        "`import torch`",
        lambda: rsretrieval(*search).seconds,
        lambda: python("import torch").seconds,
        7,
    )
