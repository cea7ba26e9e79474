"""The dialog in which the analyst judges a random sample of tiles."""

from collections.abc import Sequence

from PySide6.QtWidgets import QDialog, QWidget

from rsretrieval_gui.core.shapes import Tile
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.ui.dialogs import accepted
from rsretrieval_gui.ui.hits.preview import Preview
from rsretrieval_gui.ui.images import ImageCache
from rsretrieval_gui.ui.parts import Action, button, column, dressed, label, row


def ask_about(
    parent: QWidget, tiles: Sequence[Tile], results: Results, pictures: ImageCache
) -> dict[Tile, bool]:
    """Whether each tile shows what is sought. The analyst may stop early, or cancel."""
    dialog = dressed(QDialog(parent), windowTitle="Check a sample")
    preview, question = Preview(pictures, 480), label(style="strong")
    example = Preview(pictures, 200, in_context=False)
    example.setFixedSize(example.sizeHint())
    example.display(results.examples[0].scene, results.examples[0].box)
    answers: list[bool] = []

    def show(*given: bool, back: bool = False) -> None:
        answers[:] = answers[:-1] if back else [*answers, *given]
        if len(answers) >= len(tiles):
            dialog.accept()
            return
        tile = tiles[len(answers)]
        preview.display(results.scene(tile.scene), tile.box)
        question.setText(f"{len(answers) + 1} of {len(tiles)}: is the outlined tile what you seek?")

    actions = (
        Action(dialog, "Relevant", "check", "R", "It is", lambda: show(True)),
        Action(dialog, "Wrong", "close", "W", "It is not", lambda: show(False)),
        Action(
            dialog, "Back", "undo", "Backspace", "Judge the last again", lambda: show(back=True)
        ),
    )
    stop = Action(dialog, "Stop here", "stop", "", "Estimate from those judged", dialog.accept)
    cancel = Action(dialog, "Cancel", "cancel", "Esc", "Keep nothing of this check", dialog.reject)
    pair = row(column(example, label("Your example", "hint"), None), preview)
    pair.setStretch(1, 1)
    buttons = row(*map(button, actions), None, button(stop), button(cancel))
    dialog.setLayout(column(question, pair, buttons, margin=8))
    show()
    return dict(zip(tiles, answers, strict=False)) if accepted(dialog) else {}
