"""The linear algebra that label-free codes share."""

import numpy as np

from rsretrieval_gui.core.arrays import Floats


def principal_axes(vectors: Floats) -> tuple[Floats, Floats]:
    """The (channels, r) axes along which `vectors` vary and their (r,) variances, largest first.

    r is the lesser of the two sides of `vectors`.
    """
    centred = vectors - vectors.mean(axis=0)
    if len(centred) < centred.shape[1]:
        _, singular, axes = np.linalg.svd(centred, full_matrices=False)
        return axes.T, singular**2 / len(centred)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return axes[:, ::-1], variances[::-1].clip(min=0)


def random_frame(channels: int, bits: int) -> Floats:
    """(channels, bits) seeded random directions, each `channels` of them mutually orthogonal.

    Orthogonal hyperplanes estimate an angle with less variance than independent ones.
    """
    chance = np.random.default_rng(0)
    shapes = [(channels, min(channels, bits - first)) for first in range(0, bits, channels)]
    return np.hstack([np.linalg.qr(chance.standard_normal(s, np.float32)).Q for s in shapes])
