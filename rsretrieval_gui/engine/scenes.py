"""Keeping a project's list of scenes true to what is on disk."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery import Kind, Scene, check_source, describe
from rsretrieval_gui.imagery.describing import describe_sheet
from rsretrieval_gui.imagery.paths import is_url
from rsretrieval_gui.imagery.scene import Bands
from rsretrieval_gui.imagery.stamps import restamped, succeeding
from rsretrieval_gui.imagery.urls import keep_access

Status = Literal["ok", "missing", "changed"]


def free_name(name: str, taken: Collection[str]) -> str:
    names = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)


def merged(known: Iterable[Scene], found: Iterable[Scene]) -> tuple[list[Scene], list[Scene]]:
    """All the scenes once `found` are added, and `found` as they stand among them.

    A file that is there already stays as it is, and one that has only moved is followed. The
    secrets of a URL are stored for the user, in place of those that it had.
    """
    scenes = {scene.name: scene for scene in known}
    by_source = {(scene.path, scene.layers, scene.part): scene for scene in scenes.values()}
    remote = {scene.stamp.content: scene for scene in scenes.values() if is_url(scene.path)}
    added = []
    for scene in found:
        keep_access(scene.path)
        if not (same := by_source.get(source := (scene.path, scene.layers, scene.part))):
            old = remote.get(scene.stamp.content) or scenes.get(scene.name)
            if old and old.stamp.content == scene.stamp.content and _is_superseded(old):
                same = replace(old, path=scene.path)
            else:
                same = replace(scene, name=free_name(scene.name, scenes))
            scenes[same.name] = by_source[source] = same
        added.append(same)
    return list(scenes.values()), added


def _is_superseded(scene: Scene) -> bool:
    """Whether the same content at another path is this scene, and not a copy of it."""
    return is_url(scene.path) or check_source(scene) == "missing"


def described_again(scene: Scene, kind: Kind | None = None, bands: Bands | None = None) -> Scene:
    """The scene as its file is now, under its old name and the analyst's choices."""
    if bands is None and kind in (None, scene.kind):
        with suppress(RetrievalError):  # The file may have fewer bands than it had.
            return described_again(scene, scene.kind, scene.rgb_bands)
    if scene.chips:
        fresh = describe_sheet(scene.path, scene.chips, kind=kind or scene.kind, rgb_bands=bands)
    else:
        fresh = describe(scene.path, kind=kind or scene.kind, rgb_bands=bands)
    return replace(fresh, name=scene.name, modality=scene.modality, stamp=succeeding(scene, fresh))


def refreshed(scene: Scene, status: Status) -> tuple[Scene, list[str]]:
    """The scene as its file is now, and what the analyst should know of the change."""
    if status == "missing":
        raise RetrievalError(f"{scene.path} is no longer there. Locate it, or remove it.")
    if status == "ok":  # An unchanged scene stays the same object, and so keeps its open index.
        return (fresh if (fresh := restamped(scene)) != scene else scene), []
    fresh = described_again(scene)
    if fresh.fingerprint == scene.fingerprint:
        return fresh, [f"The georeferencing of {scene.path} has changed. Its index is kept."]
    return fresh, [f"{scene.path} has changed, so it was indexed again."]


def followed(scene: Scene, old_folder: Path, new_folder: Path) -> Scene:
    """Where the project has moved, the scene at the same place beside it, if it is there."""
    with suppress(ValueError):  # There is no relative path between two drives.
        path = os.path.normpath(new_folder / os.path.relpath(scene.path, old_folder))
        if "://" not in scene.path and check_source(moved := replace(scene, path=path)) == "ok":
            return moved
    return scene


def relocated(scene: Scene, path: str | Path) -> Scene:
    """The scene at the place that the analyst points to, which must hold the same imagery."""
    if is_url(scene.path) or is_url(str(path)):
        return _relocated_url(scene, describe(path))
    moved = replace(scene, path=str(Path(path).absolute()))
    if check_source(moved) == "ok":
        return moved
    fresh = described_again(moved)  # The file may have been renamed.
    if fresh.stamp.content != scene.stamp.content:
        raise _other_imagery(scene, fresh)
    return fresh


def _relocated_url(scene: Scene, fresh: Scene) -> Scene:
    if fresh.path != scene.path and fresh.stamp.content != scene.stamp.content:
        raise _other_imagery(scene, fresh)
    keep_access(fresh.path)
    return replace(scene, path=fresh.path)


def _other_imagery(scene: Scene, fresh: Scene) -> RetrievalError:
    return RetrievalError(f"{fresh.path} is not the imagery that {scene.name} was indexed from.")
