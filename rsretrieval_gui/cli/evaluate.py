"""The evaluate command."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer

from rsretrieval_gui.cli.console import (
    DeviceName,
    Json,
    Overwrite,
    Settings,
    parse_settings,
    show,
    with_progress,
)
from rsretrieval_gui.core.query import Method, Metric
from rsretrieval_gui.export.targets import require_free
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR


def evaluate(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A labelled folder, or a scene.")],
    objects: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV of boxes in the folder's images, to seek."),
    ] = None,
    features: Annotated[
        str, typer.Option(help="An extractor, or one to train.")
    ] = DEFAULT_EXTRACTOR,
    rounds: Annotated[int, typer.Option(min=0, help="Rounds of feedback.")] = 0,
    feedback: Annotated[str, typer.Option(help="learned, average, rocchio or none.")] = "learned",
    codes: Annotated[
        list[str] | None, typer.Option(help="Codes to train. Repeat to compare.")
    ] = None,
    bits: Annotated[list[int] | None, typer.Option(help="Repeat to compare.")] = None,
    train_share: Annotated[
        list[float] | None, typer.Option(help="Default: 0.8. Repeat to compare.")
    ] = None,
    metric: Annotated[Metric, typer.Option()] = "cosine",
    rerank: Annotated[int, typer.Option(min=0, metavar="M", help="Rank the best M exactly.")] = 0,
    settings: Settings = None,
    feature_settings: Annotated[
        list[str] | None, typer.Option("--set-features", metavar="NAME=VALUE", help="Beside codes.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="A folder or scene of another modality.")
    ] = None,
    transfer: Annotated[str | None, typer.Option(help="learned, difference or none.")] = None,
    tile: Annotated[int, typer.Option(min=16, metavar="PX", help="By place.")] = 128,
    fit_on: Annotated[
        tuple[str, str] | None, typer.Option(metavar="SCENE SCENE", help="By place: fit on these.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the curves.")] = None,
    overwrite: Overwrite = False,
    device: DeviceName = None,
    as_json: Json = False,
) -> None:
    """Measure retrieval quality by one of the protocols in docs/methods.md."""
    from rsretrieval_gui.engine.learning import evaluation
    from rsretrieval_gui.features.device import choose_device

    if plot:
        from rsretrieval_gui.engine.answers.exports import check_place
        from rsretrieval_gui.engine.learning.evaluation.plots import check_plot, save_plot

        check_plot(plot)
        check_place(plot)
        require_free(plot, overwrite)
    chosen = parse_settings(settings)
    lengths: list[int | None] = [*bits] if bits else [None]
    trials = [
        evaluation.Trial(
            features=features,
            feature_settings=parse_settings(feature_settings) | ({} if name else chosen),
            method=Method(feedback=feedback, transfer=transfer, codes=name or None, metric=metric),
            code_settings=chosen | ({"bits": str(length)} if length is not None else {}),
            train_share=share,
            rerank=rerank,
            rounds=rounds,
            target=target,
            tile=tile,
            fit_on=fit_on,
            objects=objects,
        )
        for name, length, share in product(codes or [""], lengths, train_share or [0.8])
    ]
    reports = with_progress(
        evaluation.evaluate(source, trials, device=partial(choose_device, device))
    )
    answer = reports[0] | ({"runs": reports} if len(reports) > 1 else {})
    if plot:
        save_plot(plot, reports)
    show(as_json, answer, "\n\n".join(map(_text, reports)))


def _text(report: dict[str, Any]) -> str:
    rows = {key: value for key, value in report.items() if isinstance(value, str | int | float)}
    for name, control in report.get("controls", {}).items():
        rows[f"control: {name}"] = ", ".join(f"{key} {value:.3f}" for key, value in control.items())
    lines = [f"{key:32}{_cell(value)}" for key, value in rows.items()]
    if per_class := report.get("per_class"):
        lines += ["", *_table(per_class)]
    return "\n".join(lines)


def _table(per_class: dict[str, dict[str, Any]]) -> list[str]:
    rows = [["class", *next(iter(per_class.values()))]]
    rows += [[name, *map(_cell, figures.values())] for name, figures in per_class.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else "-" if value is None else str(value)
