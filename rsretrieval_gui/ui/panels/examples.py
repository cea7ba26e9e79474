"""Choosing what to learn from: the training patches, or a labelled folder."""

from pathlib import Path

from rsretrieval_gui.ui.dialogs import pick_folder
from rsretrieval_gui.ui.parts import Choice


class ExamplesChoice(Choice):
    """Its value is a folder, or None for the patches."""

    def __init__(self) -> None:
        super().__init__("The labelled examples. A folder has a subfolder of images for each class")
        self._list(None)
        self.activated.connect(self._pick)

    def _pick(self) -> None:
        if self.value is ...:
            self._list(pick_folder(self, "A folder with a subfolder for each class"))

    def _list(self, folder: Path | None) -> None:
        chosen = [(folder.name, folder)] if folder else []
        self.offer([("Training patches", None), *chosen, ("A labelled folder…", ...)])
        self.choose(folder)
