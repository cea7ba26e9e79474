"""What commands share: standard output holds the result, and standard error all else."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.steps import Progress, Steps, run

T = TypeVar("T")

ProjectPath = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project's folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON value.")]
DeviceName = Annotated[
    str | None, typer.Option("--device", help="cpu, cuda, cuda:N or mps. Default: the fastest.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of the method that is trained."),
]


def say(*messages: str) -> None:
    for message in messages:
        print(message, file=sys.stderr)


def show(as_json: bool, value: Any, text: str) -> None:
    print(json.dumps(value, allow_nan=False) if as_json else text)


def with_progress(steps: Steps[T]) -> T:
    """Run `steps` with a bar on a terminal, and elsewhere with a line every few seconds."""
    if sys.stderr.isatty():
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            *(progress.Progress.get_default_columns()[1:]),
        )
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task("")
            return run(
                steps,
                lambda p: bar.update(
                    task, description=p.label, completed=p.done, total=p.total or None
                ),
            )
    last = time.monotonic()

    def log(step: Progress) -> None:
        nonlocal last
        if step.total and time.monotonic() - last > 5:
            last = time.monotonic()
            say(f"{step.label}: {step.done / step.total:.0%}")

    return run(steps, log)


def parse_look(text: str) -> int | Literal["all"]:
    if text.lower() == "all":
        return "all"
    if not (text.isdecimal() and len(text) < 10):
        raise RetrievalError(
            f"--look can't be '{text}'. Give a number of places, all, or 0 for the first ranking "
            "alone."
        )
    return int(text)


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise RetrievalError(f"'{pair}' is not a setting: write NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs or ())
