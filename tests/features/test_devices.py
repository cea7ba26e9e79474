"""The faults of other machines' devices, emulated on the processor."""

import ctypes
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np
import pytest
import torch

from rsretrieval_gui.api import run
from rsretrieval_gui.engine.doctor import examine
from rsretrieval_gui.engine.index import lazy
from rsretrieval_gui.features import dcc_network
from rsretrieval_gui.features.dcc import Dcc
from rsretrieval_gui.features.device import choose_device, lanes
from rsretrieval_gui.features.pretrained import mobilenet
from rsretrieval_gui.plugin import (
    Device,
    Encoder,
    Explainable,
    Extractor,
    Pictures,
    Progress,
    Tiling,
    Trainable,
)

CHIPS = np.random.default_rng(0).integers(0, 256, (2, 3, 64, 64), np.uint8)


def test_no_two_threads_use_mps_at_once():
    device, in_use, clashes = Device("mps", "float16"), Lock(), []

    def use():
        if in_use.acquire(blocking=False):
            time.sleep(0.002)
            in_use.release()
        else:
            clashes.append(True)
        return np.ones(1, np.float32)

    def steps(result):
        for step in range(3):
            use()
            yield Progress("Working", step, 3)
        return result

    class Network(Extractor):
        layers = ("last",)
        maps = pooled = fwm = lambda *_: use()

        def load(self, device):
            return (yield from steps(self))

    class Features(Trainable, frozen=True):
        def fit(self, pictures, device):
            return (yield from steps({}))

    class Codes(Encoder, frozen=True):
        def fit(self, examples, device):
            return (yield from steps({}))

    model = run(Network().load(device))
    assert isinstance(model, Explainable)
    others = [
        lambda: run(Network().load(Device("mps", "float32"))).pooled(CHIPS),
        lambda: model.pooled(CHIPS),
        lambda: model.fwm(CHIPS),
        lambda: run(Features().fit(None, device)),
        lambda: run(Codes().fit(None, device)),
    ]
    with lanes(device) as (pool, _), ThreadPoolExecutor(len(others)) as threads:
        indexing = pool.map(model.maps, [CHIPS] * 20)
        list(threads.map(lambda work: work(), others * 3))
        list(indexing)
    assert not clashes


@pytest.fixture
def faulty_half(monkeypatch):
    """The processor stands in for a GPU whose convolutions give NaN in half precision."""
    convolve = torch.nn.Conv2d.forward

    def faulty(conv, x):
        half = x.dtype == torch.float16
        return convolve(conv, x) * (torch.nan if half else 1)

    monkeypatch.setattr(torch.nn.Conv2d, "forward", faulty)
    return Device("cpu", "float16")


@pytest.mark.parametrize("method", ["pooled", "fwm"])
def test_nan_in_half_precision_is_computed_again_in_float32(weights, faulty_half, method, caplog):
    models = (run(mobilenet(Tiling()).load(d)) for d in (faulty_half, Device("cpu", "float32")))
    found, expected = (getattr(model, method)(CHIPS) for model in models)

    np.testing.assert_array_equal(found, expected)
    assert faulty_half.precision == "float32"
    assert caplog.messages == [faulty_half.note]
    assert "NaN" in faulty_half.note


def test_indexing_falls_back_too(weights, faulty_half, new_project, write_scene, monkeypatch):
    monkeypatch.setattr(lazy, "choose_device", lambda _: faulty_half)
    new_project(write_scene("scene", np.tile(CHIPS[0], (3, 3))), features="mobilenet")
    assert faulty_half.precision == "float32"


def test_training_falls_back_too(weights, faulty_half, monkeypatch):
    monkeypatch.setattr(dcc_network, "WIDE", 32)
    learned = run(Dcc(size=64, steps=1).fit(Pictures(CHIPS, np.arange(2)), faulty_half))
    assert all(np.isfinite(array).all() for array in learned.values())


def cuda_says(monkeypatch, message):
    """A CUDA build of torch that can't start CUDA, and so says that it is not available."""
    ones = torch.ones

    def refusing(*shape, **options):
        if options.get("device") == "cuda":
            raise RuntimeError(message)
        return ones(*shape, **options)

    def accelerator(check_available=False):
        return None if check_available else torch.device("cuda")

    monkeypatch.setattr(torch, "ones", refusing)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", accelerator)


def test_the_doctor_finds_a_driver_that_is_too_old(monkeypatch):
    cause = "The NVIDIA driver on your system is too old (found version 11040)"
    cuda_says(monkeypatch, f"{cause}. Please update your GPU driver.")
    finding = next(finding for finding in examine() if finding.topic == "device")
    assert finding.state.startswith("CPU")
    assert cause in finding.state
    assert "driver" in finding.mend


def test_a_machine_with_no_gpu_has_nothing_to_mend(monkeypatch):
    cuda_says(monkeypatch, "Found no NVIDIA driver on your system. Please check that you have one")
    assert not choose_device().note


def test_bfloat16_is_not_chosen_where_onednn_refuses_it():
    code = (
        "import torch; from rsretrieval_gui.features.device import choose_device;"
        "torch.cpu.get_capabilities = lambda: {'avx512_bf16': True};"
        "print(choose_device('cpu').precision)"
    )
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("needs an x86 processor")
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=limited, text=True)
    assert printed.strip() == "float32"


def test_the_network_runs_when_torch_has_changed_its_private_operator(weights, monkeypatch):
    def described():
        return run(mobilenet(Tiling()).load(Device("cpu", "float32"))).pooled(CHIPS)

    expected = described()
    monkeypatch.setattr(torch.ops.mkldnn, "_convolution_pointwise", lambda x: x)
    np.testing.assert_allclose(described(), expected, atol=1e-3)


def test_lanes_leave_the_callers_malloc_alone(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda *_: pytest.fail("reached for the C library"))
    with lanes(Device("cpu", "float32")) as (pool, _):
        assert pool.submit(int).result() == 0
