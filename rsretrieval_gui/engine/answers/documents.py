"""A search's results as people read them: a deck of cards, and a report."""

import math
import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from rsretrieval_gui.core.framing import framed
from rsretrieval_gui.core.positions import format_position
from rsretrieval_gui.core.shapes import Box, Point, Tile
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.core.wording import score_text
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.answers.heatmaps import match_maps, on_one_scale
from rsretrieval_gui.engine.answers.sites import Site, site_outlines, survey_sites, total_area
from rsretrieval_gui.engine.query.results import Hit, Results
from rsretrieval_gui.export.cards import SIDE, Card, CardDeck, boxed, counted, spotlit
from rsretrieval_gui.export.colours import overlay
from rsretrieval_gui.export.report import HtmlReport, LabelledPatch, SceneMap, SiteRow, SiteTable
from rsretrieval_gui.imagery import Reader, Scene
from rsretrieval_gui.imagery.paths import is_url
from rsretrieval_gui.imagery.readers import Readers

MOST_CARDS = 1000
MOST_OVERVIEWS, OVERVIEW_SIDE = 12, 1000
MOST_SITE_ROWS = 25
HEAT_OPACITY = 0.5
LABEL_GAP = 1 / 30
"""The least distance between the labels of things, as a share of their scene's width."""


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
    if results.count:  # The hits' own boxes show the things, which a tint would hide.
        layers, sites = [], []
    cut = results.threshold if threshold is None else threshold
    overviews, tinted = (yield from _overviews(results, layers, sites, cut)), bool(layers)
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
    query, things = results.query, results.count is not None
    hits = results.hits[:MOST_CARDS]
    tiles = [hit.tile for hit in hits] + list(query.wrong)
    maps = match_maps(results, tiles) if heatmaps else {}
    examples, cards, noted = [], [], {hit.tile: work.noted(hit.views) for hit in hits}
    with closing(Readers()) as readers:

        def card(scene: Scene, tile: Tile, around: Box, label: str, score: str = "") -> Card:
            pixels = readers.thumbnail(scene, around, SIDE)
            if tile in maps:
                pixels = overlay(pixels, around, maps[tile], HEAT_OPACITY)
            if around != tile.box:
                pixels = boxed(pixels, around, tile.box)
            place, note = _place(scene, tile.box.centre), work.note_on(noted.get(tile, tile))
            return Card(pixels, label, scene.name, place, score, query.mark_of(tile), note)

        for example in results.examples:
            around = framed(example.box, is_thing=True, on_sheet=False) if things else example.box
            whole = card(example.scene, Tile(example.scene.name, example.box), around, "Query")
            lit = spotlit(whole.pixels, around, example.patch)
            is_outline = example.patch.outline != example.box.corners
            examples.append(whole._replace(pixels=lit) if is_outline or not things else whole)
        for rank, tile in enumerate(tiles, 1):
            scene, label, score = results.scene(tile.scene), "Wrong", ""
            if rank <= len(hits):
                label, score = str(rank), score_text(hits[rank - 1].score, things)
            around = framed(tile.box, is_thing=things, on_sheet=bool(scene.chips))
            cards.append(card(scene, tile, around, label, score))
            yield Progress("Reading the hits", rank, len(tiles))
    title, count = work.name_of(query) or "Search results", str(results.count or "")
    return CardDeck(title, _summary(results, examples), examples, cards, bool(maps), count)


def _summary(results: Results, examples: list[Card]) -> list[str]:
    query, first, more = results.query, examples[0], len(examples) - 1
    found, scenes = counted(len(results.hits), "hit"), counted(len(results.targets), "scene")
    if len(results.hits) > MOST_CARDS:
        found = f"The best {MOST_CARDS:,} of {found}"
    if results.count:
        found += f" in {scenes}, each with its chance of being right"
    else:
        found += f" among {counted(results.searched, 'tile')} in {scenes}"
    if results.unseen:
        found += f". {max(results.unseen, 0.01):.0%} of the ground is not counted"
    summary = [
        f"Query: {first.scene}, {first.place}" + (f", and {more} more" if more else ""),
        found,
    ]
    if query.relevant or query.wrong:
        summary.append(f"Marked: {len(query.relevant)} relevant, {len(query.wrong)} wrong")
    return summary


def _overviews(
    results: Results, layers: list[Surface], sites: list[Site], cut: float
) -> Steps[list[SceneMap]]:
    """Of the query's scenes, and of those with the best hits."""
    query = results.query

    def labelled(rank: int, hit: Hit) -> LabelledPatch:
        if results.count and not hit.mark and hit.score < cut:
            return LabelledPatch(hit.tile.patch, "", "doubtful")
        return LabelledPatch(hit.tile.patch, str(rank), hit.mark or "hit")

    outlines = [
        *(LabelledPatch(patch, "Q", "query") for patch in query.patches),
        *(labelled(rank, hit) for rank, hit in enumerate(results.hits[:MOST_CARDS], 1)),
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
        own = _uncrowded(own, LABEL_GAP * scene.width) if results.count else own
        polygons = outlined.get(scene.name, [])
        overviews.append(SceneMap(scene, pixels, own, polygons))
    return overviews


def _uncrowded(outlines: list[LabelledPatch], gap: float) -> list[LabelledPatch]:
    """Of things that lie close together, only the first keeps its label."""
    places: list[Point] = []
    kept = []
    for outline in outlines:
        centre = outline.patch.box.centre
        crowded = any(math.dist(centre, place) < gap for place in places)
        if outline.label and not crowded:
            places.append(centre)
        kept.append(outline._replace(label="") if crowded else outline)
    return kept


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
