"""CUDA against the CPU. With only torch, timm, numba and numpy, run it by ``unittest``."""

import unittest

import numpy as np
import torch

from rsretrieval_gui.codes.hamming import nearest
from rsretrieval_gui.codes.hamming_gpu import ResidentCodes
from rsretrieval_gui.core.arrays import unit
from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.device import Device, choose_device, in_batches
from rsretrieval_gui.features.gabor import Gabor
from rsretrieval_gui.features.pretrained import mobilenet

TOLERANCE = 0.995
"""The least cosine between a tile's vectors from the two devices."""


@unittest.skipUnless(torch.cuda.is_available(), "needs a CUDA card")
class AgreesWithTheCpu(unittest.TestCase):
    def check(self, extractor):
        side = 192 + 2 * extractor.halo * extractor.cell
        coarse = np.random.default_rng(0).integers(256, size=(6, 3, side // 4, side // 4))
        blocks = coarse.astype(np.uint8).repeat(4, 2).repeat(4, 3)
        on_card, exact = (
            in_batches(run(extractor.load(device)).maps, blocks, device).mean((1, 2), dtype=float)
            for device in (choose_device("cuda"), Device("cpu", "float32"))
        )
        self.assertGreater((unit(on_card) * unit(exact)).sum(1).min(), TOLERANCE)

    def test_gabor(self):
        self.check(Gabor(Tiling()))

    def test_the_default_network(self):
        extractor = mobilenet(Tiling())
        if not extractor.weights.find():
            self.skipTest("needs the network's weights")
        self.check(extractor)


class TheScanInTorch(unittest.TestCase):
    def test_it_gives_the_answers_of_the_scan_on_the_processor(self):
        codes = np.random.default_rng(0).integers(2**64, size=(5000, 4), dtype=np.uint64)
        resident = ResidentCodes(codes, "cuda" if torch.cuda.is_available() else "cpu")
        for k in (1, 100, 6000):
            np.testing.assert_equal(resident.nearest(codes[:3], k), nearest(codes, codes[:3], k))
