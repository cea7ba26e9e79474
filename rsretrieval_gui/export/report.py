"""One HTML file that needs nothing else, for a colleague to read."""

import base64
import io
from collections.abc import Mapping, Sequence
from datetime import date
from importlib.resources import files
from pathlib import Path, PureWindowsPath
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image
from shapely import Polygon, get_rings

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.positions import format_position
from rsretrieval_gui.core.query import Mark
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.wording import score_text
from rsretrieval_gui.export.cards import CardDeck, counted
from rsretrieval_gui.export.colours import heat_colours
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.paths import is_url
from rsretrieval_gui.imagery.pictures import as_image

NO_DATA = "#e6e9ee"


class LabelledPatch(NamedTuple):
    patch: Patch
    label: str
    kind: Mark | Literal["query", "hit", "doubtful"]
    """A doubtful hit is a thing whose chance is below the threshold."""


class SceneMap(NamedTuple):
    scene: Scene
    pixels: Pixels
    """Of the whole scene, in its shape on the ground."""
    outlines: Sequence[LabelledPatch]
    sites: Sequence[Polygon]


class SiteRow(NamedTuple):
    scene: str
    place: str
    area: float | None
    pixels: float
    best: float
    mean: float


class SiteTable(NamedTuple):
    number: int
    area: float | None
    leading: Sequence[SiteRow]
    """The largest, or of things the likeliest."""
    threshold: float
    estimate: str
    """From a check of a sample, if one was made at this threshold."""


class HtmlReport(NamedTuple):
    deck: CardDeck
    method: Mapping[str, str]
    notes: Sequence[str]
    overviews: Sequence[SceneMap]
    tinted: bool
    """Whether the overviews show the score layer, and so need a legend."""
    sites: SiteTable | None
    sources: Sequence[Scene]


def write_report(path: Path, report: HtmlReport) -> None:
    from jinja2 import Environment, StrictUndefined

    pages = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"jpeg": _jpeg, "area": _area, "path": _path, "source": _source}
    pages.filters |= {"degrees": format_position, "counted": counted, "score": score_text}
    page = pages.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    ramp = [f"#{bytes(colour).hex()}" for colour in heat_colours(np.linspace(0, 1, 9))]
    text = page.render(**report._asdict(), ramp=ramp, today=date.today())
    with writing(path) as draft:
        draft.write_text(text, "utf-8", "replace")


def _jpeg(pixels: Pixels) -> str:
    tile, file = as_image(pixels), io.BytesIO()
    flat = Image.alpha_composite(Image.new("RGBA", tile.size, NO_DATA), tile)
    flat.convert("RGB").save(file, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _source(path: str) -> str:
    """A URL, or a file's name without its folders, whichever system's separators they have."""
    return path.partition("?")[0] if is_url(path) else PureWindowsPath(path).name


def _area(square_metres: float) -> str:
    return f"{square_metres / 1e6:,.2f} km²" if square_metres >= 1e5 else f"{square_metres:,.0f} m²"


def _path(polygon: Polygon) -> str:
    """As the data of an SVG path."""
    return "".join(
        "M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring.coords[:-1]) + "Z"
        for ring in get_rings(polygon)
    )
