import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file
from scipy.ndimage import gaussian_filter

from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.device import Device, choose_device
from rsretrieval_gui.features.pretrained import mobilenet

EXACT = Device("cpu", "float32")


@pytest.fixture(scope="module")
def extractor(weights):
    return mobilenet(Tiling())


def picture(rows, cols):
    noise = gaussian_filter(np.random.default_rng(1).normal(size=(3, rows, cols)), (1, 3, 3))
    return np.clip(110 + 45 * noise / noise.std(), 0, 255).astype(np.uint8)[None]


def test_chip_features_are_timms_own(extractor, weights):
    network = timm.create_model(extractor.weights.name).eval()
    network.load_state_dict(load_file(weights))
    outputs = []
    network.blocks[5].register_forward_hook(lambda *call: outputs.append(call[2].mean((2, 3))))
    chip = picture(192, 192)
    mean, std = (torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    x = (torch.from_numpy(chip) / 255 - mean) / std
    with torch.no_grad():
        network(x)
        network(x.rot90(1, (2, 3)))

    ours = run(extractor.load(EXACT)).pooled(chip)

    assert ours.shape == (1, extractor.channels)
    np.testing.assert_allclose(ours[:, -160:], sum(outputs) / 2, atol=1e-3)


def test_features_do_not_depend_on_the_far_side_of_the_block(extractor):
    model = run(extractor.load(EXACT))
    block = picture(320, 896)
    changed = block.copy()
    changed[..., 640:] = 255

    near, again = (model.maps(b)[0, :, :6].mean((0, 1), dtype=float) for b in (block, changed))

    assert unit(near) @ unit(again) > 0.999


def test_the_fastest_device_agrees_with_full_precision(extractor):
    block = picture(352, 416)  # Not a multiple of the gates' 64 px.
    fast, exact = (run(extractor.load(d)).maps(block) for d in (choose_device(), EXACT))

    assert fast.shape == (1, 7, 9, extractor.channels)
    assert unit(fast.mean((0, 1, 2), dtype=float)) @ unit(exact.mean((0, 1, 2), dtype=float)) > 0.99


def test_an_unknown_device_is_a_clear_error():
    with pytest.raises(RetrievalError, match="'abacus' can't be used"):
        choose_device("abacus")
