"""Starting Qt and showing the window."""

import signal
import sys
from collections.abc import Sequence

if sys.platform == "win32":
    import torch  # noqa: F401 - its libraries fail to load once Qt's have.

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from rsretrieval_gui.ui.session import explain
from rsretrieval_gui.ui.theme import RESOURCES
from rsretrieval_gui.ui.window import MainWindow


def launch(paths: Sequence[str], *, demo: bool = False) -> int:
    """Run the window until it is closed, and return the exit status."""
    application = QApplication(["rsretrieval"])
    application.setOrganizationName("rsretrieval")
    application.setApplicationName("rsretrieval")
    application.setDesktopFileName("rsretrieval")
    application.setWindowIcon(QIcon(str(RESOURCES / "rsretrieval.svg")))
    # A collection that starts on a worker thread could destroy Qt objects there.
    collector = GarbageCollector()
    window = MainWindow()
    sys.excepthook = lambda _, error, __: window.session.tell(explain(error))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: (window.close(), application.quit()))
    window.show()
    QTimer.singleShot(0, window.opening.demo if demo else lambda: window.opening.open(paths))
    status = application.exec()
    collector.timer.stop()
    return status
