"""The dialog in which the analyst judges a random sample of tiles."""

from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QDialog, QWidget

from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.ui.hits.preview import Preview
from rsretrieval_gui.ui.parts import Action, button, column, dressed, label, row
from rsretrieval_gui.ui.pictures import Pictures


def ask_about(
    parent: QWidget, tiles: Sequence[Tile], scenes: Mapping[str, Scene], pictures: Pictures
) -> dict[Tile, bool]:
    """Whether each tile shows what is sought. The analyst may stop early."""
    dialog = dressed(QDialog(parent), windowTitle="Check a sample")
    preview, question = Preview(pictures, 480), label(style="strong")
    answers: list[bool] = []

    def show(*given: bool, back: bool = False) -> None:
        answers[:] = answers[:-1] if back else [*answers, *given]
        if len(answers) >= len(tiles):
            dialog.accept()
            return
        tile = tiles[len(answers)]
        preview.display(scenes[tile.scene], tile.box)
        question.setText(f"{len(answers) + 1} of {len(tiles)}: is the outlined tile what you seek?")

    actions = (
        Action(dialog, "Relevant", "check", "R", "It is", lambda: show(True)),
        Action(dialog, "Wrong", "close", "W", "It is not", lambda: show(False)),
        Action(
            dialog, "Back", "undo", "Backspace", "Judge the last again", lambda: show(back=True)
        ),
    )
    stop = Action(dialog, "Stop here", "stop", "", "Estimate from those judged", dialog.accept)
    dialog.setLayout(
        column(question, preview, row(*map(button, actions), None, button(stop)), margin=8)
    )
    show()
    dialog.exec()
    dialog.deleteLater()
    return dict(zip(tiles, answers, strict=False))
