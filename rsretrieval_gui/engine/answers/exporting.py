"""Writing a search's results to files."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from shapely import Polygon

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.engine.answers.presenting import (
    gallery_of,
    report_of,
)
from rsretrieval_gui.engine.answers.sites import survey_sites
from rsretrieval_gui.engine.answers.surfaces import score_layers
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.export.footprints import footprint
from rsretrieval_gui.export.mosaic import write_mosaic
from rsretrieval_gui.export.rasters import write_chip, write_geomosaic, write_scores
from rsretrieval_gui.export.report import (
    write_report,
)
from rsretrieval_gui.export.targets import (
    require_free,
    safe_names,
    spare_sources,
)
from rsretrieval_gui.export.vectors import WRITERS, Feature, Layer, write_layer
from rsretrieval_gui.imagery import Reader
from rsretrieval_gui.storage.folder import is_project

HIT_FIELDS = {
    **{
        "rank": int,
        "id": str,
        "score": float,
        "likeness": float,
        "scene": str,
        "box": str,
        "lon": float,
    },
    **{"lat": float, "mark": str, "note": str, "transfer": str, "date": str, "file": str},
}
SITE_FIELDS = {
    **{"site": int, "scene": str, "area_m2": float, "area_px": float, "best_score": float},
    **{"mean_score": float, "lon": float, "lat": float, "date": str, "box": str},
}


@dataclass(frozen=True)
class _Request:
    results: Results
    path: Path
    heatmaps: bool
    threshold: float | None
    overwrite: bool

    def claim(self, *paths: Path) -> list[Path]:
        """Raise, before any is written, unless all of `paths` may be."""
        catalogue = self.results.snapshot.catalogue
        scenes = [index.scene for index in catalogue.indexes.values()]
        spare_sources(paths, scenes + [example.scene for example in self.results.examples])
        for path in paths:
            require_free(path, self.overwrite)
        return list(paths)

    def claim_each(self, scenes: Iterable[str]) -> list[Path]:
        """A file for each scene, with its name added if there are several."""
        names, path = safe_names(scenes).values(), self.path
        if not names:
            raise RetrievalError(f"Could not write {path}: the search found nothing.")
        if len(names) == 1:
            return self.claim(path)
        return self.claim(*(path.with_stem(f"{path.stem}_{name}") for name in names))


class Format(NamedTuple):
    title: str
    extensions: tuple[str, ...]
    """The usual one first. A folder has none."""
    write: Callable[[_Request], Steps[list[Path]]]


def export(
    results: Results,
    path: Path,
    what: str | None = None,
    *,
    heatmaps: bool = False,
    threshold: float | None = None,
    overwrite: bool = False,
) -> Steps[list[Path]]:
    """Write one of `FORMATS`, by default the first with that extension. Returns the files.

    Sites are cut at `threshold`, or else at the suggested one. The report shows the score layer
    and the sites only if a threshold is given.
    """
    path = Path(path)
    write = FORMATS[_choose(path, what)].write
    return (yield from write(_Request(results, path, heatmaps, threshold, overwrite)))


def check_target(path: Path, what: str | None = None, overwrite: bool = False) -> None:
    """Raise what can be foreseen of `export` from the path alone."""
    path = Path(path)
    if FORMATS[_choose(path, what)].extensions:
        require_free(path, overwrite)


def check_place(path: Path) -> None:
    """Raise unless the folder of `path` is there and can take it."""
    if not os.path.isdir(path.parent):  # noqa: PTH112 - unlike pathlib, it never raises
        raise RetrievalError(f"Could not write {path}: there is no folder {path.parent}.")
    if path.suffix.lower() == ".json" and is_project(path.parent):
        raise RetrievalError(
            f"Could not write {path}: a project keeps its own .json files there. Use .geojson."
        )


def _choose(path: Path, what: str | None) -> str:
    """The name of the format, once it is known to suit `path`."""
    if what and what not in FORMATS:
        raise RetrievalError(f"'{what}' is not an export: choose from {', '.join(FORMATS)}.")
    check_place(path)
    suffix, names = path.suffix.lower(), [what] if what else list(FORMATS)
    for name in names:
        if suffix in FORMATS[name].extensions:
            return name
    is_folder = os.path.isdir(path)  # noqa: PTH112 - unlike pathlib, it never raises
    if "chips" in names and (what or is_folder or not suffix):
        if os.path.lexists(path) and not is_folder:
            raise RetrievalError(f"Could not write chips into {path}: it is not a folder.")
        return "chips"
    known = dict.fromkeys(suffix for name in names for suffix in FORMATS[name].extensions)
    raise RetrievalError(
        f"Could not write {path}: its extension must be one of {', '.join(known)}"
        + (f" for the {what}." if what else ", or none for a folder of chips.")
    )


def _mosaic(request: _Request) -> Steps[list[Path]]:
    paths = request.claim(request.path)
    yield from write_mosaic(
        request.path, (yield from gallery_of(request.results, request.heatmaps))
    )
    return paths


def _hits(request: _Request) -> Steps[list[Path]]:
    paths, results, features = request.claim(request.path), request.results, []
    for rank, hit in enumerate(results.hits, 1):
        tile, scene = hit.tile, request.results.scene(hit.tile.scene)
        row = (
            *(
                rank,
                tile.id,
                hit.score,
                hit.likeness,
                scene.name,
                str(tile.box),
                *(hit.lonlat or (None, None)),
            ),
            *(hit.mark, results.snapshot.work.notes.get(tile.id), hit.transfer or None),
            *(scene.date, hit.file),
        )
        shape = footprint(scene, Polygon(tile.box.corners))
        features.append(Feature(shape, dict(zip(HIT_FIELDS, row, strict=True))))
        yield Progress("Placing the hits", rank, len(results.hits))
    write_layer(request.path, Layer("hits", HIT_FIELDS, features))
    return paths


def _sites(request: _Request) -> Steps[list[Path]]:
    paths, features = request.claim(request.path), []
    _, sites = yield from survey_sites(request.results, request.threshold)
    for number, site in enumerate(sites, 1):
        scene = request.results.scene(site.scene)
        row = (
            *(number, site.scene, site.area, site.pixels, site.best, site.mean),
            *(*(scene.lonlat(site.heart) or (None, None)), scene.date),
            str(Patch(site.scene, tuple(site.polygon.exterior.coords)).box),
        )
        shape = footprint(scene, site.polygon)
        features.append(Feature(shape, dict(zip(SITE_FIELDS, row, strict=True))))
        yield Progress("Placing the sites", number, len(sites))
    write_layer(request.path, Layer("sites", SITE_FIELDS, features))
    return paths


def _scores(request: _Request) -> Steps[list[Path]]:
    paths = request.claim_each(request.results.matchers)
    layers = yield from score_layers(request.results)
    for done, (path, layer) in enumerate(zip(paths, layers, strict=True), 1):
        write_scores(path, request.results.scene(layer.scene), layer)
        yield Progress("Writing the score layers", done, len(paths))
    return paths


def _geomosaic(request: _Request) -> Steps[list[Path]]:
    tiles = [hit.tile for hit in request.results.hits]
    names = dict.fromkeys(tile.scene for tile in tiles)
    paths = request.claim_each(names)
    for path, name in zip(paths, names, strict=True):
        boxes = [tile.box for tile in tiles if tile.scene == name]
        yield from write_geomosaic(path, request.results.scene(name), boxes)
    return paths


def _chips(request: _Request) -> Steps[list[Path]]:
    hits = request.results.hits
    if not hits:
        raise RetrievalError(f"Could not write {request.path}: the search found nothing.")
    names, digits = safe_names(hit.tile.scene for hit in hits), max(3, len(str(len(hits))))
    paths = request.claim(
        *(
            request.path / f"{rank:0{digits}}_{names[hit.tile.scene]}.tif"
            for rank, hit in enumerate(hits, 1)
        )
    )
    try:
        request.path.mkdir(exist_ok=True)
    except OSError as error:
        raise RetrievalError(f"Could not make {request.path}: {error.strerror}.") from error
    by_scene = sorted(zip(hits, paths, strict=True), key=lambda pair: pair[0].tile.scene)
    for name, group in groupby(enumerate(by_scene, 1), lambda item: item[1][0].tile.scene):
        with Reader(request.results.scene(name)) as reader:
            for done, (hit, path) in group:
                write_chip(path, reader, hit.tile.box, {"ID": hit.tile.id, "SCORE": str(hit.score)})
                yield Progress("Writing the chips", done, len(hits))
    return paths


def _report(request: _Request) -> Steps[list[Path]]:
    paths, results = request.claim(request.path), request.results
    write_report(request.path, (yield from report_of(results, request.heatmaps, request.threshold)))
    return paths


FORMATS = {
    "mosaic": Format("Mosaic of the hits", (".png", ".pdf", ".jpg", ".jpeg"), _mosaic),
    "hits": Format("Hits", tuple(WRITERS), _hits),
    "sites": Format("Sites", tuple(WRITERS), _sites),
    "scores": Format("Score layer", (".tif", ".tiff"), _scores),
    "chips": Format("Georeferenced chips", (), _chips),
    "geomosaic": Format("Georeferenced mosaic", (".tif", ".tiff"), _geomosaic),
    "report": Format("Report", (".html", ".htm"), _report),
}
