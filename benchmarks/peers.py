"""The recipes that today's tools use."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from pathlib import Path

import numpy as np
import timm
import torch

from rsretrieval_gui.core.arrays import Bytes, Floats

TILE, STRIDE, BATCH = 192, 96, 64
MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)

Embed = Callable[[torch.Tensor], Floats]


def network(name: str = "resnet18.a1_in1k", pretrained: bool = True) -> torch.nn.Module:
    return timm.create_model(name, pretrained=pretrained, num_classes=0).eval()


def in_torch(model: torch.nn.Module) -> Embed:
    return torch.inference_mode()(lambda batch: model(batch).cpu().numpy())


def in_openvino(model: torch.nn.Module) -> Embed:
    """At its best: in bf16 where the processor has it, which is OpenVINO's default."""
    import openvino

    example = torch.zeros(BATCH, 3, TILE, TILE)
    converted = openvino.convert_model(model, example_input=example, input=[-1, 3, TILE, TILE])
    compiled = openvino.Core().compile_model(converted, "CPU")
    return lambda batch: compiled(batch.numpy())[0]


def corners(width: int, height: int) -> list[tuple[int, int]]:
    """(row, col) of every tile."""
    return list(product(range(0, height - TILE + 1, STRIDE), range(0, width - TILE + 1, STRIDE)))


def cut(scene: np.ndarray, places: Iterable[tuple[int, int]]) -> Iterator[np.ndarray]:
    return (scene[:, row : row + TILE, col : col + TILE] for row, col in places)


def tile_loop(tiles: Iterator[Bytes], embed: Embed, device: str = "cpu") -> Floats:
    mean, std, vectors = MEAN.to(device), STD.to(device), []
    while batch := list(islice(tiles, BATCH)):
        vectors.append(embed((torch.from_numpy(np.stack(batch)).to(device) / 255 - mean) / std))
    return np.concatenate(vectors)


def index_by_loop(path: Path, embed: Embed, target: Path) -> None:
    index_all_by_loop([path], embed, target)


def index_all_by_loop(paths: Iterable[Path], embed: Embed, target: Path) -> None:
    """Batches run on from one scene into the next, so small scenes do not slow the loop."""
    np.save(target, tile_loop((tile for path in paths for tile in _tiles_of(path)), embed))


def _tiles_of(path: Path) -> Iterator[Bytes]:
    import rasterio

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(path) as file:
            scene = file.read()
    if min(scene.shape[1:]) < TILE:
        scene = np.pad(scene, [(0, 0), *((0, max(0, TILE - side)) for side in scene.shape[1:])])
    return cut(scene, corners(scene.shape[2], scene.shape[1]))


def chip_loop(folder: Path, side: int, embed: Embed) -> Floats:
    from torchvision import datasets, transforms

    steps = [
        transforms.Resize((side, side)),
        transforms.ToTensor(),
        transforms.Normalize(MEAN, STD),
    ]
    chips = datasets.ImageFolder(folder, transforms.Compose(steps))
    loader = torch.utils.data.DataLoader(chips, BATCH, num_workers=1)
    return np.concatenate([embed(batch) for batch, _ in loader])
