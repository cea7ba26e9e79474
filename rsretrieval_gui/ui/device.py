"""The status bar's control that shows the device in use, and chooses another."""

from functools import partial

from PySide6.QtCore import QSettings, Signal
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QMenu, QToolButton

from rsretrieval_gui.features.device import gpu_names
from rsretrieval_gui.ui.parts import dressed, plain_tip
from rsretrieval_gui.ui.session import Session

SETTING, AUTOMATIC = "device", "auto"
TIP = "The device that computes features. Click to choose another."


def chosen_device() -> str:
    return str(QSettings().value(SETTING, AUTOMATIC))


class DeviceButton(QToolButton):
    chosen = Signal()
    """Another device was chosen and remembered. The project has to be reopened to use it."""

    def __init__(self, session: Session) -> None:
        super().__init__(autoRaise=True)
        self._session = session
        self._gpus: list[str] = []
        self._asked = False
        self._told = ""
        """The device's note, once the analyst has been told it."""
        self._menu = dressed(QMenu(self), aboutToShow=self._list)
        self._group = QActionGroup(self._menu)
        self.setMenu(self._menu)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        session.closed.connect(self._forget)

    def refresh(self) -> None:
        project = self._session.project
        device = project.device.chosen if project else None
        finding = not device and self._session.jobs.is_running("device")
        if project and not finding and not self._asked:  # The compute thread has torch by now.
            self._ask_for_gpus()
        note = device.note if device else ""
        self.setVisible(project is not None)
        self.setText(device.label if device else "Finding the device…" if finding else "No device")
        self.setToolTip(plain_tip(f"{note}\n{TIP}".strip()))
        if note and note != self._told:
            self._told = note
            self._session.tell(note)

    def _ask_for_gpus(self) -> None:
        self._asked = True
        self._session.jobs.run(lambda _: gpu_names(), self._keep_gpus, urgent=True)

    def _keep_gpus(self, names: list[str]) -> None:
        self._gpus = names

    def _forget(self) -> None:
        self._asked = False

    def _list(self) -> None:
        self._menu.clear()
        current = chosen_device()
        for name in dict.fromkeys([AUTOMATIC, "cpu", *self._gpus, current]):
            text = "The fastest" if name == AUTOMATIC else name.upper()
            entry = self._menu.addAction(text, partial(self._choose, name))
            self._group.addAction(dressed(entry, checkable=True, checked=name == current))

    def _choose(self, name: str) -> None:
        if name != chosen_device():
            QSettings().setValue(SETTING, name)
            self.chosen.emit()
