"""What this installation can do, and how to mend what it lacks."""

import platform
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from typing import NamedTuple

from rsretrieval_gui.core.display import has_display
from rsretrieval_gui.engine.choices import SLOTS
from rsretrieval_gui.engine.weight_set import WeightSet
from rsretrieval_gui.features.device import choose_device
from rsretrieval_gui.features.weights import Weights
from rsretrieval_gui.imagery.gdal import load_rasterio

DRIVERS = ("GTiff", "COG", "PNG", "JPEG", "JP2OpenJPEG", "NITF", "TIL", "SAFE", "netCDF", "HDF5")


class Finding(NamedTuple):
    topic: str
    state: str
    mend: str = ""
    """Empty where all is well."""


def examine() -> Iterator[Finding]:
    system = f"Python {platform.python_version()} on {platform.system()}"
    yield Finding("rsretrieval", f"{version('rsretrieval')}, {system}")

    device = choose_device()
    mend = (
        "Update the GPU's driver, or install a build of torch that fits it." if device.note else ""
    )
    yield Finding("device", f"{device}; torch {version('torch')}", mend)

    wanted = WeightSet()
    yield _weights("weights", wanted.own)
    yield from (_weights("closer look", weights) for weights in wanted.others)

    rasterio = load_rasterio()
    with rasterio.Env() as env:
        drivers = env.drivers()
    absent = [name for name in DRIVERS if name not in drivers]
    mend = f"For {', '.join(absent)}, install rasterio's own wheel from PyPI." if absent else ""
    yield Finding("drivers", f"GDAL {rasterio.__gdal_version__} with {len(drivers)} drivers", mend)

    yield _window()
    for slot in SLOTS:
        choices, skipped = slot.survey()
        mend = " ".join(skipped) + " Reinstall or remove it." if skipped else ""
        yield Finding(slot.name, ", ".join(choices), mend)
    yield Finding("cluster", "Dask is installed" if find_spec("distributed") else "not installed")


def _weights(topic: str, weights: Weights) -> Finding:
    if path := weights.find():
        return Finding(topic, f"{weights.name} at {path}")
    mend = (
        "Run 'rsretrieval weights'. With no network, copy them from "
        f"{weights.page} to a folder and run 'rsretrieval weights FOLDER'."
    )
    return Finding(topic, f"{weights.name} is not on this machine", mend)


def _window() -> Finding:
    # In a process of its own, because Qt aborts when it lacks a system library. Qt gives the cause
    # on its first line, and so does an ImportError with no traceback.
    start = "import sys; sys.tracebacklimit = 0; from PySide6.QtWidgets import QApplication"
    if has_display():
        start += "; QApplication()"
    trial = subprocess.run(
        [sys.executable, "-c", start], capture_output=True, text=True, check=False
    )
    if trial.returncode:
        cause = trial.stderr.partition("\n")[0]
        mend = "Check the display, and see 'System libraries on Linux' in the manual's install.md."
        return Finding("window", f"Qt does not start. {cause}", mend)
    return Finding("window", "Qt starts" if has_display() else "Qt loads; there is no display")
