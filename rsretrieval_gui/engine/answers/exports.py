"""Writing a search's results to files."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from rsretrieval_gui.core.errors import ExistsError, RetrievalError
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.answers.documents import deck_of, report_of
from rsretrieval_gui.engine.answers.score_layer import score_layers
from rsretrieval_gui.engine.answers.tables import hit_table, site_table
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.export.cards import counted
from rsretrieval_gui.export.chip_folder import exported_chips, replacing
from rsretrieval_gui.export.geopackage import claim_layer, is_geopackage
from rsretrieval_gui.export.mosaic import write_mosaic
from rsretrieval_gui.export.rasters import write_chip, write_geomosaic, write_scores
from rsretrieval_gui.export.report import write_report
from rsretrieval_gui.export.targets import require_free, safe_names, spare_sources
from rsretrieval_gui.export.vectors import WRITERS, VectorTable, write_layer
from rsretrieval_gui.imagery.readers import Readers
from rsretrieval_gui.storage.folder import ProjectFolder, is_project


@dataclass(frozen=True)
class _Request:
    results: Results
    work: Work
    """For the notes, the search's name and the sample check."""
    path: Path
    heatmaps: bool
    threshold: float | None
    overwrite: bool

    def claim(self, *paths: Path) -> list[Path]:
        """Raise, before any is written, unless all of `paths` may be."""
        self.spare_sources(*paths)
        for path in paths:
            require_free(path, self.overwrite)
        return list(paths)

    def spare_sources(self, *paths: Path) -> None:
        examples = (example.scene for example in self.results.examples)
        spare_sources(paths, [*self.results.ground.values(), *examples])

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
    work: Work | None = None,
) -> Steps[list[Path]]:
    """Write one of `FORMATS`, by default the first with that extension. Returns the files.

    Sites are cut at `threshold`, or else at `results.threshold`. The report shows the score layer
    and the sites only if a threshold is given here or in the query. Notes come from `work`, which
    by default is the project's as it is saved now.
    """
    path = Path(path)
    write = FORMATS[_choose(path, what)].write
    work = work or _saved_work(results.project)
    threshold = results.query.threshold if threshold is None else threshold
    return (yield from write(_Request(results, work, path, heatmaps, threshold, overwrite)))


def _saved_work(project: Path) -> Work:
    """None of it, if the project has gone since it was searched."""
    if not is_project(project):
        return Work()
    return ProjectFolder(project, create=False, read_only=True).read(Work)


def check_target(path: Path, what: str | None = None, overwrite: bool = False) -> None:
    """Raise what can be foreseen of `export` from the path alone."""
    path = Path(path)
    if FORMATS[_choose(path, what)].extensions and not is_geopackage(path):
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
    deck = yield from deck_of(request.results, request.work, request.heatmaps)
    yield from write_mosaic(request.path, deck)
    return paths


def _hits(request: _Request) -> Steps[list[Path]]:
    return _vectors(request, "hits", hit_table(request.results, request.work))


def _sites(request: _Request) -> Steps[list[Path]]:
    return _vectors(request, "sites", site_table(request.results, request.threshold))


def _vectors(request: _Request, name: str, table: Steps[VectorTable]) -> Steps[list[Path]]:
    """In a GeoPackage each search has layers of its own, which a saved one gives its name."""
    path, query = request.path, request.results.query
    request.spare_sources(path)
    examples = [(example.scene.fingerprint, example.patch) for example in request.results.examples]
    asked = msgspec.json.encode((examples, query.scope), enc_hook=str)
    origin = hashlib.sha256(asked).hexdigest()[:12]
    if path.suffix.lower() == ".gpkg" and (saved := request.work.name_of(query)):
        name = f"{name}_{safe_names([saved])[saved]}"
    name = claim_layer(path, name, request.overwrite, origin)
    write_layer(path, (yield from table)._replace(name=name, origin=origin))
    return [path]


def _scores(request: _Request) -> Steps[list[Path]]:
    paths = request.claim_each(request.results.targets)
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
    if (old := exported_chips(request.path)) and not request.overwrite:
        raise ExistsError(f"{request.path} holds an earlier export of {counted(len(old), 'chip')}.")
    paths = request.claim(
        *(
            request.path / f"{rank:0{digits}}_{names[hit.tile.scene]}.tif"
            for rank, hit in enumerate(hits, 1)
        )
    )
    request.spare_sources(*old)
    by_scene = sorted(zip(hits, paths, strict=True), key=lambda pair: pair[0].tile.scene)
    with replacing(request.path, old) as drafts, closing(Readers()) as readers:
        for done, (hit, path) in enumerate(by_scene, 1):
            reader = readers.of(request.results.scene(hit.tile.scene))
            tags = {"ID": hit.tile.id, "SCORE": str(hit.score)}
            write_chip(drafts / path.name, reader, hit.tile.box, tags)
            yield Progress("Writing the chips", done, len(hits))
    return paths


def _report(request: _Request) -> Steps[list[Path]]:
    paths = request.claim(request.path)
    report = yield from report_of(
        request.results, request.work, request.heatmaps, request.threshold
    )
    write_report(request.path, report)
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
