"""Telling a folder of chips from one of scenes, and describing it as a contact sheet."""

import math
import os
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.dates import find_date
from rsretrieval_gui.imagery.decisions import decide, guessed_kind
from rsretrieval_gui.imagery.description import Description
from rsretrieval_gui.imagery.file_groups import group
from rsretrieval_gui.imagery.headers import read_header
from rsretrieval_gui.imagery.paths import FolderContents, joined, walk
from rsretrieval_gui.imagery.raster import Raster
from rsretrieval_gui.imagery.sampling import RasterSample, sample_raster
from rsretrieval_gui.imagery.scaling import Scaling
from rsretrieval_gui.imagery.scene import READING, Chips, Choices, Kind, Scene
from rsretrieval_gui.imagery.sensors import named_kind, words
from rsretrieval_gui.imagery.sources import Source, grouped, spread
from rsretrieval_gui.imagery.stamps import stamp_chips

MANY_CHIPS = 16
MAX_ADDED_CHIP_SIDE = 256
"""Larger images that are added to a project are each a scene, so that things in them are found."""
MAX_CHIP_SIDE = 1024
SAMPLED_CHIPS = 48
SAMPLE_SIDE = 64
NUMBERED_FOLDER = re.compile(r"(r|row|col|[xyz])?[_-]?\d+", re.IGNORECASE)


def find_chips(
    folder: str, contents: FolderContents, sources: list[Source], *, few: bool
) -> list[str]:
    """The folder's chips, if it is a folder of chips.

    `few` is for a folder that has to be one scene: then any number will do, and larger ones.
    """
    start = len(joined(folder, ""))
    names = sorted(s.path[start:].replace(os.sep, "/") for s in sources if s.is_plain_image)
    classes = {name.rpartition("/")[0] for name in names}
    if len(names) < (2 if few else MANY_CHIPS) or len(names) < 0.8 * len(sources):
        return []
    if not few and len(names) < 2 * len(classes):  # A folder for each image: deliveries.
        return []
    sides = [side for name in spread(names, 9) if (side := _side(Path(folder, name)))]
    labelled = few and len(classes) > 1 and len(names) >= 2 * len(classes)
    largest = MAX_CHIP_SIDE if few else MAX_ADDED_CHIP_SIDE
    if not sides or (statistics.median(sides) > largest and not labelled):
        return []
    for name in sorted(names, key=lambda name: contents[name].size, reverse=True):
        if fits_sheet(_side(Path(folder, name)) or 0, statistics.median(sides)):
            break
        names.remove(name)
    return names


def fits_sheet(side: float, typical: float) -> bool:
    """False for a whole scene that lies among the chips that were cut from it."""
    return side <= max(2 * MAX_CHIP_SIDE, 4 * typical)


def is_labelled(folder: str, names: Sequence[str]) -> bool:
    """Whether images are sorted into classes: subfolders that are not named for a row, a sensor
    or a date, and that do not show the same ground."""
    firsts = {name.partition("/")[0]: name for name in reversed(names) if "/" in name}
    classes = [
        name
        for name in firsts
        if not (NUMBERED_FOLDER.fullmatch(name) or named_kind(words(name)) or find_date({}, name))
    ]
    if len(classes) < 2 or len(names) < 2 * len(firsts):
        return False
    headers = [read_header(joined(folder, firsts[name])) for name in classes[:2]]
    return not (headers[0] and headers[0].grid and headers[0] == headers[1])


def chips_by_kind(folder: str, files: list[str]) -> dict[Kind | None, list[str]]:
    """All the chips under None, unless SAR chips lie among others. Then each kind is apart.

    Single chips are too small to judge, so those that are alike in name and bands go together.
    """

    def sort_of(file: str) -> tuple[Kind | None, object]:
        header = read_header(joined(folder, file))
        return named_kind(words(file)), header and header.layout[0]

    def kind_of(alike: list[str]) -> Kind | None:
        with suppress(RetrievalError):
            return sort_of(alike[0])[0] or guessed_kind(
                _pooled(_sample(folder, alike, Choices())[0])
            )
        return None

    sorts = grouped(spread(files, SAMPLED_CHIPS), sort_of)
    if len(sorts) < 2 or len({kind_of(alike) == "sar" for alike in sorts}) < 2:
        return {None: files}
    kinds: dict[Kind | None, list[str]] = {"optical": [], "sar": []}
    for alike in grouped(files, sort_of):
        kinds["sar" if kind_of(alike) == "sar" else "optical"] += alike
    return {kind: sorted(chips) for kind, chips in kinds.items() if chips}


def describe_sheet(folder: str, known: Chips, chosen: Choices) -> Description:
    """A folder of chips as it is now, with the chips that are `known` in their old slots."""
    contents = walk(folder)
    sources = [s for s in group(joined(folder, name) for name in contents) if not s.is_text]
    files = contents.keys() & known.files
    if new := set(find_chips(folder, contents, sources, few=True)) - files:
        for alike in chips_by_kind(folder, sorted(files | new)).values():
            files.update(alike if not files or files.intersection(alike) else ())
    return describe_chips(folder, contents, sorted(files), chosen, known)


def describe_chips(
    folder: str,
    contents: FolderContents,
    files: Sequence[str],
    chosen: Choices,
    known: Chips | None = None,
) -> Description:
    """The sheet of `files`, on which the chips that are `known` keep their slots."""
    samples, sides = _sample(folder, files, chosen)
    typical = _pooled(samples)
    kind, rgb_bands, scaling = decide(typical, folder, chosen.kind, chosen.rgb_bands)
    # 8-bit chips pass through whatever the scaling, so it is there for the deeper ones.
    if typical.dtype == "uint8":
        deep = [sample for sample in samples if sample.dtype != "uint8"]
        scaling = decide(_pooled(deep), folder, kind, None)[2] if deep else Scaling()
    size = min(statistics.median_high(sides), MAX_CHIP_SIDE)
    chips = (known or Chips((), size, math.ceil(math.sqrt(len(files))))).holding(files)
    rows = math.ceil(len(chips.files) / chips.columns)
    sheet = Scene(
        name=Path(folder).name,
        path=folder,
        kind=kind,
        modality=kind,
        width=chips.columns * chips.size,
        height=rows * chips.size,
        bands=typical.band_count,
        dtype=typical.dtype,
        rgb_bands=rgb_bands,
        valid_fraction=round(typical.valid_fraction * len(files) / (rows * chips.columns), 4),
        scaling=scaling,
        stamp=stamp_chips(folder, contents, chips),
        layers=(),
        date=chosen.date,
        chips=chips,
        chosen=chosen,
        reading=READING,
    )
    return Description(sheet, typical)


def _sample(
    folder: str, files: Sequence[str], chosen: Choices
) -> tuple[list[RasterSample], list[int]]:
    """Of a spread of the chips: their samples, and their longer sides."""
    path = Path(folder)
    samples, sides = [], []
    for file in spread(files, SAMPLED_CHIPS):
        with suppress(RetrievalError, UnicodeError), closing(Raster([str(path / file)])) as raster:
            name = f"{path.name} {Path(files[0]).stem}"
            samples.append(sample_raster(raster, name, chosen.rgb_bands, SAMPLE_SIDE, collar=False))
            sides.append(max(raster.box.width, raster.box.height))
    if not samples:
        raise RetrievalError(f"Could not open {folder}: its images are unreadable.")
    return samples, sides


def _side(path: Path) -> int | None:
    with suppress(RetrievalError, UnicodeError), closing(Raster([str(path)])) as raster:
        return max(raster.box.width, raster.box.height)
    return None


def _pooled(samples: list[RasterSample]) -> RasterSample:
    """One sample of all the chips that have the commonest bands and type."""
    layouts = [(found.band_count, found.dtype, tuple(found.bands)) for found in samples]
    commonest = Counter(layouts).most_common(1)[0][0]
    alike = [found for found, layout in zip(samples, layouts, strict=True) if layout == commonest]
    return alike[0]._replace(
        paletted=False,
        valid_fraction=statistics.fmean(found.valid_fraction for found in samples),
        values=np.concatenate([found.values for found in alike], axis=1),
        windows=[window for found in alike for window in found.windows],
    )
