"""A search's results as people read them: a deck of cards, and a report."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from rsretrieval_gui.core.positions import format_position
from rsretrieval_gui.core.shapes import Point, Tile
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.answers.heatmaps import match_maps, on_one_scale
from rsretrieval_gui.engine.answers.sites import Site, site_outlines, survey_sites, total_area
from rsretrieval_gui.engine.query.results import Results
from rsretrieval_gui.export.cards import SIDE, Card, CardDeck, counted, spotlit
from rsretrieval_gui.export.colours import overlay
from rsretrieval_gui.export.report import HtmlReport, LabelledPatch, SceneMap, SiteRow, SiteTable
from rsretrieval_gui.imagery import Reader, Scene
from rsretrieval_gui.imagery.paths import is_url
from rsretrieval_gui.imagery.readers import Readers

MOST_CARDS = 1000
MOST_OVERVIEWS, OVERVIEW_SIDE = 12, 1000
MOST_SITE_ROWS = 25
HEAT_OPACITY = 0.5


def report_of(
    results: Results, work: Work, heatmaps: bool, threshold: float | None
) -> Steps[HtmlReport]:
    table = None
    deck = yield from deck_of(results, work, heatmaps)
    layers: list[Surface] = []
    sites: list[Site] = []
    if threshold is not None:
        layers, sites = yield from survey_sites(results, threshold)
        rows = [
            SiteRow(
                s.scene,
                _place(results.scene(s.scene), s.representative_point),
                s.area,
                s.pixels,
                s.best,
                s.mean,
            )
            for s in sites[:MOST_SITE_ROWS]
        ]
        estimate = work.estimate(results.query, results.targets, threshold)
        table = SiteTable(len(sites), total_area(sites), rows, threshold, estimate)
    scenes = [
        *(example.scene for example in results.examples),
        *map(results.scene, results.targets),
    ]
    sources = list({scene.path: scene for scene in scenes}.values())
    overviews, tinted = (yield from _overviews(results, layers, sites)), bool(layers)
    every = [*scenes, *results.ground.values()]
    notes = [_without_folders(note, every) for note in results.notes]
    return HtmlReport(deck, _method(results), notes, overviews, tinted, table, sources)


def _without_folders(note: str, scenes: Iterable[Scene]) -> str:
    """A report is handed on, so it names files, but not where the analyst keeps them."""
    folders = {Path(scene.path).parent for scene in scenes if not is_url(scene.path)}
    for folder in sorted(folders, reverse=True):  # Each comes before the folders that hold it.
        note = note.replace(f"{folder}{os.sep}", "")
    return note


def _place(scene: Scene, point: Point) -> str:
    if lonlat := scene.lonlat(point):
        return format_position(lonlat)
    if scene.chips and (index := scene.chips.at(*point)) is not None:
        return scene.chips.files[index]
    return f"column {point[0]:,.0f}, row {point[1]:,.0f}"


def deck_of(results: Results, work: Work, heatmaps: bool) -> Steps[CardDeck]:
    query = results.query
    hits = results.hits[:MOST_CARDS]
    tiles = [hit.tile for hit in hits] + list(query.wrong)
    maps = match_maps(results, tiles) if heatmaps else {}
    examples, cards, noted = [], [], {hit.tile: work.noted(hit.views) for hit in hits}
    with closing(Readers()) as readers:

        def card(scene: Scene, tile: Tile, label: str, score: float | None = None) -> Card:
            pixels = readers.thumbnail(scene, tile.box, SIDE)
            if tile in maps:
                pixels = overlay(pixels, tile.box, maps[tile], HEAT_OPACITY)
            place, note = _place(scene, tile.box.centre), work.note_on(noted.get(tile, tile))
            return Card(pixels, label, scene.name, place, score, query.mark_of(tile), note)

        for example in results.examples:
            whole = card(example.scene, Tile(example.scene.name, example.box), "Query")
            pixels = spotlit(whole.pixels, example.box, example.patch)
            examples.append(whole._replace(pixels=pixels))
        for rank, tile in enumerate(tiles, 1):
            caption = (str(rank), hits[rank - 1].score) if rank <= len(hits) else ("Wrong", None)
            cards.append(card(results.scene(tile.scene), tile, *caption))
            yield Progress("Reading the hits", rank, len(tiles))
    first, more = examples[0], len(examples) - 1
    found = counted(len(results.hits), "hit")
    if len(hits) < len(results.hits):
        found = f"The best {len(hits):,} of {found}"
    summary = [
        f"Query: {first.scene}, {first.place}" + (f", and {more} more" if more else ""),
        f"{found} among {counted(results.searched, 'tile')} "
        f"in {counted(len(results.targets), 'scene')}",
    ]
    if query.relevant or query.wrong:
        summary.append(f"Marked: {len(query.relevant)} relevant, {len(query.wrong)} wrong")
    return CardDeck(work.name_of(query) or "Search results", summary, examples, cards, bool(maps))


def _overviews(results: Results, layers: list[Surface], sites: list[Site]) -> Steps[list[SceneMap]]:
    """Of the query's scenes, and of those with the best hits."""
    query = results.query
    outlines = [
        *(LabelledPatch(patch, "Q", "query") for patch in query.patches),
        *(
            LabelledPatch(hit.tile.patch, str(rank), hit.mark or "hit")
            for rank, hit in enumerate(results.hits[:MOST_CARDS], 1)
        ),
        *(LabelledPatch(tile.patch, "", "wrong") for tile in query.wrong),
    ]
    heat = {layer.scene: layer for layer in on_one_scale(layers)}
    names = dict.fromkeys([*(o.patch.scene for o in outlines), *(site.scene for site in sites)])
    scenes = [scene for scene in map(results.scene, names) if not scene.chips][:MOST_OVERVIEWS]
    overviews, outlined = [], site_outlines(sites, results.ground)
    for done, scene in enumerate(scenes):
        yield Progress("Drawing the overview", done, len(scenes))
        with Reader(scene) as reader:
            pixels = reader.thumbnail(scene.box, OVERVIEW_SIDE)
        if scene.name in heat:
            pixels = overlay(pixels, scene.box, heat[scene.name], HEAT_OPACITY)
        own = [outline for outline in outlines if outline.patch.scene == scene.name]
        polygons = outlined.get(scene.name, [])
        overviews.append(SceneMap(scene, pixels, own, polygons))
    return overviews


def _method(results: Results) -> dict[str, str]:
    method, scope = results.query.method, results.query.scope
    bridges = {(t.map.scene.modality, t.scorer.bridge.name) for t in results.targets.values()}
    choices = {
        "Features": results.features,
        "Metric": method.metric,
        "Feedback": method.feedback,
        "Transfer": "; ".join(f"{name}, to {target}" for target, name in sorted(bridges) if name),
        "Class": method.class_name,
        "Codes": method.codes,
        "Only the scenes": ", ".join(scope.scenes),
        "Only the modalities": ", ".join(scope.modalities),
        "Since": scope.since,
        "Until": scope.until,
        "Only the area": scope.area and f"within {scope.area.box} on {scope.area.scene}",
    }
    return {name: choice for name, choice in choices.items() if choice}
