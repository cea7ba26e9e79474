"""Both networks' weights are fetched, carried and reported, and only the first is a must."""

import pytest
from huggingface_hub import constants

from rsretrieval_gui.engine.weight_set import WeightSet
from rsretrieval_gui.features.weights import Weights


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """A machine with no weights and no network, where a network's name stands for its file."""

    def matches(weights, path):
        return path.is_file() and path.read_text() == weights.name

    monkeypatch.setattr(Weights, "_matches", matches)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "data")


@pytest.fixture
def stick(tmp_path):
    def holding(weights):
        (folder := tmp_path / weights.name).mkdir()
        (folder / "model.safetensors").write_text(weights.name)
        return folder

    return holding


@pytest.mark.parametrize("order", [1, -1])
def test_one_is_taken_and_the_other_named(cli, stick, order):
    first, second = WeightSet().every[::order]
    assert first.name in cli.text("weights", stick(first))
    assert f"{second.name} are still missing" in cli.said and first.name not in cli.said
    assert len(cli.text("weights", stick(second)).splitlines()) == 2
    assert not cli.said


def test_only_the_first_network_is_a_must(cli, stick):
    own, strong = WeightSet().every
    assert own.name in cli.fails("weights")
    cli.text("weights", stick(own))
    cli.text("weights")
    assert strong.page in cli.said
    findings = cli("doctor")
    assert not findings["weights"]["mend"] and strong.page in findings["closer look"]["mend"]


def test_a_bundle_carries_both(stick, tmp_path, monkeypatch):
    wanted = WeightSet()
    for weights in wanted.every:
        wanted.take_from(stick(weights))
    (bundle := tmp_path / "bundle").mkdir()
    wanted.copy_to(bundle)
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "elsewhere")
    assert len(wanted.missing()) == 2
    assert wanted.take_from(bundle) == []
