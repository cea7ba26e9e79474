"""Commands about scenes and their index."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rsretrieval_gui.cli.console import DeviceName, Json, ProjectPath, say, show, with_progress
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling

if TYPE_CHECKING:
    from rsretrieval_gui.imagery import Scene


def info(scene: Annotated[str, typer.Argument(metavar="SCENE")], as_json: Json = False) -> None:
    """Say how a file is read."""
    from rsretrieval_gui.imagery import describe

    facts = _facts(describe(scene))
    show(as_json, facts, "\n".join(f"{key:16}{value}" for key, value in facts.items() if value))


def index(
    project_path: ProjectPath,
    paths: Annotated[list[str] | None, typer.Argument(metavar="[SCENE]...")] = None,
    features: Annotated[str | None, typer.Option(help="mobilenet (default), gabor, ...")] = None,
    tile: Annotated[int | None, typer.Option(metavar="PX", help="Default: 192.")] = None,
    stride: Annotated[int | None, typer.Option(metavar="PX", help="Default: half a tile.")] = None,
    preset: Annotated[
        str | None, typer.Option(help="A paper's features and tiles: cm-cbir.")
    ] = None,
    modality: Annotated[str | None, typer.Option(help="Of these scenes. Default: guessed.")] = None,
    device: DeviceName = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Of Dask.")] = None,
    as_json: Json = False,
) -> None:
    """Create, extend or resume a project."""
    from rsretrieval_gui.engine.intake import take_in
    from rsretrieval_gui.engine.project import Project
    from rsretrieval_gui.imagery import discover

    # What a folder holds besides imagery is only noted. A file that was named must open.
    named, refused = discover([path for path in paths or () if not Path(path).is_dir()])
    held, skipped = discover([path for path in paths or () if Path(path).is_dir()])
    if not (found := named + held) and paths:
        raise RetrievalError("\n".join(refused + skipped))
    with Project(project_path, create=bool(found), device=device) as project:
        if device:
            project.device()
        known = project.scenes
        features, tiling = _chosen(project.manifest.tiling, preset, features, tile, stride)
        steps = take_in(
            project, found, features=features, tiling=tiling, modality=modality, scheduler=scheduler
        )
        added, report = with_progress(steps)
        say(*(f"{scene.name}: {note}" for scene in added for note in scene.notes), *skipped)
        cell = project.current_index.extractor.cell
        if (tile or stride) and (tiling.tile % cell or tiling.stride % cell):
            say(f"These features come in cells of {cell} px, to which tile and stride are rounded.")
        say(*project.notes, *report.notes)
        # Only a scene that this command was asked for makes it fail.
        asked = {scene.name for scene in added} if paths else set(known)
        say(*(problem for name, problem in report.problems.items() if name not in asked))
        refused += (problem for name, problem in report.problems.items() if name in asked)
        if refused:
            raise RetrievalError("\n".join(refused))
        result = {"tiles": report.tiles, "seconds": report.seconds, "scenes": list(project.scenes)}
        lines = [
            f"{report.tiles:,} tiles in {len(project.scenes)} scene(s), {report.seconds:.1f} s"
        ]
        lines += [f"{m.card.name}: {m.card.verdict}" for m in project.models if m.card.inputs]
        show(as_json, result, "\n".join(lines))


def _chosen(
    tiling: Tiling, preset: str | None, features: str | None, tile: int | None, stride: int | None
) -> tuple[str | None, Tiling]:
    """The features and tiling that the options ask for, in a project that has `tiling`."""
    from rsretrieval_gui.engine.choices import find_preset

    if preset:
        features, tiling = features or find_preset(preset).features, find_preset(preset).tiling
    if tile is not None or stride is not None:
        tile = tiling.tile if tile is None else tile
        tiling = Tiling(tile, max(8, tile // 2) if stride is None else stride)
    return features, tiling


def scenes(
    project_path: ProjectPath,
    name: Annotated[str | None, typer.Argument(metavar="[SCENE]", help="One to change.")] = None,
    modality: Annotated[str | None, typer.Option(help="optical, sar, or any name.")] = None,
    bands: Annotated[
        tuple[int, int, int] | None, typer.Option(metavar="R G B", help="Numbered from 1.")
    ] = None,
    date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="When it was taken.")
    ] = None,
    locate: Annotated[str | None, typer.Option(help="Where the scene has moved to.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="With all drawn on it.")] = False,
    as_json: Json = False,
) -> None:
    """List a project's scenes, or correct one. Run `index` after changing its bands or modality."""
    from rsretrieval_gui.engine.project import Project

    correcting = bool(modality or bands) or date is not None
    changing = bool(correcting or locate or remove)
    if changing and not name:
        raise RetrievalError("Name the scene to change.")
    with Project(project_path, read_only=not changing) as project:
        if name and locate:
            project.relocate(name, locate)
        if name and correcting:
            project.change_scene(name, modality=modality, rgb_bands=bands, date=date)
        if name and remove:
            say(*project.remove_scene(name))
        rows = [
            _facts(scene)
            | {
                "source": project.status(scene),
                "indexed": project.current_index[scene.name].shards.share_done,
            }
            for scene in ([project.scene(name)] if name and not remove else project.scenes.values())
        ]
    line = (
        "{name}: {modality}, {taken}, {width} x {height} px, {indexed:.0%} indexed, source {source}"
    )
    show(
        as_json,
        {"scenes": rows},
        "\n".join(line.format(**row, taken=row["date"] or "undated") for row in rows),
    )


def _facts(scene: "Scene") -> dict[str, Any]:
    plain = ("name", "path", "kind", "modality", "width", "height", "bands", "dtype", "rgb_bands")
    return {key: getattr(scene, key) for key in plain} | {
        "georef": scene.georef.kind,
        "crs": scene.georef.crs,
        "pixel_metres": scene.georef.pixel_size,
        "center_lonlat": scene.center_lonlat,
        "valid_fraction": scene.valid_fraction,
        "date": scene.date,
        "chips": scene.chips.count if scene.chips else None,
        "tiles": len(scene.tiles) or None,
        "mask": scene.masks[0] if scene.masks else None,
        "notes": scene.notes,
    }
