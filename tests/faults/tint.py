"""An extractor for tests about bookkeeping: a cell is the mean and spread of its colours."""

import os
import time

import numpy as np

from rsretrieval_gui.plugin import Extractor, Progress


class Tint(Extractor):
    fingerprint, channels, cell, block, halo = "tint", 12, 16, 2, 0

    def __init__(self, tiling):
        pass

    def load(self, device):
        yield Progress("Loading", 0, 0)
        return self

    def maps(self, blocks):
        time.sleep(float(os.environ.get("TINT_SECONDS", 0)))
        count, _, rows, cols = blocks.shape
        cells = blocks.reshape(count, 3, rows // 16, 16, cols // 16, 16).transpose(0, 2, 4, 1, 3, 5)
        parts = [measure(cells, (4, 5)) for measure in (np.mean, np.std, np.min, np.max)]
        return np.concatenate(parts, -1, dtype=np.float32) / 255

    def pooled(self, chips):
        return self.maps(chips).mean((1, 2))
