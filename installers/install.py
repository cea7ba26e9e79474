"""Install rsretrieval for this user, with a menu entry and an uninstaller.

Started through uv by install.sh or install.ps1, from a checkout or from an offline bundle.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import menu
import qt_libraries
from checkout import CONSTRAINTS, WEIGHTS, WHEELS, packages, program, run, say


def install(uv: str, torch: str) -> None:
    app = menu.data_home() / "rsretrieval" / "app"
    say(f"Installing rsretrieval in {app}.")
    # A cache of our own lets a broken download resume, and leaves no gigabytes behind.
    cache = app / "downloads"
    run(uv, "venv", "--no-cache", "--allow-existing", "--python", sys.executable, app)
    _install_packages([uv, "pip", "install", "--cache-dir", cache, "--python", app], torch)
    shutil.rmtree(cache)
    qt_libraries.install()
    uninstaller = menu.register(app)
    command = program(app, "rsretrieval")
    try:
        run(command, "weights", *([WEIGHTS] if WEIGHTS.is_dir() else []))
    except subprocess.CalledProcessError:
        say("The networks' weights are not here yet. They will be fetched when first needed.")
    say(f"Done. Start rsretrieval from the menu, or as {command}")
    say(f"To remove it, run {uninstaller}")


def _install_packages(uv_install: list[str | Path], torch: str) -> None:
    command = [*uv_install, "--reinstall", "--compile-bytecode"]
    if WHEELS.is_dir():
        run(*command, "--no-index", *sorted(WHEELS.glob("*.whl")))
        return
    # By name, from the root: uv splits this option's value at spaces.
    command += ["--constraints", CONSTRAINTS.name, *packages()]
    if torch != "pypi":
        try:
            run(*command, "--torch-backend", torch)
            return
        except subprocess.CalledProcessError:
            if torch != "auto":
                raise
            say("That did not work. Trying again with the build of torch on PyPI.")
    run(*command)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="install", description=__doc__)
    parser.add_argument(
        "--torch",
        default="auto",
        metavar="BUILD",
        help="auto (by the graphics driver), cpu, a CUDA version such as cu130, or pypi",
    )
    torch = parser.parse_args(arguments).torch
    if WHEELS.is_dir() and torch != "auto":
        parser.error("a bundle holds one build of torch, which is chosen when the bundle is made")
    uv = os.environ.get("UV")  # uv names itself to what it runs.
    if uv is None:
        parser.error("start the installer with install.sh, or on Windows with install.cmd")
    try:
        install(uv, torch)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"The install failed: {error}\nMend the cause and run the installer again.")
    except KeyboardInterrupt:
        sys.exit("The install was interrupted. Run the installer again to finish it.")


if __name__ == "__main__":
    main(sys.argv[1:])
