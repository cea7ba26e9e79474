"""Taking the networks' weights from a folder that the analyst chooses."""

from PySide6.QtWidgets import QWidget

from rsretrieval_gui.engine.weight_set import WeightSet
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR
from rsretrieval_gui.ui.dialogs import pick_folder
from rsretrieval_gui.ui.session import Session


def choose_weights(session: Session, parent: QWidget, features: str = DEFAULT_EXTRACTOR) -> bool:
    """Returns whether a folder was chosen. Indexing and the search then start again."""
    if folder := pick_folder(parent, "The folder that holds the weights"):
        session.change(
            lambda _: WeightSet(features).take_from(folder),
            lambda missing: session.tell(*missing, topic="change"),
        )
    return bool(folder)
