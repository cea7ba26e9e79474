"""Telling glibc what to do with the memory that a network's layers free."""

import ctypes
import sys

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # As malloc.h numbers them.


def keep_freed_memory() -> None:
    """Make malloc keep what a layer frees, so that the next need not fault its pages in again.

    The setting is for the whole process and can't be taken back, so only a process of our own
    calls this: the command, or a Dask worker, which under Dask's own setting runs at half speed.
    """
    if sys.platform == "linux":
        for option, megabytes in ((_TRIM_THRESHOLD, 128), (_TOP_PAD, 64), (_MMAP_THRESHOLD, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def release_freed_memory() -> None:
    """Once the lanes have ended. Other threads don't reuse what those have freed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
