"""Run rsretrieval from this checkout, setting up `.venv` first when needed.

    python installers/launch.py ARGS         runs `rsretrieval ARGS`
    python installers/launch.py test [ARGS]  runs pytest

Standard output belongs to the command, so the set-up speaks on standard error only.
"""

import sys

# This comes before the other imports, which an old Python may not survive.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"rsretrieval needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")

import hashlib
import os
import subprocess
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

import qt_libraries
from checkout import CONSTRAINTS, ROOT, plugins, program, run, say

VENV = ROOT / ".venv"
PYTHON = program(VENV, "python")
STAMP = VENV / "launch.stamp"


def set_up() -> None:
    """Bring `.venv` up to date with the checkout."""
    with _one_at_a_time():
        place = f"{VENV}\n".encode()
        recipe = [CONSTRAINTS, *(folder / "pyproject.toml" for folder in [ROOT, *plugins()])]
        digest = hashlib.sha256(repr([(file, file.read_bytes()) for file in recipe]).encode())
        wanted = place + digest.hexdigest().encode()
        # An environment with no stamp is the developer's own, so add to it.
        found = STAMP.read_bytes() if STAMP.exists() else place
        if found == wanted and PYTHON.exists():
            return

        say(f"Setting up {VENV}. This takes a few minutes, once.")
        if not (PYTHON.exists() and found.startswith(place)):
            _create_environment()
        # pip may leave half a package that it takes for a whole one, so this means "start again".
        STAMP.write_bytes(b"unfinished")
        _install_packages()
        qt_libraries.install()
        STAMP.write_bytes(wanted)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Make a second launcher wait, or it would take a running set-up for an interrupted one."""
    with CONSTRAINTS.open("rb") as file:
        if sys.platform != "win32":  # There, a running Python cannot be deleted.
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _create_environment() -> None:
    if find_spec("ensurepip") is None:
        sys.exit(
            "This Python cannot make virtual environments. On Debian or Ubuntu, run:\n"
            f"    sudo apt-get install python3.{sys.version_info.minor}-venv"
        )
    PYTHON.unlink(missing_ok=True)  # First, so that a half-deleted environment never looks whole.
    venv.create(VENV, clear=True, symlinks=sys.platform != "win32")


def _install_packages() -> None:
    run(PYTHON, "-m", "ensurepip", "--default-pip")
    editable = [f"--editable={package}" for package in [".[dev]", *plugins()]]
    run(PYTHON, "-m", "pip", "install", "--constraint", CONSTRAINTS, *editable)


def _become(*command: str | Path) -> NoReturn:
    """Hand this process to the command, so that signals and the exit status are its own."""
    if sys.platform == "win32":  # Its exec returns to the shell at once.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def main(arguments: list[str]) -> NoReturn:
    try:
        set_up()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"The set-up failed: {error}\nMend the cause and run this command again.")
    except KeyboardInterrupt:
        sys.exit("The set-up was interrupted. It starts again next time.")
    if arguments[:1] == ["test"]:
        os.chdir(ROOT)
        _become(PYTHON, "-m", "pytest", "-o", "testpaths=tests plugins/*/tests", *arguments[1:])
    _become(program(VENV, "rsretrieval"), *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
