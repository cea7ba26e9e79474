"""The Gabor bank against OpenCV's `filter2D` with the same kernels."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np
import rasterio
from skimage.filters import gabor_kernel

from benchmarks import peers
from benchmarks.indexing import indexer
from benchmarks.inputs import sample
from benchmarks.timing import Row, compare, seconds
from rsretrieval_gui.core.arrays import Floats, unit
from rsretrieval_gui.features.gabor import ANGLES, FREQUENCIES
from rsretrieval_gui.features.gabor_bank import LUMA


def measure() -> Iterator[Row]:
    scene = sample(2880, 1920)
    kernels = [gabor_kernel(f, np.radians(angle)) for f, angle in product(FREQUENCIES, ANGLES)]
    parts = [(k.real.astype(np.float32), k.imag.astype(np.float32)) for k in kernels]
    places = peers.corners(scene.width, scene.height)

    def grey() -> Floats:
        with rasterio.open(scene.optical) as file:
            return np.tensordot(np.array(LUMA, np.float32), file.read(), 1)

    def magnitudes(picture: Floats) -> Iterator[Floats]:
        for pair in parts:
            real, imaginary = (
                cv2.filter2D(picture, -1, k, borderType=cv2.BORDER_REFLECT) for k in pair
            )
            yield cv2.magnitude(real, imaginary)

    def by_tile() -> None:
        for tile in peers.cut(grey()[None], places):
            [cv2.meanStdDev(magnitude) for magnitude in magnitudes(tile[0])]

    def by_scene() -> Floats:
        moments = [
            [cv2.meanStdDev(tile[0]) for tile in peers.cut(magnitude[None], places)]
            for magnitude in magnitudes(grey())
        ]
        return np.array(moments).squeeze().transpose(1, 2, 0).reshape(len(places), -1)

    ours, project = indexer(scene.optical, "gabor")
    work = f"Gabor features of {len(places)} tiles"
    yield compare(work, "`filter2D` tile by tile", ours, lambda: seconds(by_tile), 2)
    yield compare(work, "`filter2D` once over the scene", ours, lambda: seconds(by_scene), 2)
    (index,) = project.current_index.maps.values()
    cosines = (unit(index.pool(index.tiles.windows())[0]) * unit(by_scene())).sum(1)
    yield Row(
        "Their cosine to the exact ones", f"{cosines.mean():.4f}, at worst {cosines.min():.4f}"
    )
