"""Telling a folder of chips from one of scenes, and describing it as a contact sheet."""

import math
import os
import statistics
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.paths import Listing
from rsretrieval_gui.imagery.raster import Raster
from rsretrieval_gui.imagery.scaling import Scaling
from rsretrieval_gui.imagery.scene import Bands, Chips, Kind, Scene
from rsretrieval_gui.imagery.sources import Source, is_chip_file, spread
from rsretrieval_gui.imagery.stamps import stamp_chips
from rsretrieval_gui.imagery.survey import Survey, decide, survey

MANY_CHIPS = 16
MAX_CHIP_SIDE = 1024
SAMPLED_CHIPS = 48
SAMPLE_SIDE = 64


def find_chips(folder: str, listing: Listing, sources: list[Source], *, few: bool) -> list[str]:
    """The folder's chips, if it is a folder of chips. With `few`, any number will do."""
    start = len(folder.rstrip(os.sep)) + 1
    names = sorted(
        source.path[start:].replace(os.sep, "/")
        for source in sources
        if source.layers == (source.path,) and is_chip_file(source.path)
    )
    classes = {name.rpartition("/")[0] for name in names}
    if len(names) < (2 if few else MANY_CHIPS) or len(names) < 0.8 * len(sources):
        return []
    if not few and len(names) < 2 * len(classes):  # A folder for each image: deliveries.
        return []
    sides = [side for name in spread(names, 9) if (side := _side(Path(folder, name)))]
    labelled = few and len(classes) > 1 and len(names) >= 2 * len(classes)
    if not sides or (statistics.median(sides) > MAX_CHIP_SIDE and not labelled):
        return []
    # A whole scene may lie among the chips that were cut from it.
    limit = max(2 * MAX_CHIP_SIDE, 4 * statistics.median(sides))
    for name in sorted(names, key=lambda name: listing[name].size, reverse=True):
        if (_side(Path(folder, name)) or 0) <= limit:
            break
        names.remove(name)
    return names


def describe_chips(
    folder: str,
    listing: Listing,
    files: Sequence[str],
    kind: Kind | None = None,
    chosen: Bands | None = None,
    known: Chips | None = None,
) -> Scene:
    """The sheet of `files`, on which the chips that are `known` keep their slots."""
    path = Path(folder)
    surveys, sides = [], []
    for file in spread(files, SAMPLED_CHIPS):
        with suppress(RetrievalError, UnicodeError), closing(Raster([str(path / file)])) as raster:
            name = f"{path.name} {Path(files[0]).stem}"
            surveys.append(survey(raster, name, chosen, SAMPLE_SIDE, collar=False))
            sides.append(max(raster.box.width, raster.box.height))
    if not surveys:
        raise RetrievalError(f"Could not open {folder}: its images are unreadable.")
    typical = _pooled(surveys)
    kind, rgb_bands, scaling = decide(typical, folder, kind, chosen)
    # 8-bit chips pass through whatever the scaling, so it is there for the deeper ones.
    if typical.dtype == "uint8":
        deep = [found for found in surveys if found.dtype != "uint8"]
        scaling = decide(_pooled(deep), folder, kind, None)[2] if deep else Scaling()
    size = min(statistics.median_high(sides), MAX_CHIP_SIDE)
    chips = (known or Chips((), size, math.ceil(math.sqrt(len(files))))).holding(files)
    rows = math.ceil(len(chips.files) / chips.columns)
    return Scene(
        name=path.name,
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
        stamp=stamp_chips(folder, listing, chips),
        layers=(),
        chips=chips,
    )


def _side(path: Path) -> int | None:
    with suppress(RetrievalError, UnicodeError), closing(Raster([str(path)])) as raster:
        return max(raster.box.width, raster.box.height)
    return None


def _pooled(surveys: list[Survey]) -> Survey:
    """One survey of all the chips that have the commonest bands and type."""
    layouts = [(found.band_count, found.dtype, tuple(found.bands)) for found in surveys]
    commonest = Counter(layouts).most_common(1)[0][0]
    alike = [found for found, layout in zip(surveys, layouts, strict=True) if layout == commonest]
    return alike[0]._replace(
        paletted=False,
        valid_fraction=statistics.fmean(found.valid_fraction for found in surveys),
        values=np.concatenate([found.values for found in alike], axis=1),
        windows=[window for found in alike for window in found.windows],
    )
