"""Keeping a project's list of scenes true to what is on disk."""

import os
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal, cast, get_args

from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery import Kind, Scene, check_source, describe
from rsretrieval_gui.imagery.dates import checked_date
from rsretrieval_gui.imagery.paths import is_url
from rsretrieval_gui.imagery.revisions import choices_of, described_again
from rsretrieval_gui.imagery.scene import READING, Bands
from rsretrieval_gui.imagery.stamps import restamped
from rsretrieval_gui.imagery.urls import keep_access

Status = Literal["ok", "missing", "changed"]


def free_name(name: str, taken: Collection[str]) -> str:
    names = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(candidate for candidate in names if candidate not in taken)


def corrected(scene: Scene, modality: str | None, bands: Bands | None, date: str | None) -> Scene:
    """The scene with what the analyst has set. An empty `date` asks the files for it."""
    if modality is not None and not (modality := modality.strip()):
        raise RetrievalError("A modality needs a name.")
    kind = None
    if modality and modality.lower() in get_args(Kind):
        kind = cast(Kind, modality := modality.lower())
    day = scene.chosen.date if date is None else checked_date(date) if date.strip() else None
    new_kind = kind not in (None, scene.kind)
    reread = new_kind or bands not in (None, scene.rgb_bands) or bool(scene.chosen.date and not day)
    old = choices_of(scene) if reread else scene.chosen
    bands = bands or (None if new_kind else old.rgb_bands)
    chosen = replace(old, kind=kind or old.kind, rgb_bands=bands, date=day)
    fresh = described_again(scene, chosen) if reread else scene
    return replace(
        fresh, modality=modality or fresh.modality, date=day or fresh.date, chosen=chosen
    )


def refreshed(scene: Scene, status: Status) -> tuple[Scene, list[str]]:
    """The scene as its file is now, and what the analyst should know of the change."""
    if status == "missing":
        raise RetrievalError(f"{scene.path} is no longer there. Locate it, or remove it.")
    if status == "ok" and scene.reading < READING:
        return _read_by_current_rules(scene)
    if status == "ok":  # An unchanged scene stays the same object, and so keeps its open index.
        return (fresh if (fresh := restamped(scene)) != scene else scene), []
    fresh = described_again(scene)
    if fresh.fingerprint == scene.fingerprint:
        return fresh, [f"The georeferencing of {scene.path} has changed. Its index is kept."]
    return fresh, [f"{scene.path} has changed, so it was indexed again."]


def _read_by_current_rules(scene: Scene) -> tuple[Scene, list[str]]:
    """A scene that an earlier release described. It keeps its size, and so its marks."""
    try:
        fresh = described_again(scene)
    except RetrievalError:  # Its server may be out of reach. The old reading serves until then.
        return scene, []
    if fresh.box != scene.box:
        return replace(scene, reading=READING), []
    bands = ", ".join(map(str, fresh.rgb_bands))
    differences = {
        f"its kind is {fresh.kind}": fresh.kind != scene.kind,
        f"it has {fresh.bands} bands": fresh.bands != scene.bands,
        f"red, green and blue are bands {bands}": fresh.rgb_bands != scene.rgb_bands,
        "its scaling is new": fresh.scaling != scene.scaling,
        "other pixels count as missing": fresh.missing != scene.missing,
        "its position is corrected": fresh.georef != scene.georef,
        f"its date is {fresh.date or 'unknown'}": fresh.date != scene.date,
    }
    if not (changes := "; ".join(text for text, differs in differences.items() if differs)):
        return fresh, []
    index = (
        "Its index is kept" if fresh.fingerprint == scene.fingerprint else "It was indexed again"
    )
    return fresh, [f"This release reads {scene.name} differently: {changes}. {index}."]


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
