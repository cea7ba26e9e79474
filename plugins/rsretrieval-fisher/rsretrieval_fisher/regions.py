"""RootSIFT descriptors of affine-Hessian regions. Nothing here has learned weights."""

import torch
from kornia import feature
from kornia.color import rgb_to_grayscale
from kornia.geometry import ScalePyramid

from rsretrieval_gui.plugin import Bytes, Device, Floats

MOST_REGIONS = 400
PATCH = 32
LEAST_RESPONSE = 1e-7
"""Of the Hessian's determinant. Below it, a peak is rounding error on flat ground."""


class Regions:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.detector = feature.ScaleSpaceDetector(
            MOST_REGIONS,
            scale_pyr_module=ScalePyramid(),
            resp_module=feature.BlobHessian(),
            minima_are_also_good=True,
        ).to(device.name)
        self.shaper = feature.LAFAffineShapeEstimator(PATCH).to(device.name)
        self.orienter = feature.LAFOrienter(PATCH).to(device.name)
        self.sift = feature.SIFTDescriptor(PATCH, rootsift=True).to(device.name)

    @torch.inference_mode()
    def descriptors(self, picture: Bytes) -> Floats:
        """(regions, 128) for a (3, row, col) picture. Flat ground has no regions."""
        grey = rgb_to_grayscale(self.device.tensor(picture[None]) / 255)
        frames, responses = self.detector(grey)
        frames = frames[:, responses[0] > LEAST_RESPONSE]
        if not frames.numel():
            return torch.empty(0, 128).numpy()
        frames = self.orienter(self.shaper(frames, grey), grey)
        return feature.get_laf_descriptors(grey, frames, self.sift, PATCH)[0].cpu().numpy()
