"""Reading rows, and places, from a table that a spreadsheet or a GIS has saved as CSV."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import shapely
from shapely import Geometry

from rsretrieval_gui.export.vectors import Feature

DELIMITERS = ",;\t|"
HEADER_ROWS = 30
"""Titles and comments may stand above the header, which is sought among this many rows."""
OUTLINE = re.compile(r"wkt|(the|wkt)?geom(etry)?(wkt)?")
UNIT = r"(dd|deg|degrees?|wgs84|[en])*"
LONGITUDES = (
    re.compile(rf"(decimal|cent(re|er))?(lon|long|lng|longitude){UNIT}"),
    re.compile(r"(point)?x(coord)?"),
)
LATITUDES = (
    re.compile(rf"(decimal|cent(re|er))?(lat|latitude){UNIT}"),
    re.compile(r"(point)?y(coord)?"),
)
NUMBER = r"\d+(?:\.\d*)?|\.\d+"
ANGLE = re.compile(
    rf"(?P<before>[-+NSEW]?)\s*(?P<degrees>(?:{NUMBER})(?:E[-+]?\d+)?)\s*[°º]?"
    rf"\s*(?:(?P<minutes>{NUMBER})\s*['\u2032\u2019])?"
    rf"\s*(?:(?P<seconds>{NUMBER})\s*(?:[\"\u2033\u201d]|''))?\s*(?P<after>[NSEW]?)"
)


def read_table(path: Path) -> Iterator[Feature]:
    """A feature for each row, placed by its WKT or else by its longitude and latitude."""
    needs = "it needs columns named 'longitude' and 'latitude', or one named 'WKT'"
    header, rows = read_rows(path, _names_a_place, needs)
    outline, (lon, lat) = _find(header, OUTLINE), _axes(header)
    for _, row in rows:
        wkt, x, y = (row.pop(name, "") if name else "" for name in (outline, lon, lat))
        shape = shapely.from_wkt(wkt, on_invalid="fix") if wkt else _point(x, y)
        yield Feature(shape, {name: value for name, value in row.items() if name})


def read_rows(
    path: Path, is_header: Callable[[list[str]], bool], needs: str
) -> tuple[list[str], Iterator[tuple[int, dict[str, str]]]]:
    """The first row that `is_header`, and the numbered rows below it, as cells by column.

    Raises `RuntimeError` for a row that does not fit, and with `needs` if there is no header.
    """
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content))  # UTF-8, or what a byte order mark says.
    for delimiter in DELIMITERS:
        table = csv.reader(io.StringIO(text, ""), delimiter=delimiter, skipinitialspace=True)
        rows = enumerate(([cell.strip() for cell in cells] for cells in table), 1)
        for line, cells in rows:
            if is_header(cells):
                return cells, _under(cells, rows)
            if line == HEADER_ROWS:
                break
    raise RuntimeError(needs)


def plain_name(column: str) -> str:
    """In lower case and with only its letters and digits, so `Class name` is `class_name`."""
    return re.sub(r"[\W_]", "", column.casefold())


def _under(
    header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Leaves out empty rows, and the header where it is repeated."""
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise RuntimeError(
                f"row {line} has more cells than the header. Put quotes around any value that "
                "holds the separator"
            )
        if any(cells) and cells != header:
            yield line, dict(zip(header, cells, strict=False))


def _names_a_place(cells: list[str]) -> bool:
    return bool(_find(cells, OUTLINE) or all(_axes(cells)))


def _axes(header: list[str]) -> tuple[str | None, str | None]:
    return _find(header, *LONGITUDES), _find(header, *LATITUDES)


def _find(header: list[str], *patterns: re.Pattern[str]) -> str | None:
    """The first column that fits the first pattern that any does."""
    fitting = (name for p in patterns for name in header if p.fullmatch(plain_name(name)))
    return next(fitting, None)


def _point(lon: str, lat: str) -> Geometry | None:
    x, y = _degrees(lon), _degrees(lat)
    return None if x is None or y is None else shapely.Point(x, y)


def _degrees(text: str) -> float | None:
    """From such as -118.07, "-118,07", 118.07 W or 118°04'12"W."""
    text = text.upper().lstrip("'").replace(",", ".").replace("\u2212", "-")
    if not (angle := ANGLE.fullmatch(text)):
        return None
    parts = (float(angle[name] or 0) for name in ("degrees", "minutes", "seconds"))
    size = sum(part / 60.0**place for place, part in enumerate(parts))
    return -size if {angle["before"], angle["after"]} & set("-SW") else size
