"""The per-user installer, from its shell wrapper on, with a stand-in for uv."""

import configparser
import plistlib
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

UV = f"""
export UV="$0"
echo "uv $*" >&2
case "$*" in
run*) shift 4; exec "{sys.executable}" "$@" ;;
venv*)
    for app; do :; done
    mkdir -p "$app/bin" "$app/downloads"
    printf '#!/bin/sh\\necho "rsretrieval $*"' > "$app/bin/rsretrieval"
    chmod +x "$app/bin/rsretrieval" ;;
*--torch-backend*) test -z "$NO_TORCH_INDEX" ;;
esac
"""


@pytest.fixture
def install(checkout, call, tools):
    tools("uv", UV)
    return lambda *arguments, **variables: call(
        checkout / "installers/install.sh", *arguments, **variables
    )


@pytest.fixture
def app(home):
    return home / ".local/share/rsretrieval/app"


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]


def test_the_uninstaller_removes_all_but_the_users_files(install, call, home, app):
    assert "--torch-backend auto" in install().stderr
    assert install().returncode == 0
    assert call(home / ".local/bin/rsretrieval", "info").stdout == "rsretrieval info\n"

    entry = configparser.ConfigParser(interpolation=None)
    entry.read(home / ".local/share/applications/rsretrieval.desktop", "utf-8")
    assert Path(entry["Desktop Entry"]["Icon"]).is_file()
    assert entry["Desktop Entry"]["Exec"] == f'"{app}/bin/rsretrieval" %F'.replace("$", r"\\$")

    (app.parent / "mine").touch()
    assert "Removed" in call(app / "uninstall.sh").stdout
    assert files_in(home) == [app.parent / "mine"]


def test_another_installs_command_is_left_alone(install, call, home, app):
    command = home / ".local/bin/rsretrieval"
    command.parent.mkdir(parents=True)
    command.write_text("another")
    assert install().returncode == 0
    call(app / "uninstall.sh")
    assert command.read_text() == "another"


def test_only_an_unchosen_build_of_torch_gives_way_to_pypi(install):
    assert install(NO_TORCH_INDEX="1").returncode == 0
    chosen = install("--torch", "cpu", NO_TORCH_INDEX="1")
    assert chosen.returncode == 1
    assert "install failed" in chosen.stderr


def test_a_bundle_uses_only_what_it_holds(install, checkout, tmp_path):
    for folder in ("wheels", "weights"):
        (checkout / folder).mkdir()
    (checkout / "wheels/a.whl").touch()
    shutil.move(tmp_path / "tools/uv", checkout)
    said = install().stderr
    assert f"--no-index {checkout}/wheels/a.whl\n" in said
    assert f"rsretrieval weights {checkout}/weights\n" in said
    assert "one build of torch" in install("--torch", "cpu").stderr


def test_the_macos_bundle_starts_the_command(install, checkout, call, tools, home, app):
    install()
    shutil.move(tools("python", f'exec "{sys.executable}" "$@"'), app / "bin")
    code = "import menu, pathlib, sys; menu.on_macos(pathlib.Path(sys.argv[1]))"
    call(sys.executable, "-c", code, app, PYTHONPATH=str(checkout / "installers"))

    contents = home / "Applications/rsretrieval.app/Contents"
    description = plistlib.loads((contents / "Info.plist").read_bytes())
    assert call(contents / "MacOS" / description["CFBundleExecutable"]).stdout == "rsretrieval \n"
    with Image.open(contents / "Resources" / description["CFBundleIconFile"]) as icon:
        assert icon.format == "ICNS"
    call(app / "uninstall.command")
    assert not contents.exists()
