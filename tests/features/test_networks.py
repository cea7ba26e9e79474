"""The pretrained networks and their feature weighted maps, against timm's untouched models."""

from functools import cache

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import EXTRACTORS, Explainable

EXACT = Device("cpu", "float32")


@cache
def loaded(name):
    """Our model and timm's."""
    extractor = EXTRACTORS[name](Tiling())
    path = extractor.weights.find()
    if path is None:
        pytest.skip(f"needs the weights of {extractor.weights.name}")
    with torch.device("meta"):
        reference = timm.create_model(extractor.weights.name)
    reference.load_state_dict(load_file(path), assign=True)
    return run(extractor.load(EXACT)), reference.eval().requires_grad_(False)


def noise(rows, cols):
    return np.random.default_rng(0).integers(0, 256, (1, 3, rows, cols), np.uint8)


def normalised(pictures):
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    return (torch.from_numpy(pictures) / 255 - mean) / std


@pytest.mark.parametrize("name", ["resnet18", "vgg16"])
def test_dense_features_are_timms_own(name):
    model, reference = loaded(name)
    block = noise(192, 192)
    expected = reference.forward_features(normalised(block)).permute(0, 2, 3, 1)[:, 2:-2, 2:-2]
    np.testing.assert_allclose(model.maps(block), expected, rtol=2e-3, atol=1e-3)


def test_the_wide_feature_is_vggs_second_fully_connected_layer():
    model, reference = loaded("vgg16-fc")
    chip = noise(224, 224)
    expected = reference.forward_head(reference.forward_features(normalised(chip)), pre_logits=True)

    np.testing.assert_allclose(model.pooled(chip), expected, atol=1e-3)
    assert isinstance(model, Explainable)
    assert len(model.layers) == 13
    assert model.fwm(chip).shape == (1, 14, 14)


def test_fwm_agrees_with_finite_differences():
    model, reference = loaded("resnet18")
    chip = noise(64, 64)
    maps = reference.forward_intermediates(normalised(chip), [3], intermediates_only=True)[0]
    rest = timm.create_model("resnet18").layer4.double().eval().requires_grad_(False)
    rest.load_state_dict(reference.layer4.state_dict())
    # Raising the whole of a map by one step moves the summed code by its summed gradient.
    step = 1e-6 * torch.eye(256, dtype=torch.float64)[:, :, None, None]
    raised, level = (rest(maps.double() + shift).mean((2, 3)).sum(1) for shift in (step, 0))
    weights = (raised - level) / 1e-6 / maps[0, 0].numel()
    expected = (weights[:, None, None] * maps[0]).sum(0)

    ours = model.fwm(chip, "layer3.1.conv2")

    np.testing.assert_allclose(ours[0], expected, atol=0.01 * expected.abs().max().item())


@pytest.mark.parametrize(("name", "count"), [("mobilenet", 45), ("resnet18", 20), ("vgg16", 13)])
def test_every_layer_has_a_map_and_leaves_the_features_alone(name, count):
    model, _ = loaded(name)
    chip = noise(64, 64)
    before = model.pooled(chip)

    maps = [model.fwm(chip, layer) for layer in model.layers]

    assert len(maps) == count
    assert all(np.isfinite(one).all() and np.ptp(one) > 0 for one in maps)
    sides = [one.shape[1] for one in maps]
    assert sides == sorted(sides, reverse=True)
    np.testing.assert_array_equal(model.fwm(chip), maps[-1])
    np.testing.assert_array_equal(model.pooled(chip), before)


def test_an_unknown_layer_is_a_clear_error():
    with pytest.raises(RetrievalError, match=r"'top' is not one of this network's layers: conv1"):
        loaded("resnet18")[0].fwm(noise(64, 64), "top")


def lit_up(name, grounds, objects):
    """For each 64-px object laid on its 192-px ground, whether the map is warmer there."""
    pictures, places = grounds.copy(), [(0, 128), (128, 0), (32, 0), (96, 96)][: len(grounds)]
    masks = np.zeros((len(grounds), 192, 192), bool)
    for picture, mask, thing, (row, col) in zip(pictures, masks, objects, places, strict=True):
        picture[:, row : row + 64, col : col + 64] = thing
        mask[row : row + 64, col : col + 64] = True
    maps = loaded(name)[0].fwm(pictures)
    cell = 192 // maps.shape[1]
    pairs = zip(maps, masks[:, ::cell, ::cell], strict=True)
    return [heat[mask].mean() > heat[~mask].mean() for heat, mask in pairs]


@pytest.mark.parametrize("name", ["mobilenet", "resnet18", "vgg16"])
def test_fwm_lights_up_the_only_object(name):
    checks = noise(8, 8).repeat(8, 2).repeat(8, 3).repeat(2, 0)
    assert all(lit_up(name, np.full((2, 3, 192, 192), 110, np.uint8), checks))


# Not ResNet-18, whose map can be warmer on the rows of a crop than on an aeroplane among them.
@pytest.mark.parametrize("name", ["mobilenet", "vgg16"])
def test_fwm_lights_up_an_aeroplane_on_a_field(name, shared_data):
    def chips(kind, side):
        paths = sorted((shared_data / "collections" / "ucmerced" / kind).iterdir())[::25]
        chips = np.stack([Image.open(path).resize((side, side)) for path in paths])
        return chips.transpose(0, 3, 1, 2)

    assert all(lit_up(name, chips("agricultural", 192), chips("airplane", 64)))
