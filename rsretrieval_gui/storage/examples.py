"""The example images of saved searches, kept inside the project so that they travel with it."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from rsretrieval_gui.core.files import writing
from rsretrieval_gui.imagery.urls import keep_access

EXAMPLES = "examples"


class ExampleStore:
    """Each example has a folder that is named after its content, so it is kept only once."""

    def __init__(self, project: Path) -> None:
        self.path = project / EXAMPLES

    def add(self, files: Sequence[Path]) -> Path:
        """Copy an image and its sidecars under their own names, and return their new folder."""
        digest = hashlib.sha256()
        for file in files:
            digest.update(hashlib.sha256(file.read_bytes()).digest())
        folder = self.path / digest.hexdigest()[:16]
        for file in files:
            with writing(folder / file.name, parents=True) as draft:
                shutil.copyfile(file, draft)
        return folder

    def holds(self, image: str) -> bool:
        return Path(image).parent.parent == self.path

    def to_saved(self, image: str) -> str:
        """`Query.image` as it is written: relative to the project, if it is kept here."""
        keep_access(image)
        return Path(image).relative_to(self.path.parent).as_posix() if self.holds(image) else image

    def from_saved(self, image: str) -> str:
        inside = str(self.path.parent / image)
        return inside if self.holds(inside) else image

    def prune(self, documents: Iterable[Path]) -> None:
        """Remove the examples that none of these files, even a damaged one, names."""
        if folders := list(self.path.glob("[0-9a-f]" * 16)):
            text = b"".join(document.read_bytes() for document in documents)
            for folder in folders:
                if folder.name.encode() not in text:
                    shutil.rmtree(folder, ignore_errors=True)
