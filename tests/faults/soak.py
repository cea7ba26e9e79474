"""Kills a busy project again and again. Run as: python soak.py PROJECT SCENE KILLS

Each victim is forked from this process once it is warm, so that it dies at work and not while
importing. That needs a process of its own, without the threads that a test run gathers.
"""

import os
import random
import signal
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from rsretrieval_gui.api import Project, Tiling, run, train_codes

CODES = "dpca", {"bits": 8}


def start(path, scene):
    with Project(path, create=True) as project:
        project.configure("tint", Tiling(64, 32))
        project.add(scene)


def finish(path):
    with Project(path) as project:
        assert not run(project.index()).notes  # A half-written shard would be reported here.
        run(train_codes(project, *CODES))


def work(path, task, report):
    """Never ends. Reports a byte as the task begins, and one more for each finished edit."""
    with Project(path) as project:
        if task == "indexing":
            steps = project.index()
            next((step for step in steps if step.label.startswith("Indexing")), None)
        os.write(report, b".")
        for number in count(len(project.work.notes)):
            if task == "indexing":
                run(steps)
                signal.pause()
            elif task == "training":
                run(train_codes(project, *CODES))
            else:
                notes = project.work.notes | {f"scene:{number},0,9,9": "seen"}
                project.work = replace(project.work, notes=notes)
                os.write(report, b".")


def kill_during(path, task, seconds):
    """Returns how many edits the victim had finished."""
    reader, writer = os.pipe()
    if not (victim := os.fork()):
        work(path, task, writer)
    os.close(writer)
    with os.fdopen(reader, "rb") as reports:
        reports.read(1)
        time.sleep(seconds)
        os.kill(victim, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1]) == -signal.SIGKILL
        return len(reports.read())


def soak(path, scene, kills):
    for folder in (unbroken := path.with_name("unbroken"), path):
        start(folder, scene)
    finish(unbroken)
    chance, edits, seen = random.Random(0), 0, Counter()
    for kill in range(kills):
        task = ("indexing", "saving", "training")[kill % 3 if kill > kills // 3 else kill % 2]
        edits += kill_during(path, task, chance.uniform(0, 0.06 if task == "training" else 0.02))
        seen["drafts"] += any(path.rglob(".draft-*"))
        with Project(path) as project:
            assert not any(path.rglob(".draft-*"))
            assert not project.notes
            assert len(project.work.notes) in (edits, edits + 1)  # One may be saved, unreported.
            edits = len(project.work.notes)
            seen["unfinished"] += task == "indexing" and bool(
                project.current_index["scene"].shards.missing
            )
    finish(path)
    print(edits, seen["unfinished"], seen["drafts"])


if __name__ == "__main__":
    soak(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
