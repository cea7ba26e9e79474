"""Finding a collar: the white or black fill around a scene that its file does not declare.

Snow, cloud, roofs and shadows can have the very same value, so a collar is known by its shape. It
holds a corner of the raster, is solid, and ends abruptly.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsretrieval_gui.core.arrays import Bools, Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.gdal import load_rasterio
from rsretrieval_gui.imagery.missing import Collar, Missing, Values, distance_from
from rsretrieval_gui.imagery.morphology import grown, grown_within, shrunk
from rsretrieval_gui.imagery.raster import SKETCH_BYTES, Raster

RIM_SHARE = 0.04
"""The share of a raster's rim that a collar fills at least."""
WIDE_RIM_SHARE = 0.2
"""From this share on, fill is too wide for a roof or a shadow."""
LONG_SIDE = 0.2
"""A straight edge that is longer than this share of the raster's side is not a roof's."""
FRINGE_PIXELS = 16
"""How far lossy compression spreads an edge: JPEG's largest block."""
FRINGE_DEPTH = 0.19
"""How far it moves the fill's value there, as a share of the range of values."""
TRACING_BYTES = 4 * SKETCH_BYTES
JPEG_2000 = "JP2OpenJPEG"

Polygon = Any
"""A shapely geometry."""


def find_collar(raster: Raster, bands: list[int], view: Values) -> Collar | None:
    """The collar of a raster, if it has one. `view` is a sketch of `bands` over all of it."""
    if view.dtype.kind == "c" or min(view.shape[1:]) < 16:
        return None
    top = float(view.max(initial=0, where=np.isfinite(view)))
    if not top:
        return None
    for value in (0.0, 255.0 if view.dtype == np.uint8 else top):
        if collar := _collar_of(raster, bands, view, value, value or top):
            return collar
    return None


def rim(plane: NDArray[Any]) -> NDArray[Any]:
    """The outermost pixels of (row, col), or of each band of (band, row, col)."""
    sides = plane[..., 0, :], plane[..., -1, :], plane[..., 0], plane[..., -1]
    return np.concatenate(sides, axis=-1)


def _collar_of(
    raster: Raster, bands: list[int], view: Values, value: float, full: float
) -> Collar | None:
    """The collar that is filled with `value`, where the numbers run from 0 to `full`."""
    flat = full / 100  # Lossy compression leaves even a flat area slightly off its value.
    if (distance_from(value, rim(view)) <= flat).mean() < RIM_SHARE:
        return None
    distance = np.nan_to_num(distance_from(value, view), nan=full, posinf=full)
    margin = _sharpen(raster, bands, distance, value, flat)
    step = raster.box.width / view.shape[2]
    tolerance, region = 0.0, _outer_fill(distance == 0)
    if not _ends_abruptly(region, distance):
        if not _may_be_lossy(raster):
            return None
        core = _outer_fill(distance <= flat)
        reach = math.ceil(FRINGE_PIXELS / step)
        beyond = distance[_ring(core, reach + 2)]
        within = distance[shrunk(core, reach)]
        # Past its fringe a collar has one value, where the darkest water still has noise.
        if not beyond.size or (within.size and np.ptp(np.percentile(within, [10, 90])) > 0):
            return None
        tolerance = min(FRINGE_DEPTH * full, float(np.median(beyond)) / 2)
        region = grown_within(core, reach, distance <= tolerance)
        # The strongest ripples of the fringe are left over as specks.
        region = ~_solid(~region)
        if tolerance < 4 * flat or not _ends_abruptly(region, distance):
            return None
    region = _without_inlets(region)
    if not _has_collar_shape(region, white=value > 0):
        return None
    if margin := margin + (step > 1):
        region = grown(region, margin)
    if value == 0 and raster.first.driver == JPEG_2000:
        tolerance = 0.0  # Satellite products in this format count anything above 0 as data.
    return Collar.over(region, value, tolerance)


def _may_be_lossy(raster: Raster) -> bool:
    """Any 8-bit picture may once have been a JPEG, whatever it is now."""
    packing = raster.first.compression
    lossy = raster.first.driver in ("JPEG", JPEG_2000) or (packing and "jpeg" in packing.name)
    return raster.dtype == "uint8" or bool(lossy)


def _sharpen(raster: Raster, bands: list[int], distance: Floats, value: float, flat: float) -> int:
    """Where blocks stood in for others in the sketch, read those along the fill's edge into
    `distance`. Returns by how many of the sketch's pixels that edge may still be off."""
    (rows, cols), (_, _, width, height) = distance.shape, raster.box
    if not (grid := raster.stand_ins(raster.box, (rows, cols))):
        return 0
    block_rows, block_cols = raster.first.block_shapes[0]
    down = (np.arange(rows) + 0.5) * height / rows // block_rows
    across = (np.arange(cols) + 0.5) * width / cols // block_cols
    blocks = (down[:, None] * cols * width + across).astype(np.int64)
    done: set[int] = set()
    while due := set(blocks[_edge(_outer_fill(distance <= flat))].tolist()) - done:
        done |= due
        if len(done) * raster.block_bytes > TRACING_BYTES:
            return math.ceil(max(rows / grid[0], cols / grid[1] if grid[1] > 1 else 0))
        for row, col in (divmod(block, cols * width) for block in sorted(due)):
            box = Box(col * block_cols, row * block_rows, block_cols, block_rows)
            tall, wide = np.flatnonzero(down == row), np.flatnonzero(across == col)
            inside = box.intersection(raster.box) or box
            piece = raster.read(bands, Missing(), inside, (len(tall), len(wide)))[0]
            distance[np.ix_(tall, wide)] = distance_from(value, piece)
    return 1


def _solid(mask: Bools) -> Bools:
    """The mask less its specks and threads. What lies along the rim is taken to go on beyond it."""
    opened = grown(shrunk(np.pad(mask, 2, "edge"), 1), 1)[2:-2, 2:-2]
    return grown_within(opened, 3, mask)


def _outer_fill(filled: Bools) -> Bools:
    """The solid areas that hold a corner of the raster or a wide stretch of its rim."""
    from scipy import ndimage

    labels, count = ndimage.label(_solid(filled))
    outer = np.bincount(rim(labels), minlength=count + 1) >= WIDE_RIM_SHARE * rim(labels).size
    outer[_corners(labels)] = True
    outer[0] = False
    return outer[labels]


def _corners(plane: NDArray[Any]) -> NDArray[Any]:
    return plane[[0, 0, -1, -1], [0, -1, 0, -1]]


def _edge(region: Bools) -> Bools:
    """The pixels on either side of a region's border."""
    return _ring(region, 1) | _ring(~region, 1)


def _ring(region: Bools, gap: int) -> Bools:
    """The pixels that lie `gap` pixels outside a region."""
    inner = grown(region, gap - 1)
    return grown(inner, 1) & ~inner


def _ends_abruptly(region: Bools, distance: Floats) -> bool:
    """Saturated cloud, snow and shadow fade into the ground, or fray. A collar does neither."""
    near, far = distance[_ring(region, 1)], distance[_ring(region, 6)]
    if not far.size or near.size > 3 * rim(region).size:
        return False
    # The lower third shows a fringe that lines only some of the edge.
    return bool((np.percentile(near, [30, 50]) >= 0.7 * np.percentile(far, [30, 50])).all())


def _without_inlets(region: Bools) -> Bools:
    """A roof or cloud that touches a straight side of the footprint is an inlet of the region."""
    import shapely
    from scipy import ndimage

    shore = np.argwhere(_ring(region, 1) | _frame(~region))[:, ::-1] + 0.5
    hull = shapely.convex_hull(shapely.linestrings(shore))
    inner = hull.buffer(-1)
    if inner.is_empty:
        return region
    inlets = ndimage.label(region & _drawn(inner, region))[0]
    ashore = grown(~region, 2)
    mouths = ndimage.maximum_filter(inlets, 7)
    straight, ragged = {0}, {0}
    for start, end in _sides(hull):
        cols, rows = np.linspace(start, end, math.ceil(math.dist(start, end)) + 1).astype(int).T
        ruled = len(rows) > LONG_SIDE * min(region.shape) and ashore[rows, cols].mean() > 0.6
        (straight if ruled else ragged).update(mouths[rows, cols])
    ground = np.isin(inlets, list(straight - ragged))
    return region & ~(grown(ground, 2) & _drawn(hull, region))


def _frame(region: Bools) -> Bools:
    """The region's pixels on the rim."""
    return region & np.pad(np.zeros(np.subtract(region.shape, 2), bool), 1, constant_values=True)


def _drawn(polygon: Polygon, like: Bools) -> Bools:
    load_rasterio()
    from rasterio.features import rasterize

    return rasterize([polygon], like.shape, dtype="uint8").astype(bool)


def _sides(polygon: Polygon) -> list[Floats]:
    """The straight stretches of a polygon's outlines, each as its two ends."""
    import shapely

    rings = shapely.get_rings(polygon.simplify(1.5))
    return [np.array(ends) for ring in rings for ends in pairwise(ring.coords)]


def _has_collar_shape(region: Bools, *, white: bool) -> bool:
    """It surrounds the scene, or was cut with a ruler. Wide black is a collar in any shape."""
    from rasterio.features import shapes
    from shapely.geometry import shape

    share = rim(region).mean()
    if share < RIM_SHARE:
        return False
    if _corners(region).sum() >= 3 or (share >= WIDE_RIM_SHARE and not white):
        return True
    size = np.array(region.shape[::-1])
    lengths = np.array(
        [
            math.dist(*side)
            for outline, _ in shapes(region.astype(np.uint8), region)
            for side in _sides(shape(outline))
            if not ((side == 0) | (side == size)).all(0).any() or np.ptp(side, axis=0).all()
        ]
    )
    return bool(lengths[lengths > LONG_SIDE * size.min()].sum() >= 0.7 * lengths.sum())
