"""What the columns of a file of training patches mean."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.export.table_reader import plain_name

FIELDS = {"class": str, "scene": str, "weight": float, "pixels": str, "patch_id": str}
"""The columns that are written."""
CLASS_COLUMNS = (
    {"class"},
    {"classname", "classlabel", "label", "labelname", "category", "categoryname", "landcover"}
    | {"classification", "classe", "clase", "klasse", "cname"},
    {"classid", "classvalue", "classcode", "labelid", "categoryid", "cid"},
)
"""The names that labelling tools give the class, as `plain_name` spells them, surest first."""


class UnclearColumnError(RetrievalError):
    """It is not clear which of a file's columns holds the class, so the user has to say."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns
        """Those to choose from."""


def find_class_column(path: Path, columns: Sequence[str], named: str | None) -> str:
    """The one of `columns` that was `named`, or else the one whose name says so."""
    if named and named.strip().lower() in columns:
        return named.strip().lower()
    for names in [{plain_name(named)}] if named else CLASS_COLUMNS:
        if found := [column for column in columns if plain_name(column) in names]:
            if len(found) == 1:
                return found[0]
            break
    if not (choices := [column for column in columns if column not in FIELDS.keys() - {"class"}]):
        raise RetrievalError(f"Could not read patches from {path}: no column gives their class.")
    doubt = f"it has no column '{named}'" if named else "it is not clear which column is the class"
    raise UnclearColumnError(
        f"Could not read patches from {path}: {doubt}. Its columns: {', '.join(choices)}.", choices
    )


def as_text(value: Any) -> str:
    """A whole number reads the same from a column of reals, and an accent however it was typed."""
    whole = isinstance(value, float) and value.is_integer()
    return unicodedata.normalize("NFC", str(int(value) if whole else value)).strip()


def as_weight(value: Any) -> float:
    with suppress(ValueError):
        text = str(value).strip()
        if len(text.rpartition(",")[2]) != 3:  # "0,5" is a half, but "1,500" could be either.
            text = text.replace(",", ".")
        if 0 <= (weight := float(text)) <= 1e9:
            return weight
    raise RetrievalError(f"Its weight, '{value}', is not a number from 0 to 1e9, such as 1.5.")
