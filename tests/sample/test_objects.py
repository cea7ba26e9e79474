"""The sample's tanks and ships are where it says that they are."""

from itertools import combinations
from math import dist

import numpy as np
import pytest

from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.engine.learning.evaluation.object_labels import read_objects, scenes_in
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.sample import objects_in

SCENE = Box(0, 0, 2048, 2048)


@pytest.fixture(scope="module")
def whole(simulated):
    """The boxes of a class, without those at the scene's edge."""
    inner = SCENE.padded(-4)
    return lambda kind: [
        box for name, box in simulated.objects if name == kind and inner.intersection(box) == box
    ]


def test_there_are_dozens_of_tanks_of_many_sizes_and_some_touch(whole, simulated):
    tanks = [box for box in whole("tank") if box.width >= 18]
    assert len(tanks) >= 36 and 40 <= max(box.width for box in tanks) <= 46
    gaps = [dist(a.centre, b.centre) - (a.width + b.width) / 2 for a, b in combinations(tanks, 2)]
    assert min(gaps) > -2 and sum(gap < 1 for gap in gaps) >= 5
    assert {simulated.class_at(box) for box in tanks} == {"industry"}


def test_there_are_dozens_of_ships_of_many_sizes_and_headings(whole, simulated):
    ships = whole("ship")
    sides, shapes = [max(box[2:]) for box in ships], [box.width / box.height for box in ships]
    assert len(ships) >= 30 and max(sides) > 3 * min(sides)
    assert min(shapes) < 0.4 and max(shapes) > 2.5 and any(0.8 < shape < 1.25 for shape in shapes)
    assert not any(a.intersection(b) for a, b in combinations(ships, 2))
    assert {simulated.class_at(box) for box in ships} == {"water"}


@pytest.mark.parametrize(("modality", "least"), [("optical", 100), ("sar", 0.3)])
def test_a_ships_box_fits_what_each_sensor_sees(whole, pixels, modality, least):
    for box in whole("ship"):
        around = box.padded(4)
        rows, cols = np.nonzero(pixels[modality][0][around.within(SCENE)] > least)
        seen = np.add([cols.min(), rows.min(), cols.max() + 1, rows.max() + 1], around[:2] * 2)
        np.testing.assert_allclose(seen, [box.col, box.row, box.right, box.bottom], atol=3)


def test_a_tank_is_pale_to_the_camera_and_its_near_wall_is_bright_to_the_radar(whole, pixels):
    for box in (box for box in whole("tank") if box.width >= 18):
        assert pixels["optical"][:, *box.padded(-box.width // 4).within(SCENE)].mean() > 130
        wall = Box(box.col - 2, round(box.centre[1]) - 4, 5, 8)
        assert pixels["sar"][0][wall.within(SCENE)].max() > 0.3


def test_an_object_is_in_one_window_only():
    parts = [found for part in SCENE.split(700, 900) for found in objects_in(part)]
    assert sorted(parts) == sorted(objects_in(SCENE))


def test_the_table_lists_each_object_in_both_scenes(simulated):
    ground = Ground(scenes_in(simulated.optical.parent))
    classes = read_objects(simulated.objects_csv, ground)
    listed = [(name, *(view.box for view in thing)) for name in classes for thing in classes[name]]
    assert listed == [(name, box, box) for name, box in simulated.objects]
