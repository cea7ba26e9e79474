"""Adding imagery to a project and indexing it, so that a failure leaves it as it was."""

from collections.abc import Sequence
from typing import NamedTuple

from rsretrieval_gui.core.errors import WeightsUnavailableError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.engine.index.build import IndexReport
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.imagery import Scene


class Intake(NamedTuple):
    added: list[Scene]
    report: IndexReport


def take_in(
    project: Project,
    found: Sequence[Scene],
    *,
    features: str | None = None,
    tiling: Tiling | None = None,
    modality: str | None = None,
    scheduler: str | None = None,
) -> Steps[Intake]:
    """Add `found`, perhaps under other features, and index the project.

    If the new features' weights can't be had, it goes back to those that it could be searched by. A
    new scene of which nothing could be indexed is taken out again.
    """
    before, known = project.manifest, project.scenes
    project.configure(features, tiling)
    added = project.add_scenes(found)
    for scene in added if modality else ():
        project.change_scene(scene.name, modality=modality)
    try:
        report = yield from project.index(scheduler)
    except WeightsUnavailableError:
        if known:
            project.configure(before.features, before.tiling)
        raise
    for name in report.problems.keys() - known.keys():
        if not project.current_index[name].shards.stored:
            project.remove_scene(name)
    return Intake(added, report)
