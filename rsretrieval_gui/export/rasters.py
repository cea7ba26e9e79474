"""Chips, mosaics of hits and score layers as GeoTIFFs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.export.footprints import frame_of
from rsretrieval_gui.imagery import Georef, Reader, Scene
from rsretrieval_gui.imagery.georef import WGS84, ControlPoint
from rsretrieval_gui.imagery.geotiff import sparse_geotiff, write_cog, write_geotiff

PIECE_SIDE = 2048
CONTROL_GRID = 5


def write_chip(path: Path, reader: Reader, box: Box, tags: Mapping[str, str]) -> None:
    """Every band as it is stored; or as it is shown, for a palette or a sheet of chips."""
    scene = reader.scene
    box = box.intersection(scene.box) or box
    if scene.chips or scene.scaling.curve == "palette":
        values, valid = reader.read(box)
    else:
        with reader.raster() as raster:
            count = len(raster.bands) - (scene.missing.mask == "alpha")
            values, valid = raster.read(range(1, count + 1), scene.missing, box)
    write_geotiff(path, values, valid, _placed(*frame_of(scene, box)), tags)


def write_picture(path: Path, scene: Scene, box: Box) -> None:
    """The pixels in a box of the scene, as a search sees them."""
    with Reader(scene) as reader:
        rgb, valid = reader.read(box)
    write_geotiff(path, rgb, valid, _placed(*frame_of(scene, box)), {"SCENE": scene.name})


def write_geomosaic(path: Path, scene: Scene, boxes: Sequence[Box]) -> Steps[None]:
    """The pixels in `boxes` as they are shown, in place, with all between them masked."""
    left, top = min(box.col for box in boxes), min(box.row for box in boxes)
    right, bottom = max(box.right for box in boxes), max(box.bottom for box in boxes)
    span = Box(left, top, right - left, bottom - top)
    georef, shape = _placed(*frame_of(scene, span)), (span.height, span.width)
    pieces = [piece for box in boxes for piece in box.split(PIECE_SIDE, PIECE_SIDE)]
    with Reader(scene) as reader, sparse_geotiff(path, shape, georef, {"SCENE": scene.name}) as put:
        for done, piece in enumerate(pieces):
            put(piece._replace(col=piece.col - left, row=piece.row - top), reader.read(piece))
            yield Progress(f"Writing {path.name}", done, len(pieces))


def write_scores(path: Path, scene: Scene, layer: Surface) -> None:
    rows, cols = layer.values.shape
    scale = layer.box.width / cols, layer.box.height / rows
    georef = _placed(*frame_of(scene, layer.box), scale)
    write_cog(path, layer.values, georef, {"SCENE": scene.name})


def _placed(georef: Georef, box: Box, scale: tuple[float, float] = (1, 1)) -> Georef:
    """The georeferencing of a cut-out.

    Other programs fit one polynomial to all control points, which can miss by hundreds of metres.
    So the cut-out keeps only those that lie in it, and gains a grid of its own.
    """
    if georef.control_points:
        grid = np.mgrid[
            box.col : box.right : CONTROL_GRID * 1j, box.row : box.bottom : CONTROL_GRID * 1j
        ]
        own = np.array(georef.control_points)[:, :2]
        own = own[((own > (box.col, box.row)) & (own < (box.right, box.bottom))).all(1)]
        pixels = np.unique(np.vstack([grid.reshape(2, -1).T, own]).round(), axis=0)
        points = np.c_[pixels, georef.to_lonlat(pixels)].tolist()
        georef = Georef("gcps", WGS84, None, tuple(ControlPoint(*point) for point in points))
    return georef.cropped(box, scale)
