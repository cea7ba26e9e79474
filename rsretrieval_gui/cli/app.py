"""The `rsretrieval` command."""

import io
import os
import sys
from importlib.metadata import version

import typer

from rsretrieval_gui.cli import evaluate, launch, models, restore, scenes, search
from rsretrieval_gui.cli.console import say
from rsretrieval_gui.core.errors import ExistsError, RetrievalError
from rsretrieval_gui.features.heap import keep_freed_memory

COMMANDS = (
    launch.window,
    launch.demo,
    scenes.info,
    scenes.index,
    scenes.scenes,
    restore.restore,
    search.search,
    models.patches,
    models.train,
    models.models,
    evaluate.evaluate,
    launch.weights,
    launch.doctor,
)

app = typer.Typer(
    help="Find look-alike tiles in optical and SAR imagery. With no command, opens the window.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    # By default torch's idle threads spin for milliseconds, which on a busy machine starves the
    # very thread that they wait for.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Huge pages for torch's large tensors.
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe can't carry every scene's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        print(version("rsretrieval"))
        return
    if not arguments or arguments[0] not in ("-h", "--help", *(c.__name__ for c in COMMANDS)):
        arguments = ["window", *arguments]
    try:
        app(arguments, prog_name="rsretrieval")
    except (RetrievalError, OSError) as error:
        say(f"Error: {_explained(error)}")
        sys.exit(1)


def _explained(error: RetrievalError | OSError) -> str:
    from rsretrieval_gui.imagery.urls import without_secrets
    from rsretrieval_gui.storage.folder import DamagedProjectError

    message = str(error)
    if isinstance(error, ExistsError):
        message += " Add --overwrite to replace it."
    elif isinstance(error, DamagedProjectError):
        message += f" To restore it, run: {restore.command_for(error.project)}"
    elif isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}."
    return without_secrets(message)  # A URL may have been given in place of a path.
