"""From score layers to an answer: the sites above a threshold."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from rsretrieval_gui.core.arrays import Floats, Ints
from rsretrieval_gui.core.shapes import Point
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.engine.answers.score_layer import score_layers
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import Ground, is_located, pixel_areas
from rsretrieval_gui.imagery.tracing import outlines
from rsretrieval_gui.search.thresholds import upper_otsu

SEAM = 0.25
"""The gap, in values of a layer, that parts of a site in two scenes may have between them."""


class Site(NamedTuple):
    """One thing, or else connected ground in however many scenes, that reaches the threshold."""

    scene: str
    """The one that leads: of the example's sensor if it can be, and showing the most of it."""
    polygon: Polygon | MultiPolygon
    """In that scene's source pixels. It runs past the scene's edge where the site does."""
    area: float | None
    """In square metres, if the scene has a position."""
    best: float
    mean: float
    also: tuple[str, ...] = ()
    """The other searched scenes that show its ground."""

    @property
    def pixels(self) -> float:
        """The area in source pixels."""
        return self.polygon.area

    @property
    def representative_point(self) -> Point:
        """A point inside the site, which its centroid may not be."""
        return self.polygon.point_on_surface().coords[0]


def survey_sites(
    results: Results, threshold: float | None = None
) -> Steps[tuple[list[Surface], list[Site]]]:
    """A search's score layers, and its sites at `threshold` or else at `results.threshold`."""
    layers = yield from score_layers(results)
    threshold = results.threshold if threshold is None else threshold
    return layers, find_sites(layers, results.ground, threshold)


def find_sites(
    layers: Sequence[Surface], scenes: Mapping[str, Scene], threshold: float
) -> list[Site]:
    """Largest first, and those with no position last; or where they are things, likeliest first.

    On a sheet of chips, each chip is a site.
    """
    ground, by_scene = Ground.of(scenes), {layer.scene: layer for layer in layers}
    spread = [layer for layer in layers if layer.things is None]
    parts = [part for layer in spread for part in _parts(layer, ground[layer.scene], threshold)]
    sites = [_joined(group, by_scene, ground) for group in _places(parts, by_scene, ground)]
    sites += [
        Site(layer.scene, shapely.box(col, row, col + width, row + height), None, chance, chance)
        for layer in layers
        if layer.things is not None
        for col, row, width, height, chance in layer.things[
            layer.things[:, 4] >= threshold
        ].tolist()
    ]
    sites = [
        site
        for name, own in _by_scene(sites).items()
        for site in _measured([sites[number] for number in own], name, by_scene, ground)
    ]
    if not spread:
        return sorted(sites, key=lambda site: -site.best)
    return sorted(sites, key=lambda site: (-(site.area or 0), -site.pixels, -site.best))


def total_area(sites: Sequence[Site]) -> float | None:
    """In square metres. Sites with no position are left out, and if all are, it is None."""
    areas = [site.area for site in sites if site.area]
    return sum(areas) if areas or not sites else None


def site_outlines(sites: Sequence[Site], ground: Ground) -> dict[str, list[Polygon]]:
    """By scene, and in its pixels: the polygons of all the sites that it shows."""
    shapes = defaultdict(list)
    for site in sites:
        for name in (site.scene, *site.also):
            shapes[site.scene, name].append(site.polygon)
    found = defaultdict[str, list[Polygon]](list)
    for (source, name), own in shapes.items():
        found[name] += shapely.get_parts(_reprojected(own, ground, source, name)).tolist()
    return found


def histogram(layers: Sequence[Surface], bins: int = 64) -> tuple[Ints, Floats]:
    """How many places have each score, and the `bins` + 1 edges of the bins."""
    return np.histogram(scores_in(layers), bins)


def suggest_threshold(layers: Sequence[Surface]) -> float:
    """From these layers' scores. `Results.threshold` has one that added scenes don't move."""
    return upper_otsu(scores_in(layers))


def scores_in(layers: Sequence[Surface]) -> Floats:
    counted = (layer.counted if layer.things is None else layer.things[:, 4] for layer in layers)
    return np.concatenate([[], *(values[np.isfinite(values)] for values in counted)])


def _parts(layer: Surface, scene: Scene, threshold: float) -> list[Site]:
    """What one scene shows of the sites."""
    from scipy import ndimage

    above = layer.counted >= np.float64(threshold)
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
        polygons, lambda cells: (cells * layer.step + layer.box[:2]).clip(0, scene.box[2:])
    )
    found = zip(polygons, best.tolist(), mean.tolist(), strict=True)
    return [Site(scene.name, shape, None, top, usual) for shape, top, usual in found if shape.area]


def _places(parts: list[Site], layers: Mapping[str, Surface], ground: Ground) -> list[list[Site]]:
    """The parts in groups that overlap, or that meet along more than a corner."""
    numbers, links = _by_scene(parts), []
    for name, own in numbers.items():
        if not (others := [o for o in ground.neighbours(name) if o > name and o in numbers]):
            continue
        side = layers[name].step.min()
        widened = _widened([parts[n].polygon for n in own], SEAM * side)
        tree = shapely.STRtree(widened)
        for other in others:
            theirs = _reprojected([parts[n].polygon for n in numbers[other]], ground, other, name)
            there, here = tree.query(theirs, "intersects")
            shared = shapely.area(shapely.intersection(widened[here], theirs[there]))
            least = np.minimum(0.4 * SEAM * side**2, shapely.area(theirs[there]) / 2)
            links.append(np.c_[np.take(own, here), np.take(numbers[other], there)][shared > least])
    if not links:
        return [[part] for part in parts]
    from scipy.sparse import coo_array, csgraph

    ends = np.vstack(links).T
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(parts),) * 2)
    places = defaultdict(list)
    for part, place in zip(parts, csgraph.connected_components(graph, False)[1], strict=True):
        places[place].append(part)
    return list(places.values())


def _joined(parts: list[Site], layers: Mapping[str, Surface], ground: Ground) -> Site:
    if len(parts) == 1:
        return parts[0]
    sizes = [part.pixels * np.prod(ground[part.scene].georef.pixel_size or 1) for part in parts]
    ranks = [
        (layers[part.scene].own_sensor, size, part.best)
        for part, size in zip(parts, sizes, strict=True)
    ]
    lead = parts[ranks.index(max(ranks))].scene
    seam = SEAM * layers[lead].step.min()
    shapes = [_reprojected([part.polygon], ground, part.scene, lead)[0] for part in parts]
    whole = _widened([shapely.union_all(_widened(shapes, seam))], -seam)[0]
    mean = float(np.average([part.mean for part in parts], weights=sizes))
    also = tuple(dict.fromkeys(part.scene for part in parts if part.scene != lead))
    return Site(lead, whole, None, max(part.best for part in parts), mean, also)


def _measured(
    sites: list[Site], name: str, layers: Mapping[str, Surface], ground: Ground
) -> list[Site]:
    """Sites led by one scene, with their areas, and with the scenes that show their ground."""
    if not is_located(ground[name]):
        return sites
    polygons = [site.polygon for site in sites]
    points = shapely.get_coordinates(shapely.point_on_surface(polygons))
    areas = shapely.area(polygons) * pixel_areas(ground[name], points)
    views = {
        other: np.isfinite(layers[other].at(ground.reproject(points, name, other)))
        for other in ground.neighbours(name)
        if other in layers
    }
    return [
        site._replace(
            area=area,
            also=tuple(dict.fromkeys([*site.also, *(o for o in views if views[o][number])])),
        )
        for number, (site, area) in enumerate(zip(sites, areas.tolist(), strict=True))
    ]


def _by_scene(sites: Sequence[Site]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for number, site in enumerate(sites):
        numbers[site.scene].append(number)
    return dict(numbers)


def _reprojected(shapes: list[Polygon], ground: Ground, source: str, target: str) -> np.ndarray:
    """Bending can make corners that only touched cross, which a buffer of nothing mends."""
    if source == target:
        return np.array(shapes, object)
    moved = shapely.transform(shapes, partial(ground.reproject, source=source, target=target))
    placed = [np.isfinite(shapely.get_coordinates(shape)).all() for shape in moved]
    return shapely.buffer(np.where(placed, moved, Polygon()), 0)


def _widened(shapes: list[Polygon], margin: float) -> np.ndarray:
    return shapely.buffer(shapes, margin, join_style="mitre")
