import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve
from skimage.filters import gabor_kernel

from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.device import choose_device
from rsretrieval_gui.features.gabor import ANGLES, FREQUENCIES, Gabor


def exact_features(grey, inner):
    magnitudes = [
        np.abs(fftconvolve(grey, gabor_kernel(frequency, np.radians(angle)), "same"))[inner, inner]
        for frequency in FREQUENCIES
        for angle in ANGLES
    ]
    return np.array([m.mean() for m in magnitudes] + [m.std() for m in magnitudes])


@pytest.mark.parametrize("tiling", [Tiling(192, 96), Tiling(200, 200)])
def test_features_agree_with_scikit_image(tiling):
    gabor = Gabor(tiling)
    halo = gabor.halo * gabor.cell
    noise = np.random.default_rng(0).normal(size=(tiling.tile + 2 * halo,) * 2)
    texture = sum(gaussian_filter(noise, (s, 2 * s)) * s for s in (0.5, 2, 8))
    grey = np.clip(128 + 40 * texture / texture.std(), 0, 255).astype(np.uint8)

    cells = run(gabor.load(choose_device())).maps(np.stack([grey] * 3)[None])[0]

    assert cells.shape == (tiling.tile // gabor.cell, tiling.tile // gabor.cell, 108)
    ours = gabor.vectors(cells.mean((0, 1)))
    exact = exact_features(grey.astype(float), slice(halo, -halo))
    assert unit(ours) @ unit(exact) > 0.995
    assert np.median(np.abs(ours / exact - 1)) < 0.03


def test_stripes_excite_their_own_filter():
    gabor = Gabor(Tiling())
    rows, cols = np.mgrid[:192, :192]
    angle = np.radians(ANGLES[3])
    wave = np.cos(2 * np.pi * FREQUENCIES[1] * (cols * np.cos(angle) + rows * np.sin(angle)))
    chip = np.stack([(128 + 100 * wave).astype(np.uint8)] * 3)

    means = run(gabor.load(choose_device())).pooled(chip[None])[0, :54]

    assert means.argmax() == len(ANGLES) + 3
