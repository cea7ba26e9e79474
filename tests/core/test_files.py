import pytest

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import writing


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(path) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_failed_write_names_the_file_and_the_cause(tmp_path):
    path = tmp_path / "absent" / "file"
    with pytest.raises(RetrievalError, match="file: No such file"), writing(path):
        pass
    with writing(path, parents=True) as draft:
        draft.write_text("new")
    assert path.read_text() == "new"
