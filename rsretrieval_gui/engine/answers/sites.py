"""From score layers to an answer: the sites above a threshold."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Polygon

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.shapes import Point
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.answers.surfaces import score_layers
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.imagery import Georef, Scene
from rsretrieval_gui.imagery.ground import is_located
from rsretrieval_gui.imagery.tracing import outlines


class Site(NamedTuple):
    """Connected ground whose scores all reach the threshold."""

    scene: str
    polygon: Polygon
    """In source pixels."""
    area: float | None
    """In square metres, if the scene has a position."""
    pixels: float
    """The area in source pixels."""
    best: float
    mean: float
    georef: Georef
    """The scene's."""

    @property
    def heart(self) -> Point:
        """A point inside the site, which its centroid may not be."""
        return self.polygon.point_on_surface().coords[0]


def find_sites(
    layers: Sequence[Surface], scenes: Mapping[str, Scene], threshold: float
) -> list[Site]:
    """Largest first, and those with no position last. On a sheet of chips, each chip is a site."""
    sites = [site for layer in layers for site in _sites(layer, scenes[layer.scene], threshold)]
    return sorted(sites, key=lambda site: (-(site.area or 0), -site.pixels, -site.best))


def survey_sites(
    results: Results, threshold: float | None = None
) -> Steps[tuple[list[Surface], list[Site]]]:
    """A search's score layers, and its sites at `threshold` or else at the suggested one."""
    layers = yield from score_layers(results)
    scenes = {layer.scene: results.scene(layer.scene) for layer in layers}
    threshold = suggest_threshold(layers) if threshold is None else threshold
    return layers, find_sites(layers, scenes, threshold)


def total_area(sites: Sequence[Site]) -> float | None:
    """In square metres, with ground that several scenes show counted once.

    Sites with no position are left out. It is None if there are only such sites.
    """
    from pyproj import Proj

    located = sorted((site for site in sites if site.area), key=lambda site: site.scene)
    if not located:
        return None if sites else 0.0
    total = sum(site.area or 0 for site in located)
    if located[0].scene == located[-1].scene:
        return total
    lon, lat = located[0].georef.to_lonlat(located[0].georef.centre)[0]
    equal_area = Proj(proj="laea", lon_0=lon, lat_0=lat, ellps="WGS84")

    def flattened(group: list[Site]) -> shapely.Geometry:
        return shapely.transform(
            shapely.multipolygons([site.polygon for site in group]),
            lambda points: np.column_stack(equal_area(*group[0].georef.to_lonlat(points).T)),
        )

    shapes = [flattened(list(group)) for _, group in groupby(located, lambda site: site.scene)]
    # Bending can make corners that only touched cross, which a buffer of nothing mends.
    shapes = shapely.buffer(shapes, 0)
    return total * shapely.union_all(shapes).area / shapely.area(shapes).sum()


def histogram(layers: Sequence[Surface], bins: int = 64) -> tuple[Ints, Floats]:
    """How many places have each score, and the `bins` + 1 edges of the bins."""
    return np.histogram(scores_in(layers), bins)


def suggest_threshold(layers: Sequence[Surface]) -> float:
    """Otsu's split of the better half of the scores.

    What is sought is seldom half of a scene, and a split of all scores would only part its two
    commonest kinds of ground. For a rare thing, it is at least halfway from median to top.
    """
    scores = np.sort(scores_in(layers))
    scores = scores[len(scores) // 2 :]
    if len(scores) < 2:
        return float(scores.sum())
    below = np.arange(1, len(scores), dtype=float)
    between = np.cumsum(scores - scores.mean())[:-1] ** 2 / (below * below[::-1])
    halfway = (scores[0] + np.quantile(scores, 0.995)) / 2
    return float(max(scores[between.argmax() :][:2].mean(), halfway))


def scores_in(layers: Sequence[Surface]) -> Floats:
    return np.concatenate([[], *(layer.values[np.isfinite(layer.values)] for layer in layers)])


def value_size(layer: Surface) -> Floats:
    """The width and height of one value, in source pixels."""
    return np.divide(layer.box[2:], layer.values.shape[::-1])


def _sites(layer: Surface, scene: Scene, threshold: float) -> list[Site]:
    from scipy import ndimage

    above = layer.values >= np.float64(threshold)
    if not above.any():
        return []
    if scene.chips:
        rows, cols = np.nonzero(above)
        polygons, members = shapely.box(cols, rows, cols + 1, rows + 1), np.arange(len(rows))
    else:
        labels = ndimage.label(above)[0]
        polygons, members = outlines(labels), labels[above] - 1
    scores, best = layer.values[above], np.full(len(polygons), -np.inf, layer.values.dtype)
    np.maximum.at(best, members, scores)
    mean = np.bincount(members, scores) / np.bincount(members)
    polygons = shapely.transform(
        polygons, lambda cells: (cells * value_size(layer) + layer.box[:2]).clip(0, scene.box[2:])
    )
    pixels = shapely.area(polygons)
    kept = pixels > 0
    polygons, pixels, best, mean = polygons[kept], pixels[kept], best[kept], mean[kept]
    areas = [None] * len(polygons)
    if is_located(scene) and len(polygons):
        centres = shapely.get_coordinates(shapely.centroid(polygons))
        areas = (pixels * _pixel_areas(scene.georef, centres)).tolist()
    columns = polygons, areas, pixels.tolist(), best.tolist(), mean.tolist()
    return [Site(scene.name, *row, scene.georef) for row in zip(*columns, strict=True)]


def _pixel_areas(georef: Georef, points: Floats) -> Floats:
    """Square metres of the ellipsoid under the pixel at each of (n, 2) points."""
    from pyproj import Geod

    starts = georef.to_lonlat(np.vstack([points, points]))
    ends = georef.to_lonlat(np.vstack([points + step for step in np.eye(2)]))
    bearings, _, lengths = np.reshape(Geod(ellps="WGS84").inv(*starts.T, *ends.T), (3, 2, -1))
    return lengths.prod(0) * np.abs(np.sin(np.radians(bearings[0] - bearings[1])))
