"""The real window in a process of its own, worked by a script."""

import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from PySide6.QtCore import Qt, QTimer

from benchmarks.inputs import scratch
from benchmarks.timing import python
from rsretrieval_gui.api import Box, Patch, Query
from rsretrieval_gui.ui import application
from rsretrieval_gui.ui.window import MainWindow

STEADY_SECONDS = 10

Script = Generator[None, None, Any]
"""Is resumed by a timer on the UI thread, and returns its figures."""


def steps(project: Path, box: Box) -> dict[str, float]:
    """Seconds from an action until all that it brings is on show."""
    return _in_a_window("_steps", [project], list(box))


def stalls(project: Path, scene: Path) -> dict[str, list[float]]:
    """The gaps between ticks of a 2 ms timer, while hits are marked and the map is panned.

    `scene` is named "scene", and is indexed meanwhile.
    """
    return _in_a_window("_stalls", [project, scene])


def _in_a_window(script: str, paths: list[Path], *arguments: object) -> Any:
    code = f"from benchmarks import window; window._play(window.{script}, *{arguments!r})"
    return json.loads(python(code, *paths).output)


def _play(script: Callable[..., Script], *arguments: object) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ["XDG_CONFIG_HOME"] = str(scratch())  # The analyst's own settings are left alone.

    def scripted() -> MainWindow:
        window = MainWindow()
        acts = script(window, *arguments)

        def tick() -> None:
            try:
                next(acts)
            except StopIteration as end:
                timer.stop()
                print(json.dumps(end.value))
                window.close()

        timer = QTimer(window, interval=2, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(tick)
        timer.start()
        return window

    with patch.object(application, "MainWindow", scripted):
        application.launch(sys.argv[1:])


def _until(done: Callable[[], object]) -> Script:
    """Returns the seconds until `done` holds, and goes on holding over a repaint."""
    started, held = time.perf_counter(), 0
    while held < 5:
        yield
        held = held + 1 if done() else 0
    return time.perf_counter() - started


def _steps(window: MainWindow, box: list[int]) -> Script:
    def shown() -> bool:
        return bool(window.session.scenes) and window.idle

    def mark() -> None:
        window.hits.pick(0)
        window.hits.mark("relevant")

    times = {"reopening, until the index is checked": (yield from _until(shown))}
    query = Query(patches=(Patch.from_box("scene", Box(*box)),), look=0)
    for step, act in {
        "a box, until the grid has its pictures": lambda: window.session.ask("Query", query),
        "going to a hit": lambda: window.hits.visited.emit(window.hits.rows[20].tile),
        "a mark": mark,
        "heatmaps": window.results.heatmaps.toggle.trigger,
        "the first opening of Sites": window.drawer.toggles["Sites"].trigger,
    }.items():
        started = time.perf_counter()
        act()
        yield from _until(shown)
        times[step] = time.perf_counter() - started
    return times


def _stalls(window: MainWindow) -> Script:
    session, gaps = window.session, defaultdict[str, list[float]](list)
    query = Query(patches=(Patch.from_box("scene", (300, 300, 288, 288)),), look=0)
    yield from _until(lambda: window.indexer.shares.get("scene"))
    session.ask("Query", query)
    yield from _until(lambda: window.hits.rows)
    last = worked = time.perf_counter()
    while sum(gaps["otherwise idle"]) < STEADY_SECONDS:
        if last - worked > 1:
            worked, marks = last, len(session.work.query.relevant + session.work.query.wrong)
            if marks > 30:
                session.ask("Start again", query)
            else:
                window.hits.pick(marks)
                window.hits.mark("wrong" if marks % 3 == 2 else "relevant")
                window.maps.show_scene("scene").canvas.view.translateBy((300, 200))
        yield
        state, now = "indexing" if session.jobs.long else "otherwise idle", time.perf_counter()
        gaps[state].append(now - last)
        last = now
    return gaps
