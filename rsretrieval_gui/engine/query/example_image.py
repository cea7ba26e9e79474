"""Reading an image file from outside the project as the project's scenes of its kind are read."""

import numpy as np
from msgspec.structs import replace

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.engine.index.feature_map import FeatureMap
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.references import reference_for
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.imagery import Reader, Scene, describe
from rsretrieval_gui.imagery.ground import reproject

MOST_READINGS = 4
"""How many ways of scaling an image are shown to the network, to find the right one."""
LOST_BITS = 2.5
"""A scaling that leaves an image this much less detail than its own does is not of its kind."""


def describe_example(index: Index, path: str, modality: str | None) -> Scene:
    """With its modality, which is guessed unless it is given, and that modality's scaling."""
    image = describe(path)
    if image.chips:
        raise RetrievalError(f"{path} is a folder. Name one image in it as the query.")
    if modality is None and image.dtype == "uint8" and np.ptp(_sample(image), axis=0).mean() < 2:
        modality = _nearest_modality(index, image)
    if modality is None:
        alike = (one.scene.modality for one in index.maps.values() if one.scene.kind == image.kind)
        modality = next(alike, image.modality)
    return _scaled_as_its_kind(index, replace(image, modality=modality))


def _nearest_modality(index: Index, image: Scene) -> str | None:
    """A grey picture gives little to tell its sensor by, so the project's ground has the say."""
    distances = {
        (modality, scale): _distance(index, image, scale, typical)
        for modality, scale, _ in index.sensors()
        if len(typical := reference_for(index, modality, scale).vectors)
    }
    return min(distances, key=distances.__getitem__)[0] if distances else None


def _scaled_as_its_kind(index: Index, image: Scene) -> Scene:
    """A cut-out holds too little ground to estimate a scaling from, so it takes its scene's.

    That scene has the same bands, and a scaling that suits the image's numbers. Among several, it
    is the one that covers the image's ground, or else has the ground most like it.
    """
    if image.dtype == "uint8":
        return image
    readings: dict[Scene, FeatureMap] = {}
    alike = [
        one
        for one in index.of_modality(image.modality)
        if (one.scene.dtype, one.scene.bands) == (image.dtype, image.bands)
    ]
    for one in [one for one in alike if _covers(one.scene, image)] or alike:
        reading = replace(image, scaling=one.scene.scaling, rgb_bands=one.scene.rgb_bands)
        readings.setdefault(reading, one)
    detail = {reading: _entropy(_sample(reading)) for reading in {*readings, image}}
    suitable = [reading for reading in readings if detail[reading] >= detail[image] - LOST_BITS]
    suitable = sorted(suitable, key=detail.__getitem__, reverse=True)[:MOST_READINGS]
    if len(suitable) < 2:
        return suitable[0] if suitable else image

    def distance(reading: Scene) -> float:
        one = readings[reading]
        typical = reference_for(index, image.modality, one.scale, among=[one.scene.name]).vectors
        return _distance(index, reading, one.scale, typical)

    return min(suitable, key=distance)


def _covers(scene: Scene, image: Scene) -> bool:
    (col, row), *_ = reproject(image.box.centre, image, scene)
    return bool(0 <= col <= scene.width and 0 <= row <= scene.height)


def _distance(index: Index, image: Scene, scale: Scale, typical: Floats) -> float:
    """From the image to the five nearest of some typical ground."""
    vector = index.map_of(image).embed(Patch.from_box(image.name, image.box), scale)
    distances = np.linalg.norm(typical - vector, axis=1)
    return float(np.sort(distances)[:5].mean()) if len(typical) else np.inf


def _sample(image: Scene) -> Bytes:
    """(3, n): a sample of its pixels that hold data."""
    with Reader(image) as reader:
        pixels = reader.sketch(image.box, (min(48, image.height), min(48, image.width)))
    return pixels.rgb[:, pixels.valid] if pixels.valid.any() else np.zeros((3, 1), np.uint8)


def _entropy(values: Bytes) -> float:
    """In bits."""
    shares = np.unique(values, return_counts=True)[1] / values.size
    return float(-shares @ np.log2(shares))
