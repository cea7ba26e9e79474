"""The Hamming scan in torch, for codes that are kept on a GPU."""

import numpy as np
import torch

from rsretrieval_gui.codes.hamming import Codes
from rsretrieval_gui.core.arrays import Ints

CHUNK = 1 << 20
"""Codes compared at once, which bounds the temporary memory."""


class ResidentCodes:
    def __init__(self, codes: Codes, device: str) -> None:
        self._codes = torch.from_numpy(codes.view(np.uint8)).to(device)

    def nearest(self, queries: Codes, k: int) -> tuple[Ints, Ints]:
        """As `hamming.nearest`, with the same answers."""
        codes, found = self._codes, []
        numbers = torch.arange(count := len(codes), device=codes.device)
        for query in torch.from_numpy(queries.view(np.uint8)).to(codes.device):
            far = torch.cat([_count_ones(part ^ query).sum(1) for part in codes.split(CHUNK)])
            found.append((far * count + numbers).topk(min(k, count), largest=False).values)
        return np.divmod(torch.stack(found).cpu().numpy(), count)


def _count_ones(octets: torch.Tensor) -> torch.Tensor:
    """torch has no population count: add up pairs of bits, then fours, then the two halves."""
    octets = octets - (octets >> 1 & 0x55)
    octets = (octets & 0x33) + (octets >> 2 & 0x33)
    return (octets + (octets >> 4)) & 0x0F
