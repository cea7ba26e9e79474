"""Works the window as a person does, with the mouse and the keyboard."""

import time

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLineEdit, QMenu
from shiboken6 import delete

from rsretrieval_gui.core.steps import Progress
from rsretrieval_gui.ui.window import MainWindow

OPTICAL, SAR = "simulated_optical", "simulated_sar"
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
PATIENCE = 180
"""Seconds: only a hang should run out of it, however busy the machine is."""


class Analyst:
    def __init__(self, qtbot):
        self._qtbot = qtbot
        self.messages = []
        """What the banner has said. A test takes out those that it expects."""
        self.answers = []
        """For each dialog to come, a function that fills it in and closes it."""
        self._dialogs = []
        self._watch = QTimer(interval=10, timeout=self._look_for_dialog)
        self.start()

    def start(self):
        self.window = MainWindow()
        self.session, self.hits = self.window.session, self.window.hits
        self.grid, self.panes = self.window.results.grid, self.window.maps.panes
        self.session.noticed.connect(lambda notice: self.messages.append(notice.text))
        self.window.showNormal()
        self.window.resize(1366, 768)
        self._watch.start()

    def quit(self):
        self._watch.stop()
        self.window.close()
        delete(self.window)

    def restart(self):
        """Close the window, start another, and click the project that it offers."""
        name = self.session.project.path.name
        self.quit()
        self.start()
        self.click(name)
        self.wait()

    @property
    def query(self):
        return self.session.work.query

    @property
    def tiles(self):
        return [hit.tile for hit in self.hits.rows]

    def until(self, condition):
        # Not QTest.qWait, which keeps the GIL from the threads that are being waited for.
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            self._qtbot.wait(5)

    def wait(self):
        """Until all that was asked for has arrived, and been painted."""

        def settled():
            QApplication.processEvents()
            return self.window.idle

        self.until(settled)

    def occupy(self):
        """Start a long job that ends only when cancelled, so that the next can't finish first."""

        def endless(_):
            while True:
                time.sleep(0.005)
                yield Progress("Busy", 0, 0)

        self.session.jobs.run(endless)

    def told(self, words):
        self.until(lambda: any(words in message for message in self.messages))
        assert self.window.banner.isVisible()
        self.wait()
        self.messages[:] = [message for message in self.messages if words not in message]

    # The keyboard and the buttons

    def press(self, *shortcuts):
        for keys in shortcuts:
            target = QApplication.activeModalWidget() or self.window
            target.activateWindow()
            self.until(target.isActiveWindow)
            QTest.keySequence(target.focusWidget() or target, QKeySequence(keys))

    def type(self, field, text):
        field.setFocus()
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def button(self, text, within=None):
        buttons = (within or self.window).findChildren(QAbstractButton)
        return next(
            (b for b in buttons if b.isVisible() and b.text().strip("&…") == text.strip("…")), None
        )

    def click(self, text, within=None):
        self.until(lambda: self.button(text, within))
        button = self.button(text, within)
        assert button.isEnabled(), button.toolTip()
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))

    def choose(self, choice, text):
        number = choice.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert number >= 0
        choice.showPopup()
        choice.view().setCurrentIndex(choice.model().index(number, 0))
        QTest.keyClick(choice.view(), Qt.Key.Key_Return)

    def menu(self, *path):
        menu = self.window.menuBar()
        for text in path:
            if isinstance(menu, QMenu):
                menu.aboutToShow.emit()
            action = next(a for a in menu.actions() if a.text().strip("&…") == text)
            menu = action.menu()
        assert action.isEnabled(), action.toolTip()
        action.trigger()

    def click_row(self, view, row, modifier=PLAIN):
        view.scrollTo(index := view.model().index(row, 0))
        QTest.mouseClick(view.viewport(), LEFT, modifier, view.visualRect(index).center())

    def panel(self, name):
        self.click(name, self.window.drawer.tabs)
        self.wait()
        return self.window.drawer.currentWidget()

    # The map

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        details = QPointF(600, 300), Qt.DropAction.CopyAction, data, LEFT, PLAIN
        for event in (QDragEnterEvent(*details), QDropEvent(*details)):
            QApplication.sendEvent(self.window, event)

    def canvas(self, scene):
        return next(p.canvas for p in self.panes if p.isVisible() and p.scene.name == scene)

    def _on(self, scene, point):
        canvas = self.canvas(scene)
        return canvas.viewport(), canvas.to_screen.map(QPointF(*point)).toPoint()

    def click_map(self, scene, point, *, double=False):
        viewport, place = self._on(scene, point)
        (QTest.mouseDClick if double else QTest.mouseClick)(viewport, LEFT, pos=place)

    def drag(self, scene, start, end, modifier=PLAIN):
        (viewport, first), (_, last) = self._on(scene, start), self._on(scene, end)
        QTest.mousePress(viewport, LEFT, modifier, first)
        QTest.mouseMove(viewport, last)
        QTest.mouseRelease(viewport, LEFT, modifier, last)

    def draw(self, scene, box, modifier=PLAIN):
        self.drag(scene, box.corners[0], box.corners[2], modifier)

    def search(self, scene, box):
        self.draw(scene, box)
        self.wait()

    # Dialogs

    def will_type(self, text):
        self.answers.append(lambda dialog: self.type(dialog.findChild(QLineEdit), text))

    def will_pick(self, path):
        def pick(dialog):
            assert isinstance(dialog, QFileDialog)
            self.type(dialog.findChild(QLineEdit, "fileNameEdit"), str(path))

        self.answers.append(pick)

    def will_click(self, text):
        self.answers.append(lambda dialog: self.click(text, dialog))

    def _look_for_dialog(self):
        dialog = QApplication.activeModalWidget()
        if dialog and dialog not in self._dialogs:
            self._dialogs.append(dialog)
            # Not from this timer, which must go on firing for a dialog that opens another.
            QTimer.singleShot(0, lambda: self._answer(dialog))

    def _answer(self, dialog):
        try:
            assert self.answers, f"unexpected dialog: {dialog.windowTitle()}"
            self.answers.pop(0)(dialog)
        finally:
            if dialog.isVisible():
                dialog.reject()
