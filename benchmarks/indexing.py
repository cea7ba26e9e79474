"""From file to stored index, against the loops that today's tools run."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.inputs import real, sample, scratch
from benchmarks.timing import Row, compare, duration, seconds, summary
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.features.device import Device, choose_device
from rsretrieval_gui.features.heap import keep_freed_memory

ROUNDS = 3


def indexer(
    source: Path,
    features: str = "mobilenet",
    device: Device | None = None,
    scheduler: str | None = None,
) -> tuple[Callable[[], float], Project]:
    """A call that indexes `source` afresh, and returns what `index` reports as its seconds."""
    keep_freed_memory()  # As the command and the window do.
    project = Project(scratch(), create=True, device="cpu")
    project.device.chosen = device
    project.configure(features)
    project.add(source)

    def index() -> float:
        shutil.rmtree(project.folder.features, ignore_errors=True)
        project.current_index.follow(())
        return run(project.index(scheduler)).seconds

    index()
    return index, project


def measure() -> Iterator[Row]:
    scene, target, resnet = sample().optical, scratch() / "vectors.npy", peers.network()
    tiles = len(peers.corners(sample().width, sample().height))
    ours, project = indexer(scene)
    assert next(iter(project.current_index.maps.values())).tile_count == tiles
    plain, _ = indexer(scene, device=Device("cpu", "float32"))
    loops = [
        partial(seconds, partial(peers.index_by_loop, scene, embed, target))
        for embed in (peers.in_torch(resnet), peers.in_openvino(resnet))
    ]
    loops[1]()
    rounds = [(ours(), plain(), loops[0](), loops[1]()) for _ in range(ROUNDS)]
    fastest, fp32, torch_loop, openvino_loop = zip(*rounds, strict=True)
    work = f"Indexing {tiles:,} tiles ({choose_device('cpu')})"
    yield summary(work, "ResNet-18 tile loop", fastest, torch_loop)
    yield summary(work, "that loop in OpenVINO", fastest, openvino_loop)
    yield summary(f"Indexing {tiles:,} tiles (CPU, fp32)", "ResNet-18 tile loop", fp32, torch_loop)

    stored = sum(path.stat().st_size for path in project.path.rglob("*") if path.is_file())
    yield Row("Size of the index", f"{stored / sample().width / sample().height:.2f} bytes a pixel")

    for features in ("resnet18", "vgg16"):
        yield Row(f"The same scene with `{features}`", duration(indexer(scene, features)[0]()))

    embed = peers.in_torch(peers.network("mobilenetv3_large_100.ra_in1k"))
    for name, side in (("ucmerced", 256), ("eurosat", 128)):
        folder = real(f"collections/{name}")
        loop = partial(seconds, partial(peers.chip_loop, folder, side, embed))
        peer = "`DataLoader` loop, same network, one view"
        yield compare(f"Indexing the {name} chips, two views", peer, indexer(folder)[0], loop, 2)
