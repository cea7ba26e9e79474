"""How long the real window keeps the analyst waiting, while a script marks hits and pans."""

import json
import os
import time
from collections import defaultdict

from PySide6.QtCore import Qt, QTimer

from benchmarks.inputs import scratch
from rsretrieval_gui.api import Patch, Query
from rsretrieval_gui.ui import application
from rsretrieval_gui.ui.window import MainWindow

STEADY_SECONDS = 10


class _Watched(MainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.gaps: dict[str, list[float]] = defaultdict(list)
        self._last = time.perf_counter()
        for interval, call in ((2, self._tick), (1000, self._work)):
            timer = QTimer(self, interval=interval, timerType=Qt.TimerType.PreciseTimer)
            timer.timeout.connect(call)
            timer.start()

    def _tick(self) -> None:
        now, jobs = time.perf_counter(), self.session.jobs.long
        indexing = any(job.progress and job.progress.label.startswith("Indexing") for job in jobs)
        if self.hits.rows and (indexing or (not jobs and self.gaps)):
            self.gaps["indexing" if indexing else "otherwise idle"].append(now - self._last)
        self._last = now

    def _work(self) -> None:
        session = self.session
        if sum(self.gaps.get("otherwise idle", ())) > STEADY_SECONDS:
            print(json.dumps(self.gaps))
            self.close()
        elif len(session.work.query.relevant) > 20:
            session.ask("Start again", Query(patches=session.work.query.patches))
        elif self.hits.rows:
            self.hits.pick(len(session.work.query.relevant) + len(session.work.query.wrong))
            self.hits.mark(
                "relevant"
                if len(session.work.query.wrong) * 2 >= len(session.work.query.relevant)
                else "wrong"
            )
            self.maps.show_scene("scene").canvas.view.translateBy((300, 200))
        elif self.indexing.shares.get("scene") and not session.work.query.patches:
            session.ask("Query", Query(patches=(Patch.from_box("scene", (300, 300, 288, 288)),)))


def watch(project: str, scene: str) -> None:
    """`scene` is named "scene", and is indexed meanwhile."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ["XDG_CONFIG_HOME"] = str(scratch())  # The analyst's own settings are left alone.
    application.MainWindow = _Watched
    application.launch([project, scene])
