"""The day on which a scene was taken."""

import re
from contextlib import suppress
from datetime import date

# TIFFTAG_DATETIME is left out: it is the day on which the file was written.
TAKEN = re.compile(
    r"acquisition|acquired|sensing|start_?time|firstlinetime|imaging_date|idatim|datetimeoriginal"
    r"|^date(time)?$",
    re.IGNORECASE,
)
NUMERIC = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_:/.]?)(\d\d)\2(\d\d)(?=\d{4}(?:\d\d)?\b|\D|$)")
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
MAXAR = re.compile(rf"(?<!\d)(\d\d)({'|'.join(MONTHS)})(\d\d)\d{{6}}")


def find_date(tags: dict[str, str], name: str) -> str | None:
    """An ISO date from the metadata, or else from the file's name."""
    for text in (*(value for key, value in tags.items() if TAKEN.search(key)), name):
        days = [(int(y), int(m), int(d)) for y, _, m, d in NUMERIC.findall(text)]
        days += [(2000 + int(y), MONTHS.index(m) + 1, int(d)) for y, m, d in MAXAR.findall(text)]
        for day in days:
            with suppress(ValueError):
                return date(*day).isoformat()
    return None
