"""Each system's menu entry for an installed environment, and the script that removes both.

The uninstaller is a plain script, so that it works when the environment no longer does.
"""

import os
import plistlib
import re
import shlex
import sys
from pathlib import Path

from checkout import RESOURCES, program, run, say


def data_home() -> Path:
    """The folder where this user's applications keep their files."""
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"])
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")


def register(app: Path) -> Path:
    """Put the environment `app` in the menu. Returns the uninstaller."""
    return {"win32": on_windows, "darwin": on_macos}.get(sys.platform, on_linux)(app)


def on_linux(app: Path) -> Path:
    icon = _write(app / "rsretrieval.svg", (RESOURCES / "rsretrieval.svg").read_text("utf-8"))
    text = (
        (RESOURCES / "rsretrieval.desktop")
        .read_text("utf-8")
        .replace("Exec=rsretrieval", f"Exec={_desktop_quoted(program(app, 'rsretrieval'))}")
        .replace("Icon=rsretrieval", f"Icon={icon}")
    )
    entry = _write(data_home() / "applications" / "rsretrieval.desktop", text)
    return _shell_uninstaller(app / "uninstall.sh", entry, *_link_command(app), app)


def on_macos(app: Path) -> Path:
    bundle = Path.home() / "Applications" / "rsretrieval.app"
    description = {
        "CFBundleExecutable": "rsretrieval",
        "CFBundleIconFile": "rsretrieval.icns",
        "CFBundleIdentifier": "org.rsretrieval.app",
        "CFBundleName": "rsretrieval",
        "CFBundlePackageType": "APPL",
        "NSHighResolutionCapable": True,
    }
    _write(bundle / "Contents/Info.plist", plistlib.dumps(description).decode())
    _script(bundle / "Contents/MacOS/rsretrieval", ["exec", program(app, "rsretrieval")])
    _draw_icon(app, bundle / "Contents/Resources/rsretrieval.icns")
    return _shell_uninstaller(app / "uninstall.command", bundle, *_link_command(app), app)


def on_windows(app: Path) -> Path:
    start_menu = r"Microsoft\Windows\Start Menu\Programs\rsretrieval"
    folder = Path(os.environ["APPDATA"], start_menu)
    folder.mkdir(parents=True, exist_ok=True)
    icon = _draw_icon(app, app / "rsretrieval.ico")
    # Variables, because cmd does not read UTF-8. One last line, because the script deletes itself.
    uninstaller = _write(
        app / "uninstall.cmd",
        f'@echo off\ncd /d "%TEMP%"\nrmdir /s /q "%APPDATA%\\{start_menu}"\n'
        '(goto) 2>nul & rmdir /s /q "%~dp0"\n',
    )
    _shortcut(folder / "rsretrieval.lnk", program(app, "pythonw"), "-m rsretrieval_gui", icon)
    _shortcut(folder / "Uninstall rsretrieval.lnk", uninstaller, "", icon)
    return uninstaller


def _link_command(app: Path) -> list[Path]:
    """Put the command on the usual per-user path, unless another one is there. Returns our link."""
    link, command = Path.home() / ".local" / "bin" / "rsretrieval", program(app, "rsretrieval")
    if link.resolve() != command.resolve():
        if os.path.lexists(link):
            say(f"{link} is another install's, and stays. This one's command is {command}")
            return []
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(command)
    return [link]


def _desktop_quoted(path: Path) -> str:
    """An Exec argument: the Desktop Entry Specification escapes for quotes, then for strings."""
    escaped = re.sub(r'["`$\\]', r"\\\g<0>", str(path))
    return f'"{escaped}"'.replace("\\", "\\\\").replace("%", "%%")


def _draw_icon(app: Path, icon: Path) -> Path:
    """Have the installed Qt render the SVG in the format that `icon`'s extension names."""
    icon.parent.mkdir(parents=True, exist_ok=True)
    code = "import sys; from PySide6.QtGui import QImage; QImage(sys.argv[1]).save(sys.argv[2])"
    run(program(app, "python"), "-c", code, RESOURCES / "rsretrieval.svg", icon)
    return icon


def _shortcut(link: Path, target: Path, arguments: str, icon: Path) -> None:
    def quoted(text: str | Path) -> str:
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", str(text)) + "'"

    script = (
        f"$link = (New-Object -ComObject WScript.Shell).CreateShortcut({quoted(link)});"
        f"$link.TargetPath = {quoted(target)}; $link.Arguments = {quoted(arguments)};"
        f"$link.IconLocation = {quoted(icon)}; $link.WorkingDirectory = $HOME; $link.Save()"
    )
    run("powershell", "-NoProfile", "-Command", script)


def _shell_uninstaller(path: Path, *installed: Path) -> Path:
    done = "Removed rsretrieval. Your projects and settings are kept."
    return _script(path, ["rm", "-rf", "--", *installed], ["echo", done])


def _script(path: Path, *commands: list[str | Path]) -> Path:
    line = " && ".join(shlex.join(map(str, command)) for command in commands)
    _write(path, f"#!/bin/sh\n{line}\n").chmod(0o755)
    return path


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path
