from itertools import combinations

import numpy as np
import pytest
import rasterio

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.sample import CLASSES, render, write_sample

SCENE = Box(0, 0, 1300, 1100)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return run(write_sample(tmp_path_factory.mktemp("sample") / "new", 1300, 1100, seed=3))


def test_the_files_hold_the_rendered_ground(sample):
    ground = render(SCENE, seed=3)
    with rasterio.open(sample.optical) as optical, rasterio.open(sample.sar) as sar:
        np.testing.assert_array_equal(optical.read(), ground.optical, strict=True)
        np.testing.assert_array_equal(sar.read(1), ground.sar, strict=True)
    np.testing.assert_array_equal(sample.cover(SCENE), ground.cover)
    assert set(sample.optical.parent.iterdir()) == {sample.optical, sample.sar, sample.objects_csv}


def test_the_files_are_tiled_georeferenced_and_labelled_as_simulated(sample):
    with rasterio.open(sample.optical) as optical, rasterio.open(sample.sar) as sar:
        assert (optical.crs, optical.bounds) == (sar.crs, sar.bounds)
        for scene in (optical, sar):
            assert scene.profile["tiled"]
            assert (scene.res, scene.crs.linear_units) == ((1.5, 1.5), "metre")
            assert scene.tags()["SIMULATED"] == "YES"


@pytest.mark.parametrize("name", CLASSES)
def test_examples_are_of_their_class_apart_and_best_first(sample, name):
    boxes = sample.examples(name)
    purity = [(sample.cover(box) == CLASSES.index(name)).mean() for box in boxes]
    assert purity[0] > 0.95
    assert purity == sorted(purity, reverse=True)
    for box in boxes:
        assert sample.class_at(box) == name
        assert (box.width, box.height) == (192, 192) and SCENE.intersection(box) == box
    assert not any(a.intersection(b) for a, b in combinations(boxes, 2))


def test_there_are_no_examples_larger_than_the_scene(sample):
    assert sample.examples("field", side=1200) == []


def test_an_unknown_class_is_named(sample):
    with pytest.raises(RetrievalError, match="no class 'desert'"):
        sample.examples("desert")


def test_progress_runs_to_its_total(tmp_path):
    seen = []
    run(write_sample(tmp_path, 520, 8), seen.append)
    assert [(step.done, step.total) for step in seen] == [(1, 2), (2, 2)]


def test_cancelling_leaves_no_files(tmp_path):
    steps = write_sample(tmp_path, 1024)
    next(steps)
    steps.close()
    assert list(tmp_path.iterdir()) == []


def test_an_empty_size_is_refused(tmp_path):
    with pytest.raises(RetrievalError, match="0 x 0 px"):
        run(write_sample(tmp_path, 0))


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(RetrievalError, match="taken"):
        run(write_sample(tmp_path / "taken", 64))
