"""Where a project is kept when the analyst has not said."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from platformdirs import user_cache_path, user_documents_path

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.export.targets import safe_names
from rsretrieval_gui.imagery import Scene


def demo_home() -> Path:
    return user_cache_path("rsretrieval", appauthor=False) / "demo"


def home_for(scene: Scene) -> Path:
    """A folder named after the scene: the project that was made for it before, or a new one."""
    name = safe_names([scene.name])[scene.name]
    for number in count(1):
        path = (
            user_documents_path() / "rsretrieval" / (f"{name} ({number})" if number > 1 else name)
        )
        if not path.exists():
            break
        with suppress(RetrievalError), Project(path, read_only=True) as project:
            if any(known.path == scene.path for known in project.scenes.values()):
                break
    return path
