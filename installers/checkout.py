"""What every install route knows about the source tree, and how it runs its tools."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS = ROOT / "constraints.txt"
RESOURCES = ROOT / "rsretrieval_gui" / "resources"
# An offline bundle is a tree with these two in place of the source.
WHEELS = ROOT / "wheels"
WEIGHTS = ROOT / "weights"


def plugins() -> list[Path]:
    return sorted(file.parent for file in ROOT.glob("plugins/*/pyproject.toml"))


def packages() -> list[str | Path]:
    """What an analyst gets, named from the root. It is complete, since that install has no pip."""
    return [".[cluster]", *plugins()]


def program(environment: Path, name: str) -> Path:
    """Where a virtual environment keeps the command `name`."""
    return environment / (f"Scripts/{name}.exe" if sys.platform == "win32" else f"bin/{name}")


def run(*command: str | Path) -> None:
    """Run a tool in the tree's root, with its output on standard error. Raises if it fails."""
    subprocess.run(command, check=True, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
