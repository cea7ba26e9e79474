"""The linear algebra that label-free codes share."""

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.steps import Progress, Steps

_SPARE_AXES = 128
_ROTATIONS = 30


def principal_axes(vectors: Floats, count: int) -> tuple[Floats, Floats]:
    """The (channels, r) axes along which `vectors` vary most and their (r,) variances, in order.

    r is `count`, or a side of `vectors` if that is less. Subspace iteration (Halko, Martinsson and
    Tropp, 2011) spares wide features a full decomposition; it is exact where the spare axes cover
    all the channels.
    """
    centred = vectors - vectors.mean(axis=0)
    basis = random_frame(centred.shape[1], min(count + _SPARE_AXES, *centred.shape))
    for _ in range(2):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    reduced = centred @ basis
    variances, turn = np.linalg.eigh(reduced.T @ reduced / len(reduced))
    return (basis @ turn)[:, ::-1][:, :count], variances[::-1][:count].clip(min=0)


def random_frame(channels: int, bits: int) -> Floats:
    """(channels, bits) seeded random directions, each `channels` of them mutually orthogonal.

    Orthogonal hyperplanes estimate an angle with less variance than independent ones.
    """
    chance = np.random.default_rng(0)
    shapes = [(channels, min(channels, bits - first)) for first in range(0, bits, channels)]
    return np.hstack([np.linalg.qr(chance.standard_normal(s, np.float32)).Q for s in shapes])


def signs(values: Floats) -> Floats:
    """+1 where a value sets its bit, and -1 elsewhere."""
    return np.where(values > 0, np.float32(1), np.float32(-1))


def iterative_quantisation(vectors: Floats, axes: int, bits: int) -> Steps[Floats]:
    """(channels, bits) weights that take centred `vectors` as near as they can to their signs.

    They turn the first `axes` principal axes (Gong and Lazebnik, 2011), and give values of unit
    variance overall.
    """
    basis, variances = principal_axes(vectors, min(axes, bits))
    basis = basis * np.sqrt(bits / max(variances.sum(), 1e-12))
    reduced = (vectors - vectors.mean(axis=0)) @ basis
    turn = random_frame(basis.shape[1], bits)
    for step in range(_ROTATIONS):
        values = reduced @ turn
        left, _, right = np.linalg.svd(reduced.T @ signs(values), full_matrices=False)
        turn = left @ right
        loss = float(np.mean((np.abs(values) - 1) ** 2))
        yield Progress("Fitting the projection", step + 1, _ROTATIONS, loss)
    return basis @ turn
