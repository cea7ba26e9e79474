import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import rasterio
from hypothesis import settings
from PIL import Image

from rsretrieval_gui.api import (
    Patch,
    Project,
    Query,
    Scope,
    Tiling,
    TrainingPatch,
    WeightsUnavailableError,
    run,
)
from rsretrieval_gui.cli.app import main
from rsretrieval_gui.core import registry
from rsretrieval_gui.features.pretrained import mobilenet
from rsretrieval_gui.sample import scenes, write_sample

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

TILE = 128


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """Settings, data and documents go to a temporary folder. Downloads keep their caches."""
    home = tmp_path_factory.mktemp("home")
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    with pytest.MonkeyPatch.context() as patch:
        for name, folder in (("HF_HOME", "huggingface"), ("TORCH_HOME", "torch")):
            patch.setenv(name, os.environ.get(name, str(cache / folder)))
        for name in ("DATA_HOME", "CACHE_HOME", "CONFIG_HOME", "STATE_HOME", "DOCUMENTS_DIR"):
            patch.setenv(f"XDG_{name}", str(home / name.lower()))
        for name in ("APPDATA", "LOCAL_APPDATA", "PERSONAL"):
            patch.setenv(f"WIN_PD_OVERRIDE_{name}", str(home / name.lower()))
        yield home


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real imagery in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def weights():
    try:
        return run(mobilenet(Tiling()).weights.fetch())
    except WeightsUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The sample, 2048 px a side."""
    return run(write_sample(tmp_path_factory.mktemp("simulated"), 2048))


@pytest.fixture(scope="session")
def pixels(simulated):
    """The sample's (band, row, col) arrays, by modality."""
    with rasterio.open(simulated.optical) as optical, rasterio.open(simulated.sar) as sar:
        return {"optical": optical.read(), "sar": sar.read()}


def _indexed(path, sample, features):
    with Project(path, create=True) as project:
        project.configure(features, Tiling(TILE, TILE // 2))
        project.add(sample.optical, sample.sar)
        assert not run(project.index()).problems
    return Project(path, read_only=True)


@pytest.fixture(scope="session")
def gabor_project(tmp_path_factory, simulated):
    """Both scenes of the sample, indexed and aligned. Read-only: see `copy_of`."""
    return _indexed(tmp_path_factory.mktemp("gabor"), simulated, "gabor")


@pytest.fixture(scope="session")
def default_project(tmp_path_factory, simulated, weights):
    """As `gabor_project`, with the default features."""
    return _indexed(tmp_path_factory.mktemp("default"), simulated, None)


@pytest.fixture
def copy_of(tmp_path):
    """Opens a copy of a project for writing."""
    with ExitStack() as stack:
        yield lambda project: stack.enter_context(
            Project(shutil.copytree(project.path, tmp_path / "copy"))
        )


@pytest.fixture
def new_project(tmp_path):
    """Makes a project of some paths, and indexes it."""

    def new(*paths, features="gabor", tile=TILE, name="project"):
        project = stack.enter_context(Project(tmp_path / name, create=True))
        project.configure(features, Tiling(tile, tile // 2))
        assert not project.add(*paths)[1]
        assert not run(project.index()).problems
        return project

    with ExitStack() as stack:
        yield new


@pytest.fixture
def write_scene(tmp_path):
    """Writes (band, row, col) as a GeoTIFF whose corner is at the sample's pixel `at`."""

    def write(name, data, at=(0, 0), **profile):
        path = tmp_path / "imagery" / f"{name}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        shape = dict(zip(("count", "height", "width"), data.shape, strict=True))
        place = {
            "crs": scenes.CRS,
            "transform": scenes.TRANSFORM @ rasterio.Affine.translation(*at),
        }
        with rasterio.open(path, "w", dtype=data.dtype, **shape, **place | profile) as file:
            file.write(data)
        return path

    return write


@pytest.fixture(scope="session")
def query_for(simulated):
    """A query drawn on the purest square of a class, in one scene of the sample, for another."""

    def query(name, source="optical", target=None, side=TILE, top=8, **rest):
        patch = Patch.from_box(f"simulated_{source}", simulated.examples(name, side)[0])
        scope = Scope(scenes=(f"simulated_{target or source}",))
        return Query(patches=(patch,), top=top, **{"scope": scope} | rest)

    return query


@pytest.fixture(scope="session")
def precision(simulated):
    """The share of hits that are truly of a class."""
    return lambda results, name: np.mean(
        [simulated.class_at(hit.tile.box) == name for hit in results.hits]
    )


@pytest.fixture(scope="session")
def training_patches(simulated):
    """Three of each of three classes on both scenes. None is the square that `query_for` draws."""
    return [
        TrainingPatch(Patch.from_box(f"simulated_{modality}", box), name)
        for name in ("industry", "suburb", "forest")
        for box in simulated.examples(name, TILE)[1:4]
        for modality in ("optical", "sar")
    ]


@pytest.fixture(scope="session")
def chip_folders(tmp_path_factory, simulated, pixels):
    """The collections `optical` and `sar`: 16 places of each of four classes, 64 px a side."""
    root = tmp_path_factory.mktemp("chips")
    grey = np.interp(10 * np.log10(pixels["sar"][0] + 1e-6), (-28, 5), (0, 255)).astype(np.uint8)
    pictures = {"optical": pixels["optical"].transpose(1, 2, 0), "sar": grey}
    for name in ("industry", "suburb", "forest", "water"):
        boxes = [part for box in simulated.examples(name, TILE)[:4] for part in box.split(64, 64)]
        for modality, picture in pictures.items():
            (root / modality / name).mkdir(parents=True)
            for number, box in enumerate(boxes):
                chip = Image.fromarray(picture[box.row : box.bottom, box.col : box.right])
                chip.save(root / modality / name / f"{number:02}.png")
    return root


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Registers an entry point for this process and its children, as a package would."""

    def install(slot, name, target):
        record = tmp_path / "site" / f"{name}-0.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 0\n")
        (record / "entry_points.txt").write_text(f"[rsretrieval.{slot}]\n{name} = {target}\n")
        monkeypatch.syspath_prepend(record.parent)
        paths = record.parent, Path(__file__).parent
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, paths)))
        registry._installed.cache_clear()

    yield install
    registry._installed.cache_clear()


@pytest.fixture
def tint(install_plugin):
    """The name of an extractor that takes next to no time, and cuts a scene into many shards."""
    install_plugin("extractors", "tint", "faults.tint:Tint")
    return "tint"


class CommandLine:
    """Runs `rsretrieval` in this process, where a traceback is an exception that fails the test."""

    def __init__(self, capture):
        self._capture, self.said = capture, ""

    def _run(self, arguments):
        self._capture.readouterr()
        with pytest.raises(SystemExit) as end:
            main([*map(str, arguments)])
        printed, self.said = self._capture.readouterr()
        return end.value.code, printed

    def text(self, *arguments):
        status, printed = self._run(arguments)
        assert not status, self.said
        return printed

    def __call__(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def fails(self, *arguments):
        """The one message of a command that must fail."""
        status, printed = self._run(arguments)
        assert status and not printed, printed
        assert self.said.count("Error:") == 1, self.said
        return self.said.partition("Error:")[2]


@pytest.fixture
def cli(capfd):
    return CommandLine(capfd)
