import shutil

import numpy as np
import pytest

from rsretrieval_gui.api import (
    Method,
    Project,
    Query,
    RetrievalError,
    class_layers,
    run,
    train_codes,
    train_features,
)
from rsretrieval_gui.engine.choices import learners
from rsretrieval_gui.engine.learning.collection import Collection


@pytest.fixture
def project(default_project, copy_of, training_patches):
    project = copy_of(default_project)
    project.work = project.work.with_patches(training_patches)
    return project


@pytest.mark.parametrize("method", ["centres", "fchnn", "dcc", "dpca", "idlh", "binary"])
def test_each_kind_of_code_trains_on_patches_and_searches(project, query_for, precision, method):
    brief = {"hidden": 64} if method in ("fchnn", "dcc") else {}
    card = run(train_codes(project, method, {"bits": 32} | brief))
    assert card.name == f"{method}-32"
    assert card.scores["precision_at_10"] >= 0.8
    reopened = Project(project.path, read_only=True)
    results = reopened.search(query_for("industry", method=Method(codes=method)))
    assert precision(results, "industry") >= 0.75
    plain = reopened.search(query_for("industry"))
    assert [hit.score for hit in results.hits] != [hit.score for hit in plain.hits]


def test_codes_of_three_classes_still_find_a_fourth(project, query_for, precision):
    run(train_codes(project, "centres"))
    assert (
        precision(project.search(query_for("water", method=Method(codes="centres"))), "water") == 1
    )


def test_too_few_patches_say_how_many_more_to_draw(gabor_project, copy_of, training_patches):
    project = copy_of(gabor_project)
    with pytest.raises(RetrievalError, match="2 of each of 2 classes"):
        run(train_codes(project, "centres"))
    assert "nearest neighbours" in run(train_codes(project, "binary")).verdict
    project.work = project.work.with_patches(training_patches[:7])
    with pytest.raises(RetrievalError, match="Draw 1 more of 'suburb' on optical scenes"):
        run(train_codes(project, "centres"))


def test_cancelled_training_saves_nothing(project):
    before, steps = project.models, train_codes(project, "fchnn")
    next(step for step in steps if step.loss is not None)
    steps.close()
    assert project.models == Project(project.path, read_only=True).models == before


def test_no_patch_is_on_both_sides_of_a_split(project):
    collection = Collection.from_patches(project.current_index, project.work.patches)
    training = collection.split(0.75)
    assert not set(collection.places[training]) & set(collection.places[~training])
    assert set(collection.labels[training]) == set(collection.labels[~training]) == {0, 1, 2}


def test_codes_are_tied_to_their_features(project, gabor_project, query_for, tmp_path):
    project.export_model(run(train_codes(project, "dpca")).name, path := tmp_path / "c.safetensors")
    with Project(shutil.copytree(gabor_project.path, tmp_path / "gabor")) as other:
        other.import_model(path)
        with pytest.raises(RetrievalError, match="trained on other features"):
            other.search(query_for("suburb", method=Method(codes="dpca")))
    query = query_for("suburb", method=Method(codes="dpca"))
    expected = project.search(query).hits
    project.remove_model("dpca-64")
    with pytest.raises(RetrievalError, match="No codes called 'dpca'"):
        project.search(query)
    project.import_model(path)
    assert project.search(query).hits == expected


def test_the_class_layer_labels_the_ground(project, simulated):
    run(train_codes(project, "centres", {"bits": 16}))
    layer, _ = run(class_layers(project.snapshot(), "centres"))
    side = layer.box.width // layer.values.shape[1]
    known = np.isfinite(layer.values.ravel())
    truth = np.array([simulated.class_at(cell) for cell in layer.box.split(side, side)])
    labels = np.array(project.work.classes)[layer.values.ravel()[known].astype(int)]
    assert known[np.isin(truth, project.work.classes)].mean() > 0.3
    assert (labels == truth[known]).mean() > 0.85


@pytest.mark.parametrize(
    ("method", "settings"),
    [("autoencoder", {"steps": 20, "width": 32, "depth": 1}), ("dcc", {"steps": 30, "size": 64})],
)
def test_trained_features_index_another_project(
    new_project, chip_folders, weights, tmp_path, method, settings
):
    project, folder = new_project(), chip_folders / "optical"
    with pytest.raises(RetrievalError, match="must be trained"):
        project.configure(method)
    assert run(train_features(project, method, settings, folder)).scores["queries"] == 16
    project.export_model(method, path := tmp_path / "features.safetensors")
    other = new_project(name="other")
    other.configure(other.import_model(path).name)
    other.add(folder)
    assert run(other.index()).tiles == 64
    example = str(folder / "suburb/00.png")
    assert (
        other.search(Query(image=example, method=Method(feedback="average"))).hits[0].file
        == example
    )
    with pytest.raises(RetrievalError, match="makes this project's features"):
        other.remove_model(method)


def test_a_plugin_that_fails_to_load_is_reported_and_skipped(install_plugin, project):
    install_plugin("encoders", "broken", "no_such_module:Codes")
    offered, skipped = learners()
    assert offered[0].name == "centres" and "broken" not in [one.name for one in offered]
    assert skipped == ["The plugin 'broken' failed to load: No module named 'no_such_module'"]
    with pytest.raises(RetrievalError, match="failed to load"):
        run(train_codes(project, "broken"))
