"""How far the closer look has come, and the buttons that stop it and take it further."""

from msgspec.structs import replace
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from rsretrieval_gui.ui.parts import Action, button, column, dressed, label, row
from rsretrieval_gui.ui.session import Session


class LookBar(QWidget):
    """Its height is fixed, and it stays while there is a count, so that the grid keeps still."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.text = label(style="hint")
        self._bar = dressed(QProgressBar(), maximumHeight=6, textVisible=False)
        self.stop = Action(
            parent,
            "Stop",
            "stop",
            "X",
            "Stop looking closer, and keep these hits",
            session.stop_search,
        )
        self.go_on = Action(
            parent,
            "Look at the rest",
            "play",
            "Shift+X",
            "Look closer at the ground that is left",
            self._go_on,
        )
        self._buttons = {action: button(action) for action in (self.stop, self.go_on)}
        texts = column(None, self.text, self._bar, None, spacing=2)
        self.setLayout(layout := row(texts, *self._buttons.values()))
        layout.setStretch(0, 1)
        self.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 4)
        self._watch = dressed(QTimer(self), interval=100, timeout=self._show_progress)
        session.looking_changed.connect(self._follow)
        self._follow()

    def _go_on(self) -> None:
        session = self._session
        if session.looking == "stopped":
            session.search()
        else:
            session.ask("Look at the rest", replace(session.work.query, look="all"))

    def _follow(self) -> None:
        session, results = self._session, self._session.results
        under_way, stopped = session.looking == "under way", session.looking == "stopped"
        unseen = results.unseen if results and not session.looking else 0
        more = stopped or bool(unseen and session.work.query.look != "all")
        self.stop.allow(under_way, "The search is not looking closer")
        self.go_on.allow(more, "No ground is waiting for a closer look")
        self.go_on.setText("Go on" if stopped else "Look at the rest")
        for action, shown in self._buttons.items():
            shown.setVisible(action.isEnabled())
        self._bar.setVisible(under_way)
        self.setVisible(bool(session.looking or unseen or (results and results.count)))
        self._watch.stop()
        if under_way:
            self._watch.start()
            self._show_progress()
        elif stopped:
            self.text.setText("Stopped before it had seen all the ground.")
        elif unseen:
            self.text.setText(f"{max(unseen, 0.01):.0%} of the ground has had no closer look.")
        elif results and not results.query.asks_as(session.work.query):
            self.text.setText("Searching…")
        else:
            self.text.setText("All the ground has had a closer look.")

    def _show_progress(self) -> None:
        if progress := self._session.jobs.progress("search"):
            share = progress.done / progress.total if progress.total else 0
            self.text.setText(progress.label + f": {share:.0%}" * bool(progress.total))
            self._bar.setMaximum(1000 if progress.total else 0)
            self._bar.setValue(round(1000 * share))
