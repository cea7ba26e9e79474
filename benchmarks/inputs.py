"""What the benchmarks run on."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from rsretrieval_gui.core.steps import run
from rsretrieval_gui.sample import Sample, write_sample

DATA = Path(__file__).parents[2] / "shared" / "data"


class MissingDataError(Exception):
    pass


def real(name: str) -> Path:
    if not (DATA / name).exists():
        raise MissingDataError(f"needs {name} under {DATA}")
    return DATA / name


def scratch() -> Path:
    """A new folder, removed at exit."""
    folder = Path(tempfile.mkdtemp(prefix="rsretrieval-benchmark-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def sample(width: int = 4608, height: int = 3456) -> Sample:
    return run(write_sample(scratch(), width, height, seed=7))
