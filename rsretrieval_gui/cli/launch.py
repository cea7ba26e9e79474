"""Commands that start the window, or set up and check the installation."""

import re
from pathlib import Path
from typing import Annotated

import typer

from rsretrieval_gui.cli.console import Json, Overwrite, say, show, with_progress
from rsretrieval_gui.core.display import has_display
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.features.extractor import DEFAULT_EXTRACTOR


def window(
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PROJECT or SCENE...]")] = None,
) -> None:
    """Open the window. This is what runs when no command is named."""
    for path in paths or ():
        if "://" not in path and not Path(path).exists():
            raise RetrievalError(
                f"'{path}' is neither a file nor a command. See rsretrieval --help."
            )
    if not has_display():
        raise RetrievalError("There is no display to open the window on. See rsretrieval --help.")
    from rsretrieval_gui.ui.application import launch

    raise typer.Exit(launch(paths or []))


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the results here, with no window.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Search the built-in simulated optical and SAR sample."""
    if out is None and has_display():
        from rsretrieval_gui.ui.application import launch

        raise typer.Exit(launch([], demo=True))
    from rsretrieval_gui.engine.answers.exports import export
    from rsretrieval_gui.engine.demo import prepare_demo
    from rsretrieval_gui.engine.project import Project
    from rsretrieval_gui.storage.folder import is_project

    out = out or Path("rsretrieval-demo")
    overwrite = overwrite or is_project(out / "project")  # The demo's own earlier results.
    with Project(out / "project", create=True) as project:
        say(*with_progress(prepare_demo(project)))
        files: list[str] = []
        found, counts = {}, []
        for name, query in project.work.searches.items():
            results = with_progress(project.searching(query))
            say(*results.notes)
            found[name] = [hit.to_json() for hit in results.hits]
            counts += [f"{name}: {results.count}"] if results.count else []
            stem = "-".join(filter(None, re.split(r"\W+", name.lower())))
            for path in (out / f"{stem}.png", out / f"{stem}.geojson"):
                files += map(str, with_progress(export(results, path, overwrite=overwrite)))
    text = "\n".join([*counts, "Searched the simulated sample, and wrote:", *files])
    show(as_json, {"files": files, "searches": found}, text)


def weights(
    folder: Annotated[
        Path | None, typer.Argument(help="A folder that holds them, on a machine with no network.")
    ] = None,
    features: Annotated[str, typer.Option(help="Whose weights.")] = DEFAULT_EXTRACTOR,
) -> None:
    """Fetch the networks' weights, or take them from a folder, for all later runs."""
    from rsretrieval_gui.engine.weight_set import WeightSet

    wanted = WeightSet(features)
    if folder:
        wanted.take_from(folder)
    else:
        with_progress(wanted.fetch())
    print(*wanted.found().values(), sep="\n")
    say(*wanted.missing())


def doctor(as_json: Json = False) -> None:
    """Report the device, weights, drivers and plugins, and how to mend what is missing."""
    from rsretrieval_gui.engine.doctor import examine

    findings = list(examine())
    lines = (f"{f.topic:12}{f.state}" + (f"\n{'':12}-> {f.mend}" * bool(f.mend)) for f in findings)
    show(as_json, {f.topic: {"state": f.state, "mend": f.mend} for f in findings}, "\n".join(lines))
