"""Where the window says what is going on: the status bar, and a banner for what went wrong."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QPushButton, QStatusBar

from rsretrieval_gui.ui.device import DeviceButton
from rsretrieval_gui.ui.indexer import Indexer
from rsretrieval_gui.ui.parts import Action, button, dressed, label, plain_tip, row
from rsretrieval_gui.ui.session import Notice, Session

BANNER_LINES = 4


class StatusBar(QStatusBar):
    def __init__(self, session: Session, indexer: Indexer) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session, self._indexer = session, indexer
        self.position, self.job = label(wrap=False), label(wrap=False)
        self.device = DeviceButton(session)
        self._bar = dressed(QProgressBar(), maximumWidth=120, maximumHeight=12, textVisible=False)
        self.cancel = dressed(QPushButton("Cancel"), clicked=session.jobs.cancel_long)
        self.resume = dressed(QPushButton("Resume indexing"), clicked=indexer.start)
        self.addWidget(self.position)
        for widget in (self.job, self._bar, self.cancel, self.resume, self.device):
            self.addPermanentWidget(widget)
        self.setMinimumHeight(self.cancel.sizeHint().height() + 6)
        dressed(QTimer(self), interval=200, timeout=self._follow).start()
        session.closed.connect(self.position.clear)
        session.done.connect(lambda text: self.showMessage(text, 8000))
        self._follow()

    def _follow(self) -> None:
        session = self._session
        job = next((job for job in session.jobs.long if job.progress), None)
        for widget in (self.job, self._bar, self.cancel):
            widget.setVisible(job is not None)
        unfinished = any(share < 1 for share in self._indexer.shares.values())
        self.resume.setVisible(unfinished and not session.jobs.long and session.writable)
        if job and (progress := job.progress):
            share = progress.done / progress.total if progress.total else 0
            left = "" if (seconds := job.seconds_left) is None else f", {_duration(seconds)} left"
            self.job.setText(progress.label + f": {share:.0%}{left}" * bool(progress.total))
            self._bar.setMaximum(1000 if progress.total else 0)
            self._bar.setValue(round(1000 * share))
        self.device.refresh()


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Banner(QFrame):
    """Messages add up until they are dismissed or withdrawn, so that one never hides another."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        dressed(self, objectName="banner", visible=False)
        self.text = label()
        self.remedies: list[QPushButton] = []
        self._notices: list[Notice] = []
        """Newest first."""
        self._buttons = row()
        close = Action(self, "Dismiss", "close", "", "Dismiss", self.dismiss)
        self.setLayout(layout := row(self.text, self._buttons, button(close, text=False), margin=6))
        layout.setStretch(0, 1)
        session.noticed.connect(self.say)
        session.withdrawn.connect(self._withdraw)
        session.closed.connect(self.dismiss)

    def say(self, notice: Notice) -> None:
        self._show([notice, *self._notices])

    def dismiss(self) -> None:
        self._show([])

    def _withdraw(self, topic: str) -> None:
        if (kept := [n for n in self._notices if n.topic != topic]) != self._notices:
            self._show(kept)

    def _show(self, notices: list[Notice]) -> None:
        self._notices = notices
        lines = list(dict.fromkeys(line for n in notices for line in n.text.splitlines()))
        rest = [f"…and {len(lines) - BANNER_LINES} more. Point here to read them."]
        self.text.setText("\n".join(lines[:BANNER_LINES] + rest * (len(lines) > BANNER_LINES)))
        self.text.setToolTip(plain_tip("\n".join(lines[:60])))
        while self.remedies:
            self.remedies[-1].hide()
            self.remedies.pop().deleteLater()
        for text, remedy in next((n.remedies for n in notices if n.remedies), ()):
            self.remedies.append(dressed(QPushButton(text), clicked=self.dismiss))
            self.remedies[-1].clicked.connect(lambda _=False, remedy=remedy: remedy())
            self._buttons.addWidget(self.remedies[-1])
        self.setVisible(bool(notices))
