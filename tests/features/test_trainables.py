import subprocess
import sys
from itertools import islice
from urllib.error import URLError

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save
from torchvision.models import AlexNet_Weights

from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.core.errors import RetrievalError, WeightsUnavailableError
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.autoencoder import Autoencoder, hidden, squashed, whitened
from rsretrieval_gui.features.dcc import Dcc
from rsretrieval_gui.features.dcc_network import DccNetwork
from rsretrieval_gui.features.descent import descend
from rsretrieval_gui.features.device import Device, choose_device
from rsretrieval_gui.features.trainable import TRAINABLES, Pictures, digest
from rsretrieval_gui.features.views import VIEWS, views

EXACT = Device("cpu", "float32")


def textures(side, each, seed=0):
    """Fine noise, and coarse checks."""
    random = np.random.default_rng(seed)
    fine = random.integers(0, 256, (each, 1, side, side))
    coarse = random.integers(0, 256, (each, 1, 4, 4)).repeat(side // 4, 2).repeat(side // 4, 3)
    rgb = np.concatenate([fine, coarse]).repeat(3, 1).astype(np.uint8)
    return Pictures(rgb, np.arange(2 * each) // each)


def trained(method, each=4, device=EXACT):
    """What is learned, as it comes back from a file, with the losses and the model."""
    seen = []
    learned = load(save(run(method.fit(textures(method.side, each), device), seen.append)))
    losses = [step.loss for step in seen if step.loss is not None]
    return learned, losses, run(method.extractor(learned, Tiling(64, 32)).load(device))


def nearest_is_alike(model, side):
    rgb, labels = textures(side, 10, seed=1)
    vectors = model.pooled(rgb)
    vectors = unit(vectors - vectors.mean(0))
    return np.mean(labels[(vectors @ vectors.T - 3 * np.eye(20)).argmax(1)] == labels)


def test_they_are_registered_and_import_no_torch():
    assert (TRAINABLES["dcc"], TRAINABLES["autoencoder"]) == (Dcc, Autoencoder)
    check = (
        "import sys; from rsretrieval_gui.features import autoencoder, dcc;"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        (Dcc, {"trunk": "lenet"}, "'lenet' as its trunk: choose one of mobilenet, resnet18"),
        (Dcc, {"width": 16}, "16 as its width: give a whole number from 32 to 4096"),
        (Autoencoder, {"depth": 2.5}, "2.5 as its depth"),
    ],
)
def test_bad_settings_are_clear_errors(method, settings, message):
    with pytest.raises(RetrievalError, match=message):
        method(**settings)


def test_pictures_that_teach_nothing_are_clear_errors():
    flat = Pictures(np.full((3, 3, 32, 32), 7, np.uint8), np.zeros(3, int))
    with pytest.raises(RetrievalError, match="at least two"):
        run(Dcc().fit(flat, EXACT))
    with pytest.raises(RetrievalError, match="no picture has texture"):
        run(Autoencoder().fit(flat, EXACT))


def test_the_views_are_all_eight_symmetries_of_a_square():
    rgb = np.arange(4, dtype=np.uint8).reshape(1, 1, 2, 2)
    rings = {"".join(map(str, view.ravel()[[0, 1, 3, 2]])) for view in views(rgb, np.arange(VIEWS))}
    assert rings == {"0132", "1320", "3201", "2013", "2310", "3102", "1023", "0231"}


@pytest.mark.parametrize("mode", ["frozen", "fine-tuned"])
def test_dcc_learns_and_only_fine_tuning_moves_the_trunk(mode, weights):
    method = Dcc(mode=mode, size=64, width=32, steps=8)
    learned, losses, model = trained(method, device=choose_device())

    assert losses[-1] < 0.7 * losses[0]
    assert nearest_is_alike(model, 64) >= 0.9
    start = load(weights.read_bytes())["conv_stem.weight"]
    assert np.array_equal(learned["trunk.conv_stem.weight"], start) == (mode == "frozen")
    assert model.maps(textures(128, 1).rgb).shape == (2, 2, 2, 32)


def test_alexnet_learns_from_scratch():
    _, losses, model = trained(Dcc(trunk="alexnet", mode="scratch", size=64, steps=25))

    assert losses[-1] < 0.7 * losses[0]
    assert nearest_is_alike(model, 64) >= 0.9
    assert model.layers == tuple(f"features.{number}" for number in (0, 3, 6, 8, 10))


def test_dccs_fwm_is_the_chain_rule_through_its_head():
    method = Dcc(trunk="resnet18", mode="scratch", size=64, steps=1)
    learned, _, model = trained(method)
    chip, network = textures(64, 1).rgb[:1], DccNetwork.of("resnet18", 64, learned).eval()
    maps = (
        network.trunk((torch.from_numpy(chip) - network.mean) / network.spread)[0].detach().numpy()
    )
    wide = learned["head.0.weight"] @ maps.mean((1, 2)) + learned["head.0.bias"]
    code = learned["head.2.weight"] @ np.maximum(wide, 0) + learned["head.2.bias"]
    gradient = ((code > 0) @ learned["head.2.weight"] * (wide > 0)) @ learned["head.0.weight"]

    np.testing.assert_allclose(model.pooled(chip)[0], np.maximum(code, 0), rtol=1e-3, atol=1e-3)
    expected = np.tensordot(gradient / maps[0].size, maps, 1)
    np.testing.assert_allclose(model.fwm(chip)[0], expected, rtol=1e-2)


@pytest.fixture
def torch_cache(tmp_path, monkeypatch):
    """An empty cache for torchvision, whose server is out of reach."""

    def unreachable(*_, **__):
        raise URLError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", unreachable)
    folder = tmp_path / "hub" / "checkpoints"
    folder.mkdir(parents=True)
    return folder


def test_missing_alexnet_weights_say_where_to_put_them(torch_cache):
    method = Dcc(trunk="alexnet", size=64, steps=1)
    with pytest.raises(WeightsUnavailableError, match=r"AlexNet.*train from scratch") as error:
        trained(method)
    assert str(torch_cache) in str(error.value)

    state = DccNetwork("alexnet", 64).trunk.state_dict()
    torch.save(state, torch_cache / AlexNet_Weights.IMAGENET1K_V1.url.rpartition("/")[2])
    learned, _, _ = trained(method)
    np.testing.assert_array_equal(learned["trunk.features.0.weight"], state["features.0.weight"])


@pytest.mark.parametrize(
    "method", [Dcc(trunk="alexnet", mode="scratch", size=64, steps=2), Autoencoder(steps=3)]
)
def test_training_repeats_whatever_runs_between_its_steps(method):
    def fit(seed, between):
        return digest(run(method.fit(textures(method.side, 2, seed), EXACT), between))

    assert fit(0, lambda _: None) == fit(0, lambda _: torch.rand(1)) != fit(1, lambda _: None)


def test_paused_training_leaves_torch_as_it_was():
    steps = Autoencoder().fit(textures(32, 2), Device("cpu", "bfloat16"))
    assert list(islice(steps, 3))[-1].loss > 0
    assert not torch.is_autocast_enabled("cpu")


def test_training_without_memory_is_a_clear_error():
    def loss():
        raise torch.OutOfMemoryError

    with pytest.raises(RetrievalError, match="too little free memory for this training"):
        run(descend("Training", {torch.nn.Linear(1, 1): 0.1}, loss, 1, EXACT))


def test_the_autoencoder_whitens_then_learns_sparse_layers_that_stay_alive():
    learned, losses, model = trained(Autoencoder(depth=3, width=32, steps=150), each=10)
    x = whitened(learned, squashed(views(textures(32, 10).rgb, np.arange(20 * VIEWS))))

    np.testing.assert_allclose(np.cov(x.T, bias=True), np.eye(x.shape[1]), atol=0.01)
    for layer, own in enumerate(np.split(np.array(losses), 3)):
        x = hidden(learned, layer, x)
        assert own[-1] < own[0]
        assert x.mean() < 0.15
        assert x.std(0).mean() > 0.02
    assert nearest_is_alike(model, 32) >= 0.8
