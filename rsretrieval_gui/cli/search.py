"""The search command."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from msgspec import Struct
from msgspec.structs import replace

from rsretrieval_gui.cli.console import (
    DeviceName,
    Json,
    Overwrite,
    ProjectPath,
    parse_look,
    say,
    show,
    with_progress,
)
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Metric, Query
from rsretrieval_gui.core.shapes import Box, Patch, Tile
from rsretrieval_gui.core.wording import score_text

if TYPE_CHECKING:
    from rsretrieval_gui.engine.project import Project
    from rsretrieval_gui.engine.query.results import Results
    from rsretrieval_gui.search.count import Count

S = TypeVar("S", bound=Struct)
BOX = "COL,ROW,WIDTH,HEIGHT"


def _many(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=f"{help} May be repeated.")


def _date(help: str) -> Any:
    return typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=help)


def search(
    project_path: ProjectPath,
    scene: Annotated[str | None, typer.Option(metavar="NAME", help="Where the example is.")] = None,
    box: Annotated[list[str] | None, _many(metavar=BOX, help="The example, in pixels.")] = None,
    polygon: Annotated[
        list[str] | None, _many(metavar='"COL,ROW COL,ROW ..."', help="The example's outline.")
    ] = None,
    image: Annotated[str | None, typer.Option(metavar="FILE", help="The example.")] = None,
    image_modality: Annotated[str | None, typer.Option(help="Default: guessed.")] = None,
    saved: Annotated[str | None, typer.Option(metavar="NAME", help="Run a saved search.")] = None,
    within: Annotated[
        list[str] | None, _many("--in", metavar="NAME", help="A scene to search.")
    ] = None,
    modality: Annotated[
        list[str] | None, _many(metavar="NAME", help="A modality to search.")
    ] = None,
    since: Annotated[datetime | None, _date("Only scenes from this day on.")] = None,
    until: Annotated[datetime | None, _date("Only scenes up to this day.")] = None,
    area: Annotated[
        str | None, typer.Option(metavar=BOX, help="Only this part of --scene's ground.")
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, help="How many hits. Default: 100, or all that are counted if more."),
    ] = None,
    look: Annotated[
        str | None,
        typer.Option(
            metavar="N|all",
            help="How many of the best places the stronger network sees. 0 gives the first "
            "ranking alone. Saved with the search.",
        ),
    ] = None,
    relevant: Annotated[list[str] | None, _many(metavar="ID", help="A hit that is right.")] = None,
    wrong: Annotated[list[str] | None, _many(metavar="ID", help="A hit that is wrong.")] = None,
    preset: Annotated[str | None, typer.Option(help="cm-cbir, fchnn, dcc or idlh.")] = None,
    feedback: Annotated[str | None, typer.Option(help="learned, average, rocchio or none.")] = None,
    transfer: Annotated[str | None, typer.Option(help="learned, difference or none.")] = None,
    class_name: Annotated[str | None, typer.Option("--class", help="For difference.")] = None,
    codes: Annotated[str | None, typer.Option(metavar="NAME", help="Trained codes.")] = None,
    metric: Annotated[Metric | None, typer.Option()] = None,
    whole_tiles: Annotated[
        bool, typer.Option("--whole-tiles", help="Hits are the index's tiles.")
    ] = False,
    threshold: Annotated[
        float | None, typer.Option(help="Also find sites above this score. Saved with the search.")
    ] = None,
    exports: Annotated[
        list[str] | None,
        _many(
            "--export",
            metavar="[WHAT=]FILE",
            help="The extension decides: .png or .pdf mosaic; .geojson, .gpkg, .kml or .csv hits; "
            ".tif score layer; .html report; a folder of chips. WHAT may be sites or geomosaic.",
        ),
    ] = None,
    heatmaps: Annotated[bool, typer.Option("--heatmaps", help="On the mosaic.")] = False,
    overwrite: Overwrite = False,
    save: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Save it with its marks, or add them to that search."),
    ] = None,
    device: DeviceName = None,
    as_json: Json = False,
) -> None:
    """Find and count the things that are like an example, or rank tiles by their likeness."""
    from rsretrieval_gui.engine.choices import find_preset
    from rsretrieval_gui.engine.index.feature_map import box_inside
    from rsretrieval_gui.engine.project import Project
    from rsretrieval_gui.imagery.paths import is_url

    if (box or polygon or area) and not scene:
        raise RetrievalError("Say with --scene which scene the pixels are of.")
    if not (box or polygon or image or saved):
        raise RetrievalError("Give the example: --scene and --box, or --image, or --saved.")
    patches = [Patch.from_box(scene or "", Box.parse(text)) for text in box or ()]
    patches += [_parse_polygon(scene or "", text) for text in polygon or ()]
    budget = None if look is None else parse_look(look)
    targets = _targets(exports or [], overwrite)

    with Project(project_path, read_only=not save, device=device) as project:
        query = _saved(project, saved) if saved else Query()
        scope = _changed(
            query.scope,
            scenes=tuple(within or ()),
            modalities=tuple(modality or ()),
            since=since and since.date().isoformat(),
            until=until and until.date().isoformat(),
            area=area and Patch.from_box(scene or "", Box.parse(area)),
        )
        method = _changed(
            find_preset(preset).method if preset else query.method,
            feedback=feedback,
            transfer=transfer,
            class_name=class_name,
            codes=codes,
            metric=metric,
            whole_tiles=whole_tiles,
        )
        query = query.with_method(method, project.basis if preset else None)
        query = _changed(
            query if threshold is None else replace(query, threshold=threshold),
            patches=tuple(patches),
            image=image and (image if is_url(image) else str(Path(image).absolute())),
            image_modality=image_modality,
            top=top,
            scope=scope,
        )
        query = query if budget is None else replace(query, look=budget)
        query = replace(query, image_outline=()) if image else query
        query = query.marked("relevant", *map(Tile.from_id, relevant or ()))
        query = query.marked("wrong", *map(Tile.from_id, wrong or ()))
        for tile in map(Tile.from_id, (*(relevant or ()), *(wrong or ()))):
            box_inside(project.scene(tile.scene), tile.patch)  # Raises for one outside its scene.
        if query.has_example:
            query = replace(query, lost_example=None)
        if save:
            query = project.prepare_search(save, query, overwrite=overwrite or save == saved)
        results = _searched(project, query, device)
        if save:
            project.work = project.work.with_search(save, query, overwrite=True)
        say(*project.notes, *results.notes, *_moved(project))
        hits = [hit.to_json() for hit in results.hits]
        questions = [hit.tile.id for hit in results.questions]
        answer: dict[str, Any] = {"results": hits, "ask": questions, "notes": results.notes}
        answer |= {"count": results.count and _count(results.count), "unseen": results.unseen}
        if query.threshold is not None:
            answer["sites"] = _count_sites(results)
        for path, what in targets:
            from rsretrieval_gui.engine.answers.exports import export

            steps = export(results, path, what, heatmaps=heatmaps, overwrite=overwrite)
            answer.setdefault("files", []).extend(map(str, with_progress(steps)))
            say(f"Wrote {path}")
    opening = [str(results.count)] if results.count else []
    lines = (_line(rank, hit, bool(results.count)) for rank, hit in enumerate(hits, 1))
    show(as_json, answer, "\n".join([*opening, *lines]))


def _changed(value: S, **options: object) -> S:
    return replace(value, **{name: option for name, option in options.items() if option})


def _parse_polygon(scene: str, text: str) -> Patch:
    try:
        numbers = [float(part) for part in text.replace(",", " ").split()]
        outline = tuple(zip(numbers[::2], numbers[1::2], strict=True))
        return Patch(scene, outline)
    except (ValueError, RetrievalError):
        raise RetrievalError(f"'{text}' is not a polygon: give three or more COL,ROW.") from None


def _saved(project: "Project", name: str) -> Query:
    if name not in project.work.searches:
        known = ", ".join(project.work.searches) or "none yet"
        raise RetrievalError(f"The project has no saved search '{name}'. There are: {known}.")
    return project.work.searches[name]


def _targets(exports: list[str], overwrite: bool) -> list[tuple[Path, str | None]]:
    if not exports:
        return []
    from rsretrieval_gui.engine.answers.exports import FORMATS, check_target

    targets: list[tuple[Path, str | None]] = []
    for text in exports:
        what, _, rest = text.partition("=")
        targets.append((Path(rest), what) if rest and what in FORMATS else (Path(text), None))
        check_target(*targets[-1], overwrite)
    for path, count in Counter(path.absolute() for path, _ in targets).items():
        if count > 1 and path.suffix.lower() != ".gpkg":
            raise RetrievalError(f"{path} can hold only one export. A GeoPackage holds several.")
    return targets


def _searched(project: "Project", query: Query, device: str | None) -> "Results":
    """A search takes the project's lock only if it has something to mend or add to the index."""
    from rsretrieval_gui.engine.project import Project

    results = with_progress(project.searching(query))
    if not (results.improvable and project.folder.read_only):
        return results
    with Project.open(project.path, device=device) as writer:
        return results if writer.folder.read_only else with_progress(writer.searching(query))


def _moved(project: "Project") -> list[str]:
    return [
        f"{scene.path} is no longer there. Say where it is with: rsretrieval scenes PROJECT "
        f'"{scene.name}" --locate PATH'
        for scene in project.scenes.values()
        if project.status(scene) == "missing"
    ]


def _count_sites(results: "Results") -> dict[str, Any]:
    from rsretrieval_gui.engine.answers.sites import survey_sites, total_area

    _, sites = with_progress(survey_sites(results))
    say(f"{len(sites)} site(s) score {results.threshold:g} or more.")
    return {"count": len(sites), "threshold": results.threshold, "square_metres": total_area(sites)}


def _count(count: "Count") -> dict[str, Any]:
    return {key: getattr(count, key) for key in ("confirmed", "likely", "low", "high", "settled")}


def _line(rank: int, hit: dict[str, Any], is_chance: bool) -> str:
    score = score_text(hit["score"], is_chance)
    place = "{1:9.5f} {0:10.5f}".format(*hit["lonlat"]) if hit["lonlat"] else ""
    extras = (hit.get(key, "") for key in ("file", "mark", "transfer"))
    return "  ".join(filter(None, [f"{rank:4}", f"{score:>6}", place, hit["id"], *extras]))
