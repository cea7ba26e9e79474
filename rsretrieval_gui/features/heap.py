"""Telling glibc what to do with the memory that a network's layers free."""

import ctypes
import sys

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # As malloc.h numbers them.


def keep_freed_memory() -> None:
    """Or each layer's output goes back to the system, and its pages are paid for again.

    Dask starts its workers with a setting under which that always happens, at half the speed.
    """
    if sys.platform == "linux":
        for option, megabytes in ((_TRIM_THRESHOLD, 128), (_TOP_PAD, 64), (_MMAP_THRESHOLD, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def release_freed_memory() -> None:
    """Once the lanes have ended. Other threads don't reuse what those have freed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
