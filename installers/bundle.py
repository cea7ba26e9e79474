"""Make a folder that installs rsretrieval, with its weights, on a machine with no network.

It fits machines with this one's operating system, processor type and Python version.
"""

import argparse
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from checkout import CONSTRAINTS, RESOURCES, ROOT, WEIGHTS, WHEELS, packages, run, say
from launch import PYTHON, set_up

COPY_WEIGHTS = """
import pathlib, sys
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.weight_set import WeightSet
wanted = WeightSet()
run(wanted.fetch())
wanted.copy_to(pathlib.Path(sys.argv[1]))
for lack in wanted.missing():
    print("The bundle is incomplete.", lack, file=sys.stderr)
"""


def bundle(folder: Path, torch: str) -> None:
    set_up()
    wheels, weights = folder / WHEELS.name, folder / WEIGHTS.name
    weights.mkdir(parents=True)
    run(PYTHON, "-c", COPY_WEIGHTS, weights)

    index = (
        [] if torch == "pypi" else [f"--extra-index-url=https://download.pytorch.org/whl/{torch}"]
    )
    run(PYTHON, "-m", "pip", "wheel", "-w", wheels, "-c", CONSTRAINTS, *index, *packages(), "uv")
    _unpack_uv(next(wheels.glob("uv-*.whl")), folder)

    for part in (ROOT / "installers", RESOURCES):
        shutil.copytree(
            part, folder / part.relative_to(ROOT), ignore=shutil.ignore_patterns("__pycache__")
        )
    shutil.copy(ROOT / "LICENSE", folder)
    shutil.copy(ROOT / "docs" / "install.md", folder)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    (folder / "installers" / "python-version").write_text(python)
    say(f"Copy {folder} to a machine with Python {python}, and run the installer in installers/.")


def _unpack_uv(wheel: Path, folder: Path) -> None:
    """Swap uv's wheel for the program in it, since there will be nothing to install it with."""
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if name.endswith(("/uv", "/uv.exe")))
        uv = folder / Path(member).name
        uv.write_bytes(archive.read(member))
    uv.chmod(0o755)
    wheel.unlink()


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument(
        "--torch",
        default="pypi",
        metavar="BUILD",
        help="pypi, cpu, or a CUDA version such as cu130",
    )
    options = parser.parse_args(arguments)
    if options.folder.exists():
        parser.error(f"{options.folder} exists. Name a new folder.")
    try:
        bundle(options.folder.resolve(), options.torch)
    except (OSError, subprocess.CalledProcessError) as error:
        shutil.rmtree(options.folder, ignore_errors=True)
        sys.exit(f"The bundle could not be made: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
