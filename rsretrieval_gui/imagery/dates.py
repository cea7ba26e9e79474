"""The day on which a scene was taken."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.sensors import TABLE

# TIFFTAG_DATETIME is left out: it is the day on which the file was written.
TAKEN = re.compile(
    r"acquisition|acquired|sensing|start_?time|firstlinetime|imaging_date|idatim|datetimeoriginal"
    r"|time_coverage_start|^date(time)?$",
    re.IGNORECASE,
)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
TIME_AXIS = re.compile(r"(NETCDF_)?DIM_(t|date|\w*time)(_INDEX)?", re.IGNORECASE)
TIME_UNITS = re.compile(
    r"((?:day|hour|minute|second|millisecond)s) since "
    r"(\d{4})-(\d\d?)-(\d\d?)(?:[ T](\d\d?):(\d\d))?"
)


def find_date(tags: dict[str, str], name: str) -> str | None:
    """An ISO date from the metadata, or else from the file's name."""
    if on_axis := _date_on_time_axis(tags):
        return on_axis
    for text in (*(value for key, value in tags.items() if TAKEN.search(key)), name):
        for form in TABLE.any_sensor.dates:
            for match in re.finditer(form, text):
                with suppress(ValueError):
                    return _day(match.groupdict()).isoformat()
    return None


def time_step(tags: dict[str, str]) -> str | None:
    """Where a band with these tags lies on a netCDF or Zarr time axis, if there is one."""
    return next((step for key, step in tags.items() if TIME_AXIS.fullmatch(key)), None)


def checked_date(text: str) -> str:
    """A date that the analyst has typed, as YYYY-MM-DD."""
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise RetrievalError(f"'{text}' is not a date. Write it as YYYY-MM-DD.") from None


def _day(parts: dict[str, str]) -> date:
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    if "yday" in parts:
        return datetime.strptime(f"{year} {parts['yday']}", "%Y %j").date()
    month = parts["month"].lower()  # `strptime` would expect the names of the user's language.
    return date(year, int(month) if month.isdigit() else MONTHS.index(month) + 1, int(parts["day"]))


def _date_on_time_axis(tags: dict[str, str]) -> str | None:
    """The first step of a netCDF or Zarr time axis, which counts from a day that its units give."""
    for key, text in tags.items():
        axis = re.fullmatch(r"(\w+)#units|DIM_(\w+)_UNIT", key)
        if axis and (units := TIME_UNITS.match(text)):
            steps = tags.get(f"NETCDF_DIM_{axis[1]}") or tags.get(f"DIM_{axis[2]}_VALUE", "")
            with suppress(ValueError, OverflowError):
                year, month, day, hour, minute = map(int, units.groups("0")[1:])
                elapsed = timedelta(**{units[1]: float(steps)})
                return (datetime(year, month, day, hour, minute) + elapsed).date().isoformat()
    return None
