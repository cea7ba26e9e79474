"""The Linux system libraries that Qt's wheels link to and do not carry."""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

from checkout import run, say

MANAGERS = {
    "apt-get": ["apt-get", "install", "-y", "--no-install-recommends"],
    "dnf": ["dnf", "install", "-y"],
    "pacman": ["pacman", "-S", "--needed", "--noconfirm"],
}
FONT = "a font"
# Each need's package, under each of the managers above in turn.
PACKAGES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libwayland-cursor.so.0": ("libwayland-cursor0", "libwayland-cursor", "wayland"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    FONT: ("fontconfig fonts-dejavu-core", "dejavu-sans-fonts", "ttf-dejavu"),
}


def install() -> None:
    """Install what is missing if no password is needed, or else print the command that does.

    Never fails, since the command line works without Qt.
    """
    if sys.platform != "linux":
        return
    missing = [need for need in PACKAGES if not _present(need)]
    if not missing:
        return
    manager = next(filter(shutil.which, MANAGERS), None)
    if manager is None:
        say(f"The window needs these from your system's packages: {', '.join(missing)}")
        return
    column = list(MANAGERS).index(manager)
    packages = {name for need in missing for name in PACKAGES[need][column].split()}
    command = [*MANAGERS[manager], *sorted(packages)]
    as_root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    try:
        if manager == "apt-get":
            # One dead repository fails the update, yet the lists that we need may have arrived.
            with suppress(subprocess.CalledProcessError):
                run(*as_root, "apt-get", "update")
        run(*as_root, *command)
    except (OSError, subprocess.CalledProcessError):
        say(f"The window needs some system libraries. Run:\n    sudo {shlex.join(command)}")


def _present(need: str) -> bool:
    try:
        if need == FONT:
            return bool(subprocess.run(["fc-list"], capture_output=True).stdout)
        ctypes.CDLL(need)
    except OSError:
        return False
    return True
