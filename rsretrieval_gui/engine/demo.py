"""The demonstration: a project on the simulated sample, with searches ready to look at."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from rsretrieval_gui.core.errors import WeightsUnavailableError
from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.core.work import TrainingPatch, Work
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.storage.folder import PaneView, View

SIDE = 3072
OPTICAL, SAR = "simulated_optical", "simulated_sar"
TANKS, INDUSTRY = "Tanks", "Industry"
LEAST_TANK, FARM = 20, 100
"""In pixels: the width of a tank that is easy to make out, and how far off its neighbours are."""


def prepare_demo(project: Project, side: int = SIDE) -> Steps[list[str]]:
    """Make the sample inside `project` unless it is there, and index it. Returns notes."""
    yield from furnish(project, side)
    try:
        report = yield from project.index()
    except WeightsUnavailableError as error:
        project.configure("gabor")
        work = _without_tanks(project.work)
        project.work = work.with_queries(lambda query: replace(query, basis=None))
        yield from project.index()
        return [f"{error} The demo uses the Gabor features."]
    return [*report.problems.values(), *report.notes]


def furnish(project: Project, side: int = SIDE) -> Steps[None]:
    """Give an empty project the sample, with searches and training patches."""
    if project.scenes:
        return
    from rsretrieval_gui.sample import write_sample

    sample = yield from write_sample(project.path / "sample", side)
    # A piece of a district is not a thing to count, so it needs no closer look.
    query = Query(patches=(Patch.from_box(OPTICAL, sample.examples("industry")[0]),), look=0)
    tank = _tank_in_a_farm([box for name, box in sample.objects if name == "tank"])
    tanks = Query(patches=(Patch.from_box(OPTICAL, tank),), scope=Scope(modalities=("optical",)))
    searches = {
        TANKS: tanks,
        INDUSTRY: query,
        "Industry in SAR, from optical": replace(query, scope=Scope(modalities=("sar",))),
        "Suburb in optical, from SAR": Query(
            patches=(Patch.from_box(SAR, sample.examples("suburb")[0]),),
            scope=Scope(modalities=("optical",)),
        ),
    }
    patches = [
        TrainingPatch(Patch.from_box(scene, box), name)
        for name in ("industry", "suburb", "forest")
        for box in sample.examples(name)[1:3]
        for scene in (OPTICAL, SAR)
    ]
    work = replace(project.work, query=tanks, searches=searches, open_search=TANKS)
    project.work = work.with_patches(patches)
    farm = (PaneView(name, *tank.padded(2 * FARM)) for name in (OPTICAL, SAR))
    project.folder.write(View(tuple(farm), ("Side by side",)))
    project.add(sample.optical, sample.sar)


def _tank_in_a_farm(tanks: Sequence[Box]) -> Box:
    """One with many neighbours, so that a close view of it shows hits too."""

    def merit(tank: Box) -> tuple[bool, int]:
        near = sum(math.dist(tank.centre, other.centre) < FARM for other in tanks)
        return min(tank.width, tank.height) >= LEAST_TANK, near

    return max(tanks, key=merit)


def _without_tanks(work: Work) -> Work:
    """Only a network's features find single things. A search that has marks is kept."""
    searches = {name: query for name, query in work.searches.items() if name != TANKS}
    if TANKS not in work.searches or work.searches[TANKS].relevant or work.searches[TANKS].wrong:
        return work
    if work.open_search == TANKS:
        opened = INDUSTRY if INDUSTRY in searches else None
        work = replace(work, query=searches.get(INDUSTRY, work.query), open_search=opened)
    return replace(work, searches=searches)
