"""The command that mends a damaged project."""

import os
import shlex
import subprocess
from pathlib import Path

from rsretrieval_gui.cli.console import Json, ProjectPath, show


def restore(project_path: ProjectPath, as_json: Json = False) -> None:
    """Bring back the last good version of a damaged or lost project.json or work.json."""
    from rsretrieval_gui.engine.project import Project

    with Project(project_path, restore=True) as project:
        restored = project.folder.restored
    show(as_json, {"restored": restored}, "\n".join(restored) or "Nothing is damaged.")


def command_for(project: Path) -> str:
    """The command that restores `project`, quoted for this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["rsretrieval", "restore", str(project)])
