"""The default extractor against the tile loop on one CUDA card, from pixels in host memory.

It needs only torch, timm and numpy, and no network: ``python -m benchmarks.gpu``. The weights are
random, which the speed does not depend on.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
from safetensors.torch import save_file

from benchmarks import peers
from benchmarks.timing import Row, race, seconds
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.features.device import Device, choose_device, lanes, run_batched
from rsretrieval_gui.features.extractor import Model
from rsretrieval_gui.features.pretrained import mobilenet
from rsretrieval_gui.features.trunk import DenseNetwork, Trunk

EXTRACTOR = mobilenet(Tiling())


def untrained(device: Device) -> Model:
    name = EXTRACTOR.weights.name
    with TemporaryDirectory() as folder:
        save_file(timm.create_model(name).state_dict(), path := Path(folder, "model.safetensors"))
        trunk = Trunk(name, path, EXTRACTOR.stages)
    return DenseNetwork(trunk, EXTRACTOR.turns, EXTRACTOR.halo, device)


def measure(name: str = "cuda", blocks_across: int = 12) -> Iterator[Row]:
    if name == "cuda" and not torch.cuda.is_available():
        yield Row("Extraction on a CUDA card", "not measured: there is none")
        return
    device = choose_device(name)
    block, halo = EXTRACTOR.block * EXTRACTOR.cell, EXTRACTOR.halo * EXTRACTOR.cell
    side, model = block * blocks_across, untrained(device)
    scene = np.random.default_rng(0).integers(256, size=(3, *[side + 2 * halo] * 2), dtype=np.uint8)
    embed = peers.in_torch(peers.network(pretrained=False).to(name))

    def ours() -> None:
        starts, span = range(0, side, block), block + 2 * halo
        blocks = [scene[:, row : row + span, col : col + span] for row in starts for col in starts]
        size = max(1, device.batch_pixels // span**2)
        batches = [blocks[first : first + size] for first in range(0, len(blocks), size)]
        with lanes(device) as (pool, _):  # As indexing does.
            list(pool.map(lambda batch: run_batched(model.maps, np.stack(batch), device), batches))

    def loop() -> None:
        peers.tile_loop(peers.cut(scene, peers.corners(side, side)), embed, name)

    yield race(f"Extraction on {device}", "ResNet-18 tile loop", ours, loop)
    yield Row(
        "The same, from host memory", f"{side**2 / 1e6 / seconds(ours):.0f} megapixels a second"
    )


if __name__ == "__main__":
    print(*measure(), sep="\n")
