"""A search's hits and sites as the layers of a vector file."""

from shapely import Polygon

from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.answers.sites import survey_sites
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.export.footprints import footprint
from rsretrieval_gui.export.vectors import Feature, VectorTable
from rsretrieval_gui.imagery.paths import relative_to

HIT_FIELDS = {
    "rank": int, "id": str, "score": float, "scene": str, "box": str,
    "lon": float, "lat": float, "mark": str, "note": str, "transfer": str, "date": str, "file": str,
    "also": str,
}  # fmt: skip
SITE_FIELDS = {
    "site": int, "scene": str, "area_m2": float, "area_px": float, "best_score": float,
    "mean_score": float, "lon": float, "lat": float, "date": str, "box": str, "also": str,
}  # fmt: skip


def hit_table(results: Results, work: Work) -> Steps[VectorTable]:
    features = []
    for rank, hit in enumerate(results.hits, 1):
        tile, scene = hit.tile, results.scene(hit.tile.scene)
        lon, lat = hit.lonlat or (None, None)
        row = {
            "rank": rank,
            "id": tile.id,
            "score": hit.score,
            "scene": scene.name,
            "box": str(tile.box),
            "lon": lon,
            "lat": lat,
            "mark": hit.mark,
            "note": work.note_on(work.noted(hit.views)) or None,
            "transfer": hit.transfer or None,
            "date": scene.date,
            # The table is handed on, so a chip's path starts inside its collection.
            "file": hit.file and relative_to(scene.path, hit.file),
            "also": "; ".join(view.id for view in hit.also) or None,
        }
        features.append(Feature(footprint(scene, Polygon(tile.box.corners)), row))
        yield Progress("Placing the hits", rank, len(results.hits))
    return VectorTable("hits", HIT_FIELDS, features)


def site_table(results: Results, threshold: float | None) -> Steps[VectorTable]:
    _, sites = yield from survey_sites(results, threshold)
    features = []
    for number, site in enumerate(sites, 1):
        scene = results.scene(site.scene)
        lon, lat = scene.lonlat(site.representative_point) or (None, None)
        row = {
            "site": number,
            "scene": site.scene,
            "area_m2": site.area,
            "area_px": site.pixels,
            "best_score": site.best,
            "mean_score": site.mean,
            "lon": lon,
            "lat": lat,
            "date": scene.date,
            "box": str(Patch(site.scene, tuple(site.polygon.envelope.exterior.coords)).box),
            "also": "; ".join(site.also) or None,
        }
        features.append(Feature(footprint(scene, site.polygon), row))
        yield Progress("Placing the sites", number, len(sites))
    return VectorTable("sites", SITE_FIELDS, features)
