import subprocess
import sys
from importlib.metadata import entry_points

import numpy as np
import pytest
from rsretrieval_fisher import Fisher
from rsretrieval_fisher.regions import Regions
from safetensors.numpy import load, save
from scipy.ndimage import gaussian_filter
from scipy.special import softmax
from scipy.stats import norm

from rsretrieval_gui.plugin import Device, Pictures, RetrievalError, Tiling, run

CPU = Device("cpu", "float32")
FISHER = Fisher(size=96)


def textures(seed, each):
    """Smooth noise, and sharp specks."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(2 * each, 96, 96)), (0, 2, 2))
    noise /= noise.std()
    grey = np.concatenate([128 + 35 * noise[:each], 60 + 150 * (noise[each:] > 1)])
    rgb = grey.clip(0, 255).astype(np.uint8)[:, None].repeat(3, 1)
    return Pictures(rgb, np.arange(2 * each) // each)


@pytest.fixture(scope="module")
def training():
    seen = []
    return load(save(run(FISHER.fit(textures(0, 8), CPU), seen.append))), seen


@pytest.fixture(scope="module")
def model(training):
    return run(FISHER.extractor(training[0], Tiling(96, 96)).load(CPU))


def test_it_is_registered_and_imports_no_torch():
    assert entry_points(group="rsretrieval.trainables")["fisher"].load() is Fisher
    check = "import sys, rsretrieval_fisher; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_training_lowers_the_loss_and_repeats_exactly(training):
    learned, seen = training
    losses = [step.loss for step in seen if step.loss is not None]
    assert losses[-1] < losses[0]
    np.testing.assert_equal(run(FISHER.fit(textures(0, 8), CPU)), learned)


def test_the_vector_is_the_textbook_formula(training, model):
    learned, picture = training[0], textures(1, 1).rgb[0]
    x = (Regions(CPU).descriptors(picture) - learned["centre"]) @ learned["axes"].T
    weights, means, spreads = learned["weights"], learned["means"], np.sqrt(learned["variances"])
    shares = softmax(np.log(weights) + norm.logpdf(x[:, None], means, spreads).sum(2), axis=1)
    z = (x[:, None] - means) / spreads
    first = np.einsum("nk,nkd->kd", shares, z) / np.sqrt(weights)[:, None]
    second = np.einsum("nk,nkd->kd", shares, 1 - z**2) / np.sqrt(2 * weights)[:, None]
    expected = np.concatenate([first, second], axis=None)
    expected = np.sign(expected) * np.sqrt(np.abs(expected))

    (vector,) = model.pooled(picture[None])

    assert vector.shape == (4096,)
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-4)


def test_new_pictures_find_their_own_texture(model):
    rgb, labels = textures(2, 4)
    vectors = model.pooled(rgb)
    nearest = (vectors @ vectors.T - 2 * np.eye(8)).argmax(1)
    np.testing.assert_array_equal(labels[nearest], labels)


def test_a_turned_picture_is_nearest_to_itself(model):
    rgb = textures(3, 3).rgb
    likeness = model.pooled(np.rot90(rgb, 1, (2, 3))) @ model.pooled(rgb).T
    np.testing.assert_array_equal(likeness.argmax(1), range(6))


def test_flat_ground_gives_zeros_and_cannot_be_learned_from(model):
    flat = np.full((2, 3, 96, 96), 200, np.uint8)
    np.testing.assert_array_equal(model.maps(flat), np.zeros((2, 1, 1, 4096)))
    with pytest.raises(RetrievalError, match=r"hold 0 distinct regions.* need 320"):
        run(FISHER.fit(Pictures(flat, np.zeros(2, int)), CPU))
