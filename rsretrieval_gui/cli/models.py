"""Commands about training patches and models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rsretrieval_gui.cli.console import (
    DeviceName,
    Json,
    Overwrite,
    ProjectPath,
    Settings,
    parse_settings,
    say,
    show,
    with_progress,
)
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.work import Offset

if TYPE_CHECKING:
    from rsretrieval_gui.engine.project import Project
    from rsretrieval_gui.storage.models import ModelCard

ImportFile = Annotated[Path | None, typer.Option("--import", metavar="FILE")]


def patches(
    project_path: ProjectPath,
    source: ImportFile = None,
    class_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that holds the class.")
    ] = None,
    point_size: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="The side of a point's patch: 64.")
    ] = None,
    target: Annotated[Path | None, typer.Option("--export", metavar="FILE")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Import training patches from a vector file or a table, export them, and count them."""
    from rsretrieval_gui.engine.answers.patch_columns import UnclearColumnError
    from rsretrieval_gui.engine.answers.patch_files import POINT_SIZE, read_patches, write_patches
    from rsretrieval_gui.engine.project import Project

    with Project(project_path, read_only=not source) as project:
        if source:
            size = POINT_SIZE if point_size is None else point_size
            try:
                found, skipped = read_patches(
                    source, project.scenes, class_column=class_column, point_size=size
                )
            except UnclearColumnError as error:
                raise RetrievalError(f"{error} Name one with --class-column.") from error
            if not found:
                raise RetrievalError("\n".join([f"{source} holds no usable patch.", *skipped[:5]]))
            say(*skipped)
            project.work = project.work.with_patches(found)
        work = project.work
        if target:
            write_patches(target, work.patches, project.scenes, overwrite=overwrite)
    counts = {name: sum(p.class_name == name for p in work.patches) for name in work.classes}
    text = "\n".join(f"{name}: {count} patch(es)" for name, count in counts.items())
    show(as_json, {"patches": len(work.patches), "classes": counts}, text or "No patches.")


def train(
    project_path: ProjectPath,
    codes: Annotated[str | None, typer.Option(help="centres, fchnn, dcc, dpca, idlh, ...")] = None,
    bits: Annotated[int | None, typer.Option(help="The code's length.")] = None,
    features: Annotated[str | None, typer.Option(help="dcc, autoencoder, fisher, ...")] = None,
    transfer: Annotated[str | None, typer.Option(help="learned or difference.")] = None,
    folder: Annotated[
        Path | None, typer.Option(help="A subfolder per class, in place of the drawn patches.")
    ] = None,
    settings: Settings = None,
    offset: Annotated[
        tuple[str, str, float, float] | None,
        typer.Option(metavar="FIRST SECOND EAST NORTH", help="Set two scenes' offset in metres."),
    ] = None,
    device: DeviceName = None,
    as_json: Json = False,
) -> None:
    """Fit codes, features or a transfer, and score it on what was left out."""
    from rsretrieval_gui.engine.learning.train import train_codes, train_features
    from rsretrieval_gui.engine.project import Project

    if sum(map(bool, (codes, features, transfer))) != 1:
        raise RetrievalError("Say what to train with one of --codes, --features and --transfer.")
    chosen = parse_settings(settings) | ({} if bits is None else {"bits": str(bits)})
    if transfer and (chosen or folder):
        raise RetrievalError("--bits, --set and --folder are for --codes and --features.")
    with Project(project_path, device=device) as project:
        if offset:
            first, second = (project.scene(name).name for name in offset[:2])
            project.work = project.work.with_offset(Offset(first, second, *offset[2:]))
        if codes:
            cards = [with_progress(train_codes(project, codes, chosen, folder))]
        elif features:
            cards = [with_progress(train_features(project, features, chosen, folder))]
        else:
            cards = _train_transfer(project, transfer or "")
    answers = [_summary(card) for card in cards]
    show(as_json, answers[0] | {"models": answers}, "\n".join(map(_line, cards)))


def models(
    project_path: ProjectPath,
    source: ImportFile = None,
    export: Annotated[tuple[str, Path] | None, typer.Option(metavar="NAME FILE")] = None,
    remove: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """List a project's trained models, or move one between projects."""
    from rsretrieval_gui.engine.project import Project

    with Project(project_path, read_only=not (source or remove)) as project:
        if source:
            project.import_model(source)
        if export:
            project.export_model(*export, overwrite=overwrite)
        if remove:
            project.remove_model(remove)
        cards = [model.card for model in project.snapshot().models]
        say(*project.notes)
    text = "\n".join(map(_line, cards)) or "No models."
    show(as_json, {"models": [_summary(card) for card in cards]}, text)


def _train_transfer(project: "Project", name: str) -> list["ModelCard"]:
    from rsretrieval_gui.engine.sensors.difference import check_differences

    if name == "difference":
        return [check_differences(project.snapshot())]
    if name != "learned":
        raise RetrievalError(f"'{name}' is not a transfer to train: use learned or difference.")
    if cards := with_progress(project.align()):
        return cards
    raise RetrievalError(
        "There is nothing to learn from: index georeferenced scenes of two modalities that share "
        "at least 512 x 512 px of clear ground."
    )


def _summary(card: "ModelCard") -> dict[str, Any]:
    offsets = [[o.first, o.second, o.east, o.north] for o in card.offsets]
    facts = {"name": card.name, "method": card.method, "verdict": card.verdict, "works": card.works}
    return facts | card.scores | ({"offsets": offsets} if offsets else {})


def _line(card: "ModelCard") -> str:
    return f"{card.name}: {card.verdict}"
