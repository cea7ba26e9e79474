import threading
import time
from concurrent.futures import CancelledError
from contextlib import closing

import pytest

from rsretrieval_gui.api import Progress, Project, describe, run
from rsretrieval_gui.engine.homes import home_for
from rsretrieval_gui.engine.jobs import ComputeThread


@pytest.fixture
def compute():
    with closing(ComputeThread()) as thread:
        yield thread


def endless(started):
    while True:
        started.set()
        yield Progress("Working", 0, 1)


def test_a_search_overtakes_a_long_job_and_other_jobs_wait(compute):
    started = threading.Event()
    long, waiting = compute.submit(lambda: endless(started)), compute.submit(lambda: "later")
    assert started.wait(10)
    assert compute.submit(lambda: "now", urgent=True).future.result(10) == "now"
    assert not waiting.future.done()
    long.cancel()
    assert waiting.future.result(10) == "later"
    assert isinstance(long.future.exception(), CancelledError)


def test_a_search_that_has_answered_lets_urgent_work_by_and_is_closed_first(compute):
    started, order = threading.Event(), []

    def looking():
        try:
            yield Progress("Looking closer", 0, 1, interim="first")
            yield from endless(started)
        finally:
            order.append("closed")

    search, waiting = compute.submit(looking, urgent=True), compute.submit(lambda: "later")
    assert started.wait(10)
    assert compute.submit(lambda: "now", urgent=True).future.result(10) == "now"
    assert not waiting.future.done()
    search.cancel()
    compute.submit(lambda: order.append("next"), urgent=True).future.result(10)
    assert order == ["closed", "next"]


def test_a_failing_job_leaves_the_thread_working(compute):
    assert isinstance(compute.submit(lambda: 1 / 0).future.exception(10), ZeroDivisionError)
    assert compute.submit(lambda: 2).future.result(10) == 2


def test_closing_during_indexing_is_quick_and_keeps_what_is_done(
    new_project, write_scene, pixels, tint, monkeypatch
):
    project, compute = new_project(features=tint), ComputeThread()
    project.add(write_scene("scene", pixels["optical"][:, :1024, :512]))
    monkeypatch.setenv("TINT_SECONDS", "0.1")
    job = compute.submit(project.index)
    while not (project.current_index["scene"].shards.stored or job.future.done()):
        time.sleep(0.01)
    asked = time.monotonic()
    compute.close()
    assert time.monotonic() - asked < 1
    assert isinstance(job.future.exception(), CancelledError)
    assert 0 < Project(project.path, read_only=True).current_index["scene"].shards.share_done < 1
    monkeypatch.delenv("TINT_SECONDS")
    assert run(project.index()).tiles == 15 * 7


def test_a_scene_finds_its_own_project_again(write_scene, pixels, own_home):
    one, namesake = (
        describe(write_scene(f"{folder}/home", pixels["optical"][:, :9, :9])) for folder in "ab"
    )
    path = home_for(one)
    assert path.is_relative_to(own_home)
    with Project(path, create=True) as project:
        project.add_scenes([one])
    assert home_for(one) == path
    assert home_for(namesake) == path.with_name("home (2)")
