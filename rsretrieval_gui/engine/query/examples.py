"""The vector of something drawn: pooled from the index, or extracted again at another scale."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.index.catalogue import Catalogue, same_scale
from rsretrieval_gui.engine.index.layout import Layout, filled, own_resolution
from rsretrieval_gui.engine.index.scene_index import SceneIndex
from rsretrieval_gui.imagery import Reader, Scene, describe
from rsretrieval_gui.search.pooling import Piece, pool

MOST_BLOCKS = 9
"""A patch that spans more blocks than this is extracted from an even sample of them."""


class EmptyPatchError(RetrievalError):
    """A patch lies outside its scene, or over no data."""


class Example(NamedTuple):
    scene: Scene
    """One of the project's, or an image file from outside it."""
    patch: Patch

    @property
    def box(self) -> Box:
        """The part that lies in the scene."""
        if box := self.patch.box.intersection(self.scene.box):
            return box
        raise EmptyPatchError(
            f"The box {self.patch.box} lies outside {self.scene.name}, which is "
            f"{self.scene.width} x {self.scene.height} px."
        )

    def size_at(self, resolution: float | None) -> tuple[float, float]:
        """Its width and height in pixels of `resolution` metres; as drawn where that is unknown."""
        box, size = self.box, self.scene.georef.pixel_size
        if resolution and size and not self.scene.chips:
            return box.width * size[0] / resolution, box.height * size[1] / resolution
        return box.width, box.height


def drawn(catalogue: Catalogue, patch: Patch) -> Example:
    return Example(catalogue[patch.scene].scene, patch)


def from_image(catalogue: Catalogue, path: str, modality: str | None) -> Example:
    """An image file, read as the project's scenes of its kind are."""
    image = describe(path)
    if image.chips:
        raise RetrievalError(f"{path} is a folder. Name one image in it as the query.")
    scenes = [index.scene for index in catalogue.indexes.values()]
    patch = Patch.from_box(image.name, image.box)
    if modality is None and image.dtype == "uint8" and _is_grey(image):
        modality = _nearest_modality(catalogue, Example(image, patch))
    if modality is None:
        modality = next((s.modality for s in scenes if s.kind == image.kind), image.modality)
    for scene in scenes:
        if (scene.modality, scene.dtype, scene.bands) == (modality, image.dtype, image.bands):
            if image.dtype != "uint8" and image.scaling.curve == scene.scaling.curve:
                image = replace(image, scaling=scene.scaling, rgb_bands=scene.rgb_bands)
            break
    return Example(replace(image, modality=modality), patch)


def _nearest_modality(catalogue: Catalogue, example: Example) -> str | None:
    """A grey picture gives little to tell its sensor by, so the project's tiles have the say."""
    distances = {}
    for group in catalogue.groups():
        if len(tiles := catalogue.background(group.sensor.modality).vectors):
            vector = vector_of(catalogue, example, group.sensor.resolution, group.chip_size)
            distances[group.sensor] = np.sort(np.linalg.norm(tiles - vector, axis=1))[:5].mean()
    return min(distances, key=distances.__getitem__).modality if distances else None


def _is_grey(image: Scene) -> bool:
    with Reader(image) as reader:
        return bool(np.ptp(reader.read(image.box, (32, 32)).rgb, axis=0).mean() < 2)


def vector_of(
    catalogue: Catalogue, example: Example, resolution: float | None, chip_size: int | None = None
) -> Floats:
    """`example` as it would be in an index at `resolution`, or of chips of `chip_size`."""
    key = example, resolution, chip_size
    index = _stored_index(catalogue, *key)
    # It is remembered, since every search asks again for each mark.
    known = (index, example.patch) if index else key
    if (found := catalogue.remembered.get(known)) is None:
        found = _pooled(index, example) if index else _extract(catalogue, *key)
        if index and not index.holds(index.grid.window(example.box)):  # Pooling has found damage.
            return vector_of(catalogue, *key)
        catalogue.remembered[known] = found
    mean, area = found
    if area[0] <= 0:
        raise EmptyPatchError(f"The patch at {example.box} on {example.scene.name} holds no data.")
    return catalogue.extractor.vectors(mean)[0]


def _stored_index(
    catalogue: Catalogue, example: Example, resolution: float | None, chip_size: int | None
) -> SceneIndex | None:
    """The one that holds the example at that scale, if any does."""
    scene, own = example.scene, catalogue.indexes.get(example.scene.name)
    if not own or own.scene is not scene or bool(scene.chips) != bool(chip_size):
        return None
    index = catalogue.at(own, resolution)
    held = same_scale(index.resolution, resolution) and index.holds(index.grid.window(example.box))
    return index if held else None


def _pooled(index: SceneIndex, example: Example) -> tuple[Floats, Floats]:
    runs = index.grid.runs(example.patch.outline)
    return pool(index.pieces(runs), runs, index.extractor.channels, merge=True)


def _extract(
    catalogue: Catalogue, example: Example, resolution: float | None, chip_size: int | None
) -> tuple[Floats, Floats]:
    extractor = catalogue.extractor
    if chip_size:
        side = extractor.chip_side(chip_size)
        with Reader(example.scene) as reader:
            pixels = reader.read(example.box, (side, side))
        return run(catalogue.model()).pooled(filled(pixels)[None]), pixels.valid.sum()[None]
    if same_scale(own_resolution(example.scene), resolution):
        resolution = None
    layout = Layout(example.scene, extractor, resolution)
    pieces = fresh_pieces(catalogue, layout, layout.grid.window(example.box))
    return pool(pieces, layout.grid.runs(example.patch.outline), extractor.channels, merge=True)


def fresh_pieces(catalogue: Catalogue, layout: Layout, window: Box) -> Iterator[Piece]:
    """The features of `window`, from the scene's pixels."""
    model, device = run(catalogue.model()), catalogue.device()
    blocks = window.split(layout.extractor.block, layout.extractor.block)
    with Reader(layout.scene) as reader:
        for number in np.unique(np.linspace(0, len(blocks) - 1, MOST_BLOCKS).round()):
            for batch in layout.read(reader, blocks[int(number)]).batches(device):
                yield from layout.extract(batch, model, device)
