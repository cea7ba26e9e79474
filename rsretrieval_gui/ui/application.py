"""Starting Qt and showing the window."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

if sys.platform == "win32":
    import torch  # noqa: F401 - its libraries fail to load once Qt's have.

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from rsretrieval_gui.ui.jobs import explain
from rsretrieval_gui.ui.parts import dressed
from rsretrieval_gui.ui.theme import RESOURCES
from rsretrieval_gui.ui.window import MainWindow


def launch(paths: Sequence[str], *, demo: bool = False) -> int:
    """Run the window until it is closed, and return the exit status."""
    # Qt would share each large blit among threads, and wait for them while the cores are busy.
    os.environ.setdefault("QT_NO_GUI_THREADPOOL", "1")
    application = QApplication(["rsretrieval"])
    application.setOrganizationName("rsretrieval")
    application.setApplicationName("rsretrieval")
    application.setDesktopFileName("rsretrieval")
    application.setWindowIcon(QIcon(str(RESOURCES / "rsretrieval.svg")))
    stay_responsive(application)
    window = MainWindow()
    sys.excepthook = lambda _, error, __: window.session.tell(explain(error))

    def stop(*_: object) -> None:
        window.session.jobs.cancel_long()  # So that closing asks nothing.
        window.close()
        application.quit()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    window.show()
    actions = window.open_actions
    QTimer.singleShot(0, actions.demo if demo else lambda: actions.open(paths))
    return application.exec()


def stay_responsive(application: QApplication) -> None:
    """Keep Python's own housekeeping from stalling the UI thread."""
    # Many Qt calls let go of the GIL, and by default each waits 5 ms to get it back from a worker.
    sys.setswitchinterval(0.0002)
    # A collection that starts on a worker thread could destroy Qt objects there. A full one is
    # slow once torch is loaded, so it waits until the analyst turns to another program. The young
    # are collected often, since importing torch makes more in half a second than 50 ms can cover.
    gc.disable()
    dressed(QTimer(application), interval=100, timeout=lambda: gc.collect(1)).start()
    application.applicationStateChanged.connect(
        lambda state: state == Qt.ApplicationState.ApplicationInactive and gc.collect()
    )
