"""A project far larger than can be indexed here: real features, mixed at random, with noise."""

import os
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.inputs import real, scratch
from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.index.build import speed_up
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.imagery import Georef, Scene
from rsretrieval_gui.search.pooling import FeatureBlock

SIDE = 30_720
"""Ten such scenes hold a million tiles."""
PATCH = 24


def million_tiles(folder: Path) -> Project:
    with Project(scratch(), create=True) as source:
        (scene,), _ = source.add(real("scenes/los_angeles_optical.tif"))
        run(source.index())
        _, vectors, held = source.current_index[scene.name].cells(scene.box)
        cells = vectors.reshape(*held.shape, -1)
    project = Project(folder, create=True)
    project.add_scenes(_invented(scene, number) for number in range(10))
    random = np.random.default_rng(0)
    noise = random.standard_normal(cells.shape, np.float32) * cells.std((0, 1)) / 2
    maps = list(project.current_index.maps.values())
    for one in maps:
        for shard in one.shards.missing:
            one.store(_mixed(cells, noise, shard, random))
    run(speed_up(project.current_index, maps))
    return project


def tenfold(project: Project) -> Project:
    """Nine more copies of each scene, as hard links, since 60 GB may not be at hand."""
    copies = Project(scratch(), create=True)
    originals = list(project.current_index.maps.values())
    copies.add_scenes(_invented(originals[0].scene, number) for number in range(100))
    for number, one in enumerate(copies.current_index.maps.values()):
        one.shards.folder.mkdir(parents=True)
        for path in originals[number % 10].shards.folder.iterdir():
            os.link(path, one.shards.folder / path.name)
    for path in originals[0].shards.folder.parent.glob("codebook-*"):
        os.link(path, one.shards.folder.parent / path.name)
    copies.current_index.follow(())
    return copies


def _invented(like: Scene, number: int) -> Scene:
    name, stamp = f"scene{number}", replace(like.stamp, content=f"{number:032x}")
    return replace(
        like,
        name=name,
        path=f"/absent/{name}",
        width=SIDE,
        height=SIDE,
        stamp=stamp,
        georef=Georef(),
    )


def _mixed(cells: Floats, noise: Floats, shard: Box, random: np.random.Generator) -> FeatureBlock:
    def pick(source: Floats) -> Floats:
        row, col = (random.integers(side - PATCH) for side in source.shape[:2])
        return source[row : row + PATCH, col : col + PATCH]

    mixed = np.empty((shard.height, shard.width, cells.shape[2]), np.float16)
    for box in shard.split(PATCH, PATCH):
        share = np.float32(random.uniform(0.5, 1))
        mixed[box.within(shard)] = share * pick(cells) + (1 - share) * pick(cells) + pick(noise)
    full = np.full(mixed.shape[:2], 255, np.uint8)
    return FeatureBlock(shard, mixed, full, full * 0)
