"""A project or a model from someone else can't run code or write outside the project."""

import json
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from msgspec.structs import replace

from rsretrieval_gui.api import Method, Project, RetrievalError, run, train_codes
from rsretrieval_gui.search.alignment import Alignment
from rsretrieval_gui.storage.folder import NotWritableError
from rsretrieval_gui.storage.models import ModelCard, Sensor, write_model

CLIMB = "../../outside/"


@pytest.fixture
def outside(tmp_path):
    """A folder beside the project, which must end the test as it began."""
    (folder := tmp_path / "outside").mkdir()
    (folder / "keep").mkdir()
    (folder / "keep" / "file").write_text("mine")
    yield folder
    assert sorted(path.name for path in folder.rglob("*")) == ["file", "keep"]
    assert (folder / "keep" / "file").read_text() == "mine"


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_names_and_stamps_never_become_paths(project, outside, cli, tmp_path):
    project.close()
    name = f"{CLIMB}scene"

    def rename(manifest):
        manifest["scenes"][0] |= {"name": name, "modality": name}
        manifest["scenes"][0]["stamp"]["content"] = CLIMB * 2

    edit(project.path / "project.json", rename)
    (project.path / "work.json").write_text("{}")
    cli("index", project.path)
    (exports := tmp_path / "a" / "b").mkdir(parents=True)
    options = "--top=2", f"--export={exports}/chips", f"--export={exports}/score.tif"
    assert cli("search", project.path, "--scene", name, "--box=0,0,64,64", *options)["files"]
    cli("scenes", project.path, name, "--remove")


@pytest.mark.parametrize("place", ["features", "features/tint", "models", "pyramids/x", "lock"])
def test_a_link_out_of_the_project_is_refused(project, outside, place):
    project.close()
    link = project.path / place
    shutil.rmtree(link) if link.is_dir() else link.unlink(missing_ok=True)
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(outside / "keep" / "file" if place == "lock" else outside)
    with pytest.raises(RetrievalError, match="is a link") as refusal:
        Project(project.path)
    # The window would open such a project for reading, and still store pyramids in it.
    assert not isinstance(refusal.value, NotWritableError)


def test_a_linked_file_is_replaced_and_not_written_through(project, outside, query):
    expected, shard = project.search(query).hits, next(project.path.rglob("0-0.h5"))
    for path in (shard, project.path / "work.json"):
        path.unlink()
        path.symlink_to(outside / "keep" / "file")
    project.work = project.work
    project.close()
    (project.path / ".draft-old").symlink_to(outside)
    with Project(project.path) as reopened:
        run(reopened.index())
        assert reopened.search(query).hits == expected


@pytest.mark.parametrize("kind", ["shape", "link", "external", "strings"])
def test_a_shard_that_is_not_ours_is_rebuilt(project, search, outside, kind):
    project.close()
    expected, shard = search(project.path), next(project.path.rglob("8-0.h5"))
    with h5py.File(shard, "r+") as file:
        cells, checksum = file["cells"][()], file["cells"].attrs["crc32"]
        del file["cells"]
        if kind == "link":
            file["cells"] = h5py.ExternalLink(str(outside / "keep" / "file"), "/cells")
        elif kind == "external":
            source = [(str(outside / "keep" / "file"), 0, cells.nbytes)]
            file.create_dataset("cells", cells.shape, cells.dtype, external=source)
        else:
            file["cells"] = cells.reshape(1, 1, -1) if kind == "shape" else ["text"]
            file["cells"].attrs["crc32"] = checksum
    assert search(project.path) == expected


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("project.json", {"features": "os:system"}),
        ("project.json", {"tiling": {"tile": 0, "stride": 0}}),
        ("work.json", {"query": {"patches": [{"scene": "scene", "outline": []}]}}),
        ("work.json", {"query": {"top": -1}}),
    ],
)
def test_a_document_with_impossible_values_gets_a_message(project, cli, name, fields):
    project.close()
    edit(project.path / name, lambda document: document.update(fields))
    assert ("os:system" if "features" in fields else name) in cli.fails("index", project.path)


def test_a_pickle_is_never_loaded(project, outside, cli):
    class Trap:
        def __reduce__(self):
            return Path.touch, (outside / "ran",)

    project.close()
    project.folder.models.mkdir()
    (path := project.folder.models / "trap.safetensors").write_bytes(pickle.dumps(Trap()))
    (project.folder.models / "dangling.safetensors").symlink_to(outside / "absent")
    assert "not an rsretrieval model" in cli.fails("models", project.path, "--import", path)
    assert cli("models", project.path)["models"] == []
    assert path.name in cli.said


def test_a_models_name_is_only_text(project, outside, tmp_path):
    model = project.model(run(train_codes(project, "dpca", {"bits": 8})).name)
    write_model(path := tmp_path / "model", replace(model.card, name=CLIMB), model.arrays())
    assert project.model(project.import_model(path).name).path.parent == project.folder.models
    project.remove_model(CLIMB)


def mapping(channels):
    return Alignment.fit(*np.random.default_rng(0).normal(size=(2, 50, channels))).to_arrays()


SENSORS = Sensor("optical", 1.5), Sensor("sar", 1.5)
TRANSFER = ModelCard(
    name="bad", slot="transfer", method="learned", features="tint", sensors=SENSORS
)
CODES = replace(TRANSFER, slot="codes", method="centres")
CENTRING = dict.fromkeys(("centring.mean", "centring.scale"), np.ones(12, np.float32))
BAD_MODELS = {
    "no arrays": (TRANSFER, {}),
    "other channels": (TRANSFER, mapping(7)),
    "not numbers": (TRANSFER, mapping(12) | {"mean1": np.full(12, np.nan)}),
    "one sensor": (replace(TRANSFER, sensors=SENSORS[:1]), mapping(12)),
    "codes without weights": (CODES, CENTRING),
    "a method that is a module": (replace(CODES, method="os:system"), CENTRING),
    "unknown settings": (replace(CODES, settings={"__class__": 1}), CENTRING),
    "features": (replace(CODES, slot="features", method="autoencoder"), mapping(3)),
}


def test_a_model_that_fits_its_card_is_taken(project, tmp_path):
    write_model(path := tmp_path / "good.safetensors", TRANSFER, mapping(12))
    assert [project.import_model(path)] == [model.card for model in project.snapshot().models]


@pytest.mark.parametrize("fault", BAD_MODELS)
def test_a_model_that_does_not_fit_its_card(project, write_scene, pixels, query, tmp_path, fault):
    card, arrays = BAD_MODELS[fault]
    write_model(path := tmp_path / "bad.safetensors", card, arrays)
    with pytest.raises(RetrievalError, match=r"bad\.safetensors"):
        project.import_model(path)
    assert not project.models

    project.add(write_scene("sar", pixels["sar"][:, :128, :128], at=(9000, 0)))
    run(project.index())
    project.close()
    write_model(project.folder.models / path.name, card, arrays)
    with Project(project.path) as received:
        if card.slot == "features":
            received.configure("bad")
            with pytest.raises(RetrievalError, match=r"bad\.safetensors"):
                run(received.index())
        else:
            assert {hit.tile.scene for hit in received.search(query).hits} == {"scene"}
            assert path.name in received.notes[0]
            with pytest.raises(RetrievalError, match="No codes"):
                received.search(replace(query, method=Method(codes="bad")))
