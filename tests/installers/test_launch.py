"""The launcher, in real virtual environments, with a stand-in for pip."""

import sys
import venv

import pytest

PIP = """
import os, pathlib, sys
print("installing", *sys.argv[1:])
if "PIP_FAILS" in os.environ:
    sys.exit(1)
command = pathlib.Path(sys.prefix, "bin", "rsretrieval")
command.write_text('#!/bin/sh\\npwd\\nprintf "%s\\\\n" "$@"\\nexit 3')
command.chmod(0o755)
"""


@pytest.fixture
def launch(checkout, call, tmp_path):
    modules = tmp_path / "modules"
    modules.mkdir()
    (modules / "pip.py").write_text(PIP)
    (modules / "ensurepip.py").touch()
    (modules / "pytest.py").write_text("import os, sys; print(os.getcwd(), sys.argv[-1])")

    def run(*arguments, tree=checkout, **variables):
        script = tree / "installers/launch.py"
        return call(sys.executable, script, *arguments, PYTHONPATH=str(modules), **variables)

    return run


def test_the_command_keeps_its_folder_output_and_status(launch, tmp_path):
    first = launch("info", "a scene.tif")
    assert first.stdout.splitlines() == [str(tmp_path), "info", "a scene.tif"]
    assert first.returncode == 3
    assert "installing" in first.stderr
    assert launch().stderr == ""


def test_tests_run_in_the_checkout(launch, checkout):
    assert launch("test", "-x").stdout == f"{checkout} -x\n"


@pytest.mark.parametrize("name", ["constraints.txt", "pyproject.toml", "plugins/a/pyproject.toml"])
def test_a_changed_recipe_is_installed_in_place(launch, checkout, name):
    launch()
    (checkout / ".venv/mine").touch()
    (checkout / name).parent.mkdir(parents=True, exist_ok=True)
    (checkout / name).write_text("# changed")
    said = launch().stderr
    assert "installing" in said
    assert (f"--editable={checkout}/plugins/a" in said) == name.startswith("plugins")
    assert (checkout / ".venv/mine").exists()


def test_a_failed_set_up_starts_again(launch, checkout):
    failed = launch(PIP_FAILS="1")
    assert failed.returncode == 1
    assert "set-up failed" in failed.stderr
    assert "Traceback" not in failed.stderr
    (checkout / ".venv/half a package").touch()
    assert launch().returncode == 3
    assert not (checkout / ".venv/half a package").exists()


def test_a_moved_checkout_gets_a_new_environment(launch, checkout):
    launch()
    moved = checkout.rename(checkout.with_name("elsewhere"))
    assert launch(tree=moved).returncode == 3
    assert str(moved) in (moved / ".venv/bin/activate").read_text()


def test_a_developers_own_environment_is_kept(launch, checkout):
    venv.create(checkout / ".venv", symlinks=True)
    (checkout / ".venv/mine").touch()
    assert launch().returncode == 3
    assert (checkout / ".venv/mine").exists()


@pytest.mark.parametrize(
    ("flaw", "advice"),
    [
        ("sys.version_info = (3, 10)", "needs Python 3.11"),
        ("sys.modules['ensurepip'] = None", "-venv"),
    ],
)
def test_an_unfit_python_is_named(launch, tmp_path, flaw, advice):
    (tmp_path / "modules/sitecustomize.py").write_text(f"import sys; {flaw}")
    result = launch()
    assert result.returncode == 1
    assert advice in result.stderr


@pytest.mark.parametrize("allowed", [True, False])
def test_a_missing_font_is_installed_or_its_command_printed(launch, tools, allowed):
    tools("fc-list", "")
    tools("sudo", 'shift; "$@"')
    tools("apt-get", 'echo "ran $*"' if allowed else "exit 100")
    result = launch()
    assert result.returncode == 3
    line = result.stderr.splitlines()[-1].strip()
    assert line.startswith("ran install" if allowed else "sudo apt-get install")
    assert "fonts-dejavu-core" in line
