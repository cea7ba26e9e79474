import shutil

import numpy as np
import pytest
import shapely
from msgspec.structs import replace

from rsretrieval_gui.api import (
    Box,
    Patch,
    Query,
    RetrievalError,
    Scope,
    Tile,
    class_layers,
    match_maps,
    run,
    survey_sites,
    train_codes,
)
from rsretrieval_gui.sample import CLASSES

OPTICAL = "simulated_optical"


def test_sites_keep_to_the_drawn_area(gabor_project, query_for):
    area = Box(0, 1024, 1024, 1024)
    scope = Scope(scenes=(OPTICAL,), area=Patch.from_box(OPTICAL, area))
    _, sites = run(survey_sites(gabor_project.search(query_for("industry", scope=scope))))
    bounds = shapely.Polygon(area.padded(32).corners)
    assert sites and all(bounds.covers(site.polygon) for site in sites)


def test_marks_do_not_use_up_the_hits(gabor_project, query_for):
    query = replace(query_for("suburb", side=64), top=None)
    query = query.marked("relevant", *(hit.tile for hit in gabor_project.search(query).hits))
    marks = [hit.mark for hit in gabor_project.search(query).hits]
    assert marks == ["relevant"] * 100 + [None] * 100


def test_a_mark_that_now_lies_outside_its_scene_is_passed_over(gabor_project, query_for):
    query = query_for("suburb")
    marked = query.marked("relevant", Tile(OPTICAL, Box(9000, 9000, 128, 128)))
    assert gabor_project.search(marked).hits == gabor_project.search(query).hits


def test_each_modality_is_classified_by_its_own_patches(
    default_project, copy_of, training_patches, simulated
):
    project = copy_of(default_project)
    project.work = project.work.with_patches(training_patches)
    run(train_codes(project, "centres", {"bits": 16}))
    layers = run(class_layers(project.snapshot(), "centres"))
    assert [layer.scene for layer in layers] == [OPTICAL, "simulated_sar"]
    for layer in layers:
        side = layer.box.width // layer.values.shape[1]
        cover = simulated.cover(layer.box)[side // 2 :: side, side // 2 :: side]
        for place, name in enumerate(project.work.classes):
            found = layer.values[cover == CLASSES.index(name)]
            assert (found == place).sum() > 0.6 * np.isfinite(found).sum() > 0

    project.work = replace(
        project.work, patches=project.work.patches[::2] + project.work.patches[1:2]
    )
    assert [layer.scene for layer in run(class_layers(project.snapshot(), "centres"))] == [OPTICAL]
    project.work = replace(project.work, patches=project.work.patches[:1])
    with pytest.raises(RetrievalError, match="too few training patches"):
        run(class_layers(project.snapshot(), "centres"))


def test_a_chips_match_map_owes_nothing_to_its_neighbours(new_project, chip_folders, tmp_path):
    folder = shutil.copytree(chip_folders / "optical", tmp_path / "chips")
    shutil.copy(folder / "suburb/05.png", folder / "water/09.png")
    project = new_project(folder)
    chips = project.scene("chips").chips
    twins = [
        Tile("chips", chips.box(chips.files.index(f))) for f in ("suburb/05.png", "water/09.png")
    ]
    results = project.search(Query(patches=(Patch.from_box("chips", chips.box(0)),)))
    first, second = match_maps(results, twins).values()
    assert (first.box, first.values.shape) == (twins[0].box, (2, 2))
    np.testing.assert_array_equal(first.values, second.values)
