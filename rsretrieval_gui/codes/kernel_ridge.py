"""The classifier behind the `centres` code: ridge regression with a Gaussian kernel."""

import numpy as np

from rsretrieval_gui.codes.encoder import Examples, sample
from rsretrieval_gui.codes.projections import principal_axes
from rsretrieval_gui.core.arrays import Arrays, Floats, unit
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.features.device import Device

_SHARPNESS = 2  # The kernel is exp(sharpness * (cosine - 1)).
_RIDGE = 0.01
_UNLABELLED_RIDGE = 3  # Such a tile counts against every class, but weakly: it may be of one.
_MOST_UNLABELLED = 1000
_MOST_FOR_METRIC = 4096
_BLOCK = 1024


def fit(examples: Examples, device: Device) -> Steps[Arrays]:
    """Regress each class's indicator on the examples.

    Block Gauss-Seidel solves for some examples at a time, so that steps stay short and the whole
    kernel matrix, which would be gigabytes for a large collection, is never held.
    """
    examples = examples._replace(unlabelled=sample(examples.unlabelled, _MOST_UNLABELLED))
    classes = examples.classes()
    metric = _fit_metric(examples)
    anchors = _embed(metric, examples.all_vectors())
    yield Progress("Preparing to train", 0, 0)
    import torch

    points = torch.tensor(anchors, device=device.name)
    targets = points.new_zeros(len(points), int(classes.max()) + 1)
    targets[np.arange(len(classes)), classes] = 1
    ridge = points.new_full((len(points),), _UNLABELLED_RIDGE)
    ridge[: len(classes)] = _RIDGE
    duals = torch.zeros_like(targets)

    # A sweep costs the square of the examples, and the ranking has settled after a few.
    sweeps = int(np.clip(40_000 // len(points), 3, 10))
    chance = torch.Generator().manual_seed(0)
    orders = [torch.randperm(len(points), generator=chance) for _ in range(sweeps)]
    blocks = [block for order in orders for block in order.chunk(len(points) // _BLOCK + 1)]
    for step, block in enumerate(blocks):
        kernel = (points[block] @ points.T).sub_(1).mul_(_SHARPNESS).exp_()
        errors = targets[block] - kernel @ duals
        system = kernel[:, block] + ridge[block].diag()
        duals[block] += torch.linalg.solve(system, errors - ridge[block, None] * duals[block])
        yield Progress("Training", step + 1, len(blocks), errors.square().sum(1).mean().item())
    return {**metric, "anchors": anchors, "duals": duals.numpy(force=True)}


def scores(learned: Arrays, vectors: Floats) -> Floats:
    """(n, classes): near 1 for a vector's own class, and near 0 for the others."""
    kernel = _embed(learned, vectors) @ learned["anchors"].T
    kernel -= 1
    kernel *= _SHARPNESS
    return np.exp(kernel, out=kernel) @ learned["duals"]


def _fit_metric(examples: Examples) -> Arrays:
    """Standardise the channels, then damp the directions in which a class's own members vary."""
    tiles, classes = examples.all_vectors(), examples.classes()
    spread = tiles.std(axis=0)
    spread += 0.05 * spread.mean() + 1e-12  # Or a channel that is nearly always 0 would dominate.
    within = tiles[: len(classes)] / spread
    for number in np.unique(classes):
        within[classes == number] -= within[classes == number].mean(axis=0)
    axes, variances = principal_axes(sample(within, _MOST_FOR_METRIC), 128)
    # Fewer examples than channels say little about the variances, so they are shrunk the more.
    variances = variances * (len(within) / sum(within.shape))
    floor = 3 * np.mean(within**2) + 1e-12
    damping = 1 - np.sqrt(floor / (variances + floor))
    damped = np.ascontiguousarray(axes * np.sqrt(damping))
    return {"mean": tiles.mean(axis=0), "spread": spread, "damped": damped}


def _embed(metric: Arrays, vectors: Floats) -> Floats:
    standard = (vectors - metric["mean"]) / metric["spread"]
    return unit(standard - standard @ metric["damped"] @ metric["damped"].T)
