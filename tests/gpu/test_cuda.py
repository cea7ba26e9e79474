"""CUDA against the CPU. With only torch, timm, numba and numpy, run it by ``unittest``."""

import unittest

import numpy as np
import torch

from rsretrieval_gui.codes.hamming import nearest
from rsretrieval_gui.codes.hamming_gpu import ResidentCodes
from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.closer import DINOV2, Fine, Strong
from rsretrieval_gui.features.device import Device, choose_device, lanes, run_batched
from rsretrieval_gui.features.gabor import Gabor
from rsretrieval_gui.features.pretrained import MOBILENET, mobilenet

TOLERANCE = 0.98
"""The least cosine between a tile's centred vectors from the two devices."""
CARD = "cuda" if torch.cuda.is_available() else "cpu"


def pictures(side):
    """Noise of a different grain, contrast and tint in each."""
    random, made = np.random.default_rng(0), []
    for grain in (1, 2, 4, 8, 16, 32):
        noise = random.random((1, side // grain, side // grain)).repeat(grain, 1).repeat(grain, 2)
        made.append(noise * random.uniform(60, 150) + random.uniform(0, 100, (3, 1, 1)))
    return np.array(made, np.uint8)


class AgreesWithTheCpu(unittest.TestCase):
    """With no card, it is the processor's fastest precision that is compared."""

    def check(self, extractor):
        blocks = pictures(192 + 2 * extractor.halo * extractor.cell)
        card, cpu = choose_device(CARD), Device("cpu", "float32")
        fast, exact = (run(extractor.load(device)) for device in (card, cpu))
        with lanes(card) as (pool, _):
            maps = np.vstack(list(pool.map(fast.maps, blocks[:, None])))
        for mine, theirs in (
            (maps.mean((1, 2), dtype=float), exact.maps(blocks).mean((1, 2), dtype=float)),
            (run_batched(fast.pooled, pictures(128), card), exact.pooled(pictures(128))),
        ):
            centred = (unit(vectors - theirs.mean(0)) for vectors in (mine, theirs))
            self.assertGreater(np.multiply(*centred).sum(1).min(), TOLERANCE)

    def test_gabor(self):
        self.check(Gabor(Tiling()))

    def test_the_default_network(self):
        extractor = mobilenet(Tiling())
        if not extractor.weights.find():
            self.skipTest("needs the network's weights")
        self.check(extractor)

    def test_the_networks_of_the_closer_look(self):
        if not (MOBILENET.find() and DINOV2.find()):
            self.skipTest("needs the networks' weights")
        for extractor in (Fine(), Fine(8), Strong()):
            self.check(extractor)


class TheScanInTorch(unittest.TestCase):
    def test_it_gives_the_answers_of_the_scan_on_the_processor(self):
        codes = np.random.default_rng(0).integers(2**64, size=(5000, 4), dtype=np.uint64)
        resident = ResidentCodes(codes, CARD)
        for k in (1, 100, 6000):
            np.testing.assert_equal(resident.nearest(codes[:3], k), nearest(codes, codes[:3], k))
