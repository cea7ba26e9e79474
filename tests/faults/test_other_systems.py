"""The file rules of Windows and macOS, emulated."""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.storage.shards import SMALL_BYTES, is_whole, read_shard, write_shard


@pytest.fixture
def windows(monkeypatch):
    """A file that is open or mapped can be neither replaced nor deleted."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")

    def refuse_if_held(path):
        held = Path("/proc/self/maps").read_text().split()
        for handle in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                held.append(str(handle.readlink()))
        if str(path) in held:
            raise PermissionError(errno.EACCES, "Access is denied", str(path))

    replace, unlink = os.replace, os.unlink
    monkeypatch.setattr(os, "replace", lambda a, b: refuse_if_held(b) or replace(a, b))
    monkeypatch.setattr(os, "unlink", lambda a, **k: refuse_if_held(a) or unlink(a, **k))


def test_a_codebook_is_replaced_while_its_arrays_are_in_use(windows, tmp_path):
    path, old = tmp_path / "codebook.h5", np.ones((512, 256), np.float32)
    write_shard(path, {"weights": old})
    kept = read_shard(path, verify=True)

    write_shard(path, {"weights": 2 * old})

    np.testing.assert_array_equal(kept["weights"], old)
    np.testing.assert_array_equal(read_shard(path)["weights"], 2 * old)
    path.unlink()


def test_a_large_shard_that_is_found_damaged_is_replaced(windows, tmp_path):
    path, arrays = tmp_path / "shard.h5", {"cells": np.ones(2 * SMALL_BYTES, np.uint8)}
    write_shard(path, arrays)
    path.write_bytes(path.read_bytes().replace(b"\1" * 64, b"\2" * 64, 1))
    with pytest.raises(RetrievalError, match="damaged") as kept:
        read_shard(path, verify=True)
    with pytest.raises(RetrievalError, match="damaged"):
        read_shard(path)

    write_shard(path, arrays)

    assert kept.value
    assert is_whole(path)


def test_a_save_outlasts_a_brief_reader(windows, tmp_path, monkeypatch):
    (path := tmp_path / "work.json").write_text("old")
    with path.open() as reader:
        monkeypatch.setattr("time.sleep", lambda _: reader.close())
        with writing(path) as draft:
            draft.write_text("new")
    assert path.read_text() == "new"


def test_a_draft_has_the_permissions_of_its_folder(tmp_path):
    """Windows gives a file those of the folder that it was made in, and a move keeps them."""
    (folder := tmp_path / "shared").mkdir()
    with writing(folder / "file") as draft:
        draft.touch()
        assert draft.parent.stat().st_mode == folder.stat().st_mode


def test_running_out_of_handles_is_not_damage(tmp_path, monkeypatch):
    def exhausted(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    write_shard(path := tmp_path / "shard.h5", {"cells": np.ones(3)})
    monkeypatch.setattr(Path, "open", exhausted)
    with pytest.raises(RetrievalError, match="Too many open files"):
        is_whole(path)
