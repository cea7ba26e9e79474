import gc
import shutil
import threading

import pytest
from PySide6.QtCore import QSettings, Qt
from ui.analyst import OPTICAL, SAR, Analyst

from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine import homes
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.sample import write_sample


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return run(write_sample(tmp_path_factory.mktemp("sample"), 1536))


@pytest.fixture(scope="session")
def example(sample):
    return sample.examples("suburb")[0]


@pytest.fixture(scope="session")
def indexed(tmp_path_factory, sample, weights):
    with Project(tmp_path_factory.mktemp("indexed"), create=True) as project:
        project.add(sample.optical, sample.sar)
        run(project.index())
    return project.path


@pytest.fixture
def project(indexed, tmp_path):
    return shutil.copytree(indexed, tmp_path / "project")


@pytest.fixture(scope="module", autouse=True)
def collect_on_the_ui_thread():
    """As the application does: a collection on another thread could destroy Qt objects there."""
    gc.disable()
    yield
    gc.collect()
    gc.enable()


@pytest.fixture
def newcomer(qapp, qtbot, tmp_path, monkeypatch):
    """At an empty window, on a machine with no settings and no projects."""
    qapp.setOrganizationName("rsretrieval")
    qapp.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    for kind in (QSettings.Format.IniFormat, QSettings.Format.NativeFormat):
        QSettings.setPath(kind, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    monkeypatch.setattr(homes, "user_documents_path", lambda: tmp_path / "documents")
    monkeypatch.setattr(homes, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    before, analyst = set(threading.enumerate()), Analyst(qtbot)
    yield analyst
    analyst.quit()
    for thread in set(threading.enumerate()) - before:
        thread.join(20)
        assert not thread.is_alive(), f"leaked the thread {thread.name}"
    assert analyst.messages == []
    assert analyst.answers == []


@pytest.fixture
def analyst(newcomer, project):
    """With the indexed optical and SAR scenes side by side."""
    newcomer.drop(project)
    newcomer.wait()
    return newcomer


@pytest.fixture
def searcher(analyst, example):
    """With hits on screen."""
    analyst.search(OPTICAL, example)
    return analyst


@pytest.fixture(scope="session")
def patches(sample):
    return [
        TrainingPatch(Patch.from_box(scene, box), name)
        for name in ("suburb", "industry", "forest")
        for box in sample.examples(name)[:3]
        for scene in (OPTICAL, SAR)
    ]


@pytest.fixture(scope="session")
def patched(tmp_path_factory, indexed, patches):
    with Project(shutil.copytree(indexed, tmp_path_factory.mktemp("patched") / "p")) as project:
        project.work = project.work.with_patches(patches)
        run(project.align())
    return project.path


@pytest.fixture
def trainer(newcomer, patched, tmp_path):
    """With training patches of three classes on both scenes."""
    newcomer.drop(shutil.copytree(patched, tmp_path / "project"))
    newcomer.wait()
    return newcomer
