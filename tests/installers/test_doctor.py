"""The doctor's account of a window that cannot open."""

from rsretrieval_gui.engine.doctor import examine


def window_finding():
    return next(finding for finding in examine() if finding.topic == "window")


def test_the_cause_is_qts_own(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "nowhere")
    finding = window_finding()
    assert '"nowhere"' in finding.state
    assert finding.mend


def test_a_missing_library_is_named(monkeypatch, tmp_path):
    (tmp_path / "PySide6.py").write_text("raise ImportError('libEGL.so.1: cannot open')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "libEGL.so.1" in window_finding().state
