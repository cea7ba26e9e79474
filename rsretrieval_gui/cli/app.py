"""The `rsretrieval` command."""

import io
import os
import sys
from importlib.metadata import version

import typer

from rsretrieval_gui.cli import evaluating, indexing, launching, searching, training
from rsretrieval_gui.cli.console import say
from rsretrieval_gui.core.errors import ExistsError, RetrievalError

COMMANDS = (
    launching.window,
    launching.demo,
    indexing.info,
    indexing.index,
    indexing.scenes,
    searching.search,
    training.patches,
    training.train,
    training.models,
    evaluating.evaluate,
    launching.weights,
    launching.doctor,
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
    except ExistsError as error:
        say(f"Error: {error} Add --overwrite to replace it.")
        sys.exit(1)
    except RetrievalError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
