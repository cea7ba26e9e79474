"""A folder of images and a table of the objects in them, as scenes and labelled boxes."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import FARTHEST, Box, Tile
from rsretrieval_gui.core.wording import listed
from rsretrieval_gui.engine.learning.evaluation.object_matching import Thing, holds
from rsretrieval_gui.export.table_reader import plain_name, read_rows
from rsretrieval_gui.imagery import Scene, describe, discover
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.imagery.sources import is_chip_file

COLUMNS = "image", "class", *Box._fields


def scenes_in(folder: Path) -> list[Scene]:
    """Each image of the folder, or of its subfolder `images`, as a scene of its own."""
    if not folder.is_dir():
        raise RetrievalError(f"{folder} is not a folder of images.")
    folder = folder / "images" if (folder / "images").is_dir() else folder
    files = [f for f in sorted(folder.iterdir()) if is_chip_file(f.name) and f.name[0] != "."]
    if not files:
        raise RetrievalError(f"{folder} holds no images.")
    # Files that are named one by one never become a sheet of chips, but may become a mosaic.
    found, skipped = discover(files)
    for problem in skipped:
        raise RetrievalError(problem)
    return [part for scene in found for part in _apart(scene)]


def read_objects(path: Path, ground: Ground) -> dict[str, list[Thing]]:
    """The objects by class, in an order that does not depend on that of the table's rows."""
    boxes = defaultdict(set)
    try:
        for name, tile in _labels(path, ground.values()):
            boxes[name].add(tile)
        if not boxes:
            raise RuntimeError("it has no rows")
    except (OSError, RuntimeError, UnicodeError, csv.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        if isinstance(error, UnicodeError):
            cause = "it is not text in UTF-8. Save it as 'CSV UTF-8'"
        raise RetrievalError(f"Could not read objects from {path}: {cause}.") from error
    return {name: _things(boxes[name], ground) for name in sorted(boxes)}


def _apart(scene: Scene) -> list[Scene]:
    return [describe(file, kind=scene.kind) for file in scene.files] if scene.tiles else [scene]


def _labels(path: Path, scenes: Iterable[Scene]) -> Iterator[tuple[str, Tile]]:
    """Each row's class and box. An image goes by its file's name, with or without the suffix."""
    files = {Path(file): scene for scene in scenes for file in scene.files}
    by_name = {file.stem.casefold(): scene for file, scene in files.items()}
    by_name |= {file.name.casefold(): scene for file, scene in files.items()}
    needs = f"it needs the columns {', '.join(COLUMNS)}"
    header, rows = read_rows(
        path, lambda cells: len({*map(plain_name, cells)} & {*COLUMNS}) > 1, needs
    )
    if missing := [name for name in COLUMNS if name not in map(plain_name, header)]:
        raise RuntimeError(f"it has no column named {' or '.join(map(repr, missing))}, and {needs}")
    for line, cells in rows:
        row = dict.fromkeys(COLUMNS, "") | {plain_name(name): cell for name, cell in cells.items()}
        if not (scene := by_name.get(PureWindowsPath(row["image"]).name.casefold())):
            known = listed(file.name for file in files)
            raise RuntimeError(
                f"row {line} names the image '{row['image']}', but there are {known}"
            )
        if not row["class"]:
            raise RuntimeError(f"row {line} has no class")
        yield row["class"], Tile(scene.name, _box(row, line, scene))


def _box(row: Mapping[str, str], line: int, scene: Scene) -> Box:
    """The part of the row's box that is in the scene."""
    numbers = []
    for name in Box._fields:
        try:
            number = float(row[name].replace(",", "."))
        except ValueError:
            number = math.nan
        if not abs(number) < FARTHEST:
            raise RuntimeError(
                f"the {name} in row {line}, '{row[name]}', is not a number of pixels"
            )
        numbers.append(round(number))
    if not (box := scene.box.intersection(Box(*numbers))):
        raise RuntimeError(
            f"the box in row {line} is empty, or lies outside {row['image']}, "
            f"which is {scene.width} x {scene.height} px"
        )
    return box


def _things(tiles: Iterable[Tile], ground: Ground) -> list[Thing]:
    """Boxes at one place in scenes of the same ground are one thing, as they would be one hit."""
    things: list[Thing] = []
    for tile in sorted(tiles, key=lambda tile: (tile.scene, tile.box)):
        if (number := _seen_before(tile, things, ground)) is None:
            things.append((tile,))
        else:
            things[number] += (tile,)
    return things


def _seen_before(tile: Tile, things: list[Thing], ground: Ground) -> int | None:
    """The number of the nearest thing that another scene shows under the tile's centre."""
    near = []
    for other in ground.neighbours(tile.scene):
        ((col, row, width, height),) = ground.reproject_boxes(
            np.array([tile.box]), tile.scene, other
        )
        centre = col + width / 2, row + height / 2
        near += [
            (math.dist(centre, view.box.centre), number)
            for number, thing in enumerate(things)
            for view in thing
            if view.scene == other and holds(view.box, centre) and thing[-1].scene != tile.scene
        ]
    return min(near)[1] if near else None
