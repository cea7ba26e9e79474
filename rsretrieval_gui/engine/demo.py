"""The demonstration: a project on the simulated sample, with searches ready to look at."""

from msgspec.structs import replace

from rsretrieval_gui.core.errors import WeightsUnavailableError
from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.storage.folder import PaneView, View

SIDE = 3072
OPTICAL, SAR = "simulated_optical", "simulated_sar"


def prepare_demo(project: Project, side: int = SIDE) -> Steps[list[str]]:
    """Make the sample inside `project` unless it is there, and index it. Returns notes."""
    yield from furnish(project, side)
    try:
        report = yield from project.index()
    except WeightsUnavailableError as error:
        project.configure("gabor")
        project.work = project.work.with_queries(lambda query: replace(query, basis=None))
        yield from project.index()
        return [f"{error} The demo uses the Gabor features."]
    return [*report.problems.values(), *report.notes]


def furnish(project: Project, side: int = SIDE) -> Steps[None]:
    """Give an empty project the sample, with searches and training patches."""
    if project.scenes:
        return
    from rsretrieval_gui.sample import write_sample

    sample = yield from write_sample(project.path / "sample", side)
    query = Query(patches=(Patch.from_box(OPTICAL, sample.examples("industry")[0]),))
    searches = {
        "Industry": query,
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
    work = replace(project.work, query=query, searches=searches, open_search="Industry")
    project.work = work.with_patches(patches)
    # A corner that holds the query and some hits, close enough to make out the buildings.
    corner = (PaneView(name, 0, 0, 0.4 * side, 0.64 * side) for name in (OPTICAL, SAR))
    project.folder.write(View(tuple(corner), ("Side by side",)))
    project.add(sample.optical, sample.sar)
