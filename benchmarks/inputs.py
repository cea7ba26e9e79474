"""What the benchmarks run on."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from rsretrieval_gui.core.steps import run
from rsretrieval_gui.sample import Sample, write_sample

DATA = Path(__file__).parents[2] / "shared" / "data"
OBJECT_SETS = "vhr10", "tanks", "ships", "golf"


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


def delivery(side: int) -> Path:
    """Four bands of 11 bits, in strips and with no overviews: the sample, repeated."""
    with rasterio.open(sample().optical) as file:
        rgb, place = (
            file.read().astype(np.uint16) * 8,
            {"crs": file.crs, "transform": file.transform},
        )
    bands, path = rgb[[2, 1, 0, 1]][:, :, np.arange(side) % rgb.shape[2]], scratch() / "scene.tif"
    with rasterio.open(
        path, "w", width=side, height=side, count=4, dtype="uint16", **place
    ) as file:
        for row in range(0, side, bands.shape[1]):
            rows = min(bands.shape[1], side - row)
            file.write(bands[:, :rows], window=Window(0, row, side, rows))
    os.sync()
    return path
