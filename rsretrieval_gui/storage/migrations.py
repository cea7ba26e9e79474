"""Bringing the documents of an earlier format up to date.

A field with a default needs no migration. Any other change raises `FORMAT` by adding a step to
`STEPS`. A step must be harmless to repeat, since a process can be killed between two documents.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from rsretrieval_gui.imagery.urls import full_url, hold_access, public_url, without_secrets

Json = dict[str, Any]


def _public(path: str) -> str:
    """A secret that the user has given since is newer than the project's, and stays in use."""
    public = public_url(path)
    return hold_access(path) if full_url(public) == public else public


def _without_secrets(document: Json) -> None:
    """Format 1 saved the URLs of scenes and of example images whole."""
    for scene in document.get("scenes", ()):
        scene["path"] = _public(scene["path"])
        scene["notes"] = [without_secrets(note) for note in scene.get("notes", ())]
    check = document.get("check") or {}
    for query in (
        document.get("query"),
        check.get("query"),
        *document.get("searches", {}).values(),
    ):
        if query and query.get("image"):
            query["image"] = _public(query["image"])


STEPS: tuple[Callable[[Json], None], ...] = (_without_secrets,)
"""The first leads from format 1 to format 2. Each is given every document, and edits it."""
FORMAT = len(STEPS) + 1


def upgrade(text: bytes, version: int) -> bytes:
    """A document that was saved in the format `version`, as it would be saved now."""
    document = msgspec.json.decode(text, type=Json)
    try:
        for step in STEPS[version - 1 :]:
            step(document)
    except (AttributeError, KeyError, TypeError):
        return text  # It is malformed, and decoding it will say where.
    if "format" in document:
        document["format"] = FORMAT
    return msgspec.json.encode(document)
