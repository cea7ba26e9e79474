"""Importing torch on one thread without stopping the others."""

import ctypes
import os
import sys
from functools import cache
from pathlib import PurePath
from typing import Any

_NAMES_A_LIBRARY = {"ctypes.dlopen": 0, "import": 1}
"""Audit events that come just before a library is opened, and which argument is its path."""


@cache
def open_torch_without_the_gil() -> None:
    """Python holds the GIL while it opens a library, which for torch's is a quarter of a second.

    A call through ctypes lets go of it. So each is opened that way just before torch opens it,
    which keeps the order on which its choice of CUDA libraries depends.
    """
    if sys.platform != "linux":
        return
    dlopen = ctypes.CDLL(None).dlopen

    def open_first(event: str, arguments: tuple[Any, ...]) -> None:
        path = event in _NAMES_A_LIBRARY and arguments[_NAMES_A_LIBRARY[event]]
        if path and not {"torch", "nvidia"}.isdisjoint(PurePath(path).parts):
            dlopen(os.fsencode(path), os.RTLD_NOW)

    sys.addaudithook(open_first)
