"""Questions that the analyst answers before going on: forms, and choices of files."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLayout,
    QLineEdit,
    QMessageBox,
    QToolButton,
    QWidget,
)

from rsretrieval_gui.ui.parts import dressed, label
from rsretrieval_gui.ui.theme import icon

_ICONS = {
    "backButton": "arrow-left",
    "forwardButton": "arrow-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "folder-plus-outline",
    "listModeButton": "view-list-outline",
    "detailModeButton": "table",
}
"""For Qt's file dialog, whose own are black in every theme."""


def fill_in(parent: QWidget, title: str, rows: Iterable[tuple[str, QWidget | QLayout]]) -> bool:
    """Show a form, and return whether it was accepted."""
    dialog = dressed(QDialog(parent), windowTitle=title, minimumWidth=420)
    form = QFormLayout(dialog)
    for name, field in rows:
        form.addRow(name, field) if name else form.addRow(field)
    buttons = QDialogButtonBox(
        QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
    )
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    form.addRow(buttons)
    return accepted(dialog)


def confirm(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Question, "rsretrieval", question, buttons.Yes | buttons.No, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes


def ask_text(parent: QWidget, title: str, prompt: str, old: str = "") -> str | None:
    """None if the analyst cancels."""
    field = QLineEdit(old)
    field.selectAll()
    filled = fill_in(parent, title, [("", label(prompt)), ("", field)])
    return field.text().strip() if filled else None


def pick_files(parent: QWidget, title: str) -> list[Path]:
    return _picked(QFileDialog(parent, title, fileMode=QFileDialog.FileMode.ExistingFiles))


def pick_file(parent: QWidget, title: str, kinds: str = "") -> Path | None:
    dialog = QFileDialog(parent, title, "", kinds, fileMode=QFileDialog.FileMode.ExistingFile)
    return next(iter(_picked(dialog)), None)


def pick_folder(parent: QWidget, title: str) -> Path | None:
    dialog = QFileDialog(parent, title, fileMode=QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    return next(iter(_picked(dialog)), None)


def pick_new_folder(parent: QWidget, title: str) -> Path | None:
    return next(iter(_picked(_new_folder_dialog(parent, title), memory="new_folder")), None)


def pick_target_folder(parent: QWidget, start: Path, title: str, name: str) -> Path | None:
    """Offers a folder that does not exist yet."""
    inside = _last_folder("export_folder", start)
    names = (name if number == 1 else f"{name} ({number})" for number in count(1))
    free = next(name for name in names if not (inside / name).exists())
    dialog = _new_folder_dialog(parent, f"{title}: a name for their folder")
    return next(iter(_picked(dialog, free, "export_folder", start)), None)


def pick_target(
    parent: QWidget, start: Path, title: str, name: str, suffixes: Iterable[str]
) -> Path | None:
    """Where to save. The dialog has asked before naming a file that exists."""
    kinds = {f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in suffixes}
    dialog = QFileDialog(parent, title, "", ";;".join(kinds))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(kinds.values())))
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind]))
    return next(iter(_picked(dialog, name, "export_folder", start)), None)


def _new_folder_dialog(parent: QWidget, title: str) -> QFileDialog:
    dialog = QFileDialog(parent, title, acceptMode=QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    dialog.setLabelText(QFileDialog.DialogLabel.FileName, "New folder:")
    return dialog


def _last_folder(memory: str, start: Path | None) -> Path:
    """The one that the setting `memory` holds from last time, or else `start`."""
    return Path(str(QSettings().value(memory, str(start or Path.home()))))


def _picked(
    dialog: QFileDialog, name: str = "", memory: str = "folder", start: Path | None = None
) -> list[Path]:
    for button in dialog.findChildren(QToolButton):
        if button.objectName() in _ICONS:
            button.setIcon(icon(_ICONS[button.objectName()]))
    dialog.setDirectory(str(_last_folder(memory, start)))
    dialog.selectFile(name)
    paths = [Path(chosen) for chosen in dialog.selectedFiles()] if accepted(dialog) else []
    if paths:
        QSettings().setValue(memory, str(paths[0].parent))
    return paths


def accepted(dialog: QDialog) -> bool:
    answer = dialog.exec()
    dialog.deleteLater()  # Not before the caller has read the fields.
    return bool(answer)
