"""Write-once HDF5 files of arrays, laid out so that they can be memory-mapped."""

import errno
import io
import math
import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import h5py
import numpy as np
from cachetools import LRUCache, cached
from cachetools.keys import hashkey

from rsretrieval_gui.core.arrays import Arrays, Bytes, Floats, Ints
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import writing

OPEN_SHARDS = 128
"""A map holds a file handle, and macOS allows a process 256."""
MAPPED_BYTES = 1 << 30
"""Pages that were read through a map count as this process's memory until it is closed."""
SMALL_BYTES = 1 << 20
"""A file up to this size is read, which is as quick as mapping it and leaves nothing open."""
_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
"""Errors that tell of the machine's state, and nothing of the file."""

_verdicts: LRUCache[object, bool] = LRUCache(1 << 16)
_verdicts_lock = Lock()


class DamagedShardError(RetrievalError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged.")


class _Dataset(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    checksum: int


def write_shard(path: Path, arrays: Arrays) -> None:
    # Built in memory: HDF5 can crash the process while closing a file on a full disk.
    image = io.BytesIO()
    with h5py.File(image, "w", alignment_threshold=4096, alignment_interval=4096) as file:
        for name, array in arrays.items():
            file[name] = array
            file[name].attrs["crc32"] = zlib.crc32(np.ascontiguousarray(array).data)
    close_shards()
    with writing(path, parents=True) as draft:
        draft.write_bytes(image.getbuffer())


def is_whole(path: Path) -> bool:
    try:
        read_shard(path, verify=True)
    except DamagedShardError:
        return False
    finally:
        close_shards()  # Or the pages just read would stay in this process's memory.
    return True


def read_shard(path: Path, *, verify: bool = False) -> Arrays:
    """The arrays, read-only. Copy any that is to be kept.

    Those of a large file are views of a map, and Windows can neither replace nor delete the file
    while one of them lives. With `verify`, every byte is checked too, once. A file that has failed
    is refused from then on.
    """
    with _reading(path) as version:
        with _verdicts_lock:
            has_failed = not _verdicts.get(hashkey(path, version), True)
        if has_failed or (verify and not _checksums_match(path, version)):
            raise DamagedShardError(path)
        return _arrays(path, version)


def read_runs(path: Path, starts: Ints, length: int) -> tuple[Floats, Bytes]:
    """(n, length, ...) of `cells` and of `valid`, from each of `starts` along their rows.

    For a few places in each of many shards, this is twice as quick as mapping them, and a disk
    reads nothing round them.
    """
    with _reading(path) as version, path.open("rb", buffering=0) as file:
        datasets = _datasets(path, version)
        cells, valid = datasets["cells"], datasets["valid"]
        runs = np.zeros((len(starts), length, cells.shape[2]), cells.dtype)
        for run, offset in zip(
            runs, (cells.offset + starts * runs.strides[1]).tolist(), strict=True
        ):
            file.seek(offset)
            file.readinto(run)
        file.seek(valid.offset)
        shares = np.frombuffer(file.read(math.prod(valid.shape)), valid.dtype)
        return runs, shares[starts[:, None] + np.arange(length)]


@contextmanager
def _reading(path: Path) -> Iterator[object]:
    """Gives what tells this file from any other that has had its name."""
    try:
        stat = path.stat()
        yield stat.st_ino, stat.st_mtime_ns, stat.st_size
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno in _EXHAUSTED:
            raise RetrievalError(f"Could not read {path}: {error.strerror}.") from error
        raise DamagedShardError(path) from error


def close_shards() -> None:
    """Let go of every map, so that Windows allows the files to be removed."""
    _arrays.cache_clear()


@lru_cache(maxsize=1 << 16)
def _datasets(path: Path, version: object) -> dict[str, _Dataset]:
    with h5py.File(path, "r", locking=False) as file:
        return {
            name: _Dataset(int(data.id.get_offset()), data.shape, data.dtype, data.attrs["crc32"])
            for name in file
            if isinstance(file.get(name, getlink=True), h5py.HardLink)
            and isinstance(data := file[name], h5py.Dataset)
        }


@cached(_verdicts, lock=_verdicts_lock)
def _checksums_match(path: Path, version: object) -> bool:
    arrays, datasets = _arrays(path, version), _datasets(path, version)
    return all(zlib.crc32(arrays[name].data) == datasets[name].checksum for name in datasets)


def _cost(arrays: Arrays) -> int:
    return max(sum(array.nbytes for array in arrays.values()), MAPPED_BYTES // OPEN_SHARDS)


@cached(LRUCache(MAPPED_BYTES, _cost), lock=Lock())
def _arrays(path: Path, version: object) -> Arrays:
    with path.open("rb") as file:
        small = path.stat().st_size <= SMALL_BYTES
        memory = file.read() if small else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return {
        name: np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        for name, (offset, shape, dtype, _) in _datasets(path, version).items()
    }
