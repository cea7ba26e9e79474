"""The quick morphology gives what SciPy's does."""

import numpy as np
import pytest
from scipy import ndimage

from rsretrieval_gui.imagery.morphology import grown, grown_within, shrunk


@pytest.mark.parametrize("shape", [(40, 61), (3, 50), (1, 1)])
@pytest.mark.parametrize("reach", [0, 1, 2, 5, 18])
def test_it_agrees_with_scipy(shape, reach):
    chance = np.random.default_rng(reach).random(shape)
    mask, bounds, side = chance < 0.01, chance > 0.5, 2 * reach + 1
    assert np.array_equal(grown(mask, reach), ndimage.maximum_filter(mask, side))
    assert np.array_equal(shrunk(~mask, reach), ndimage.minimum_filter(~mask, side))
    spread = ndimage.binary_dilation(mask, np.ones((3, 3)), reach + 1, mask=bounds)
    assert np.array_equal(grown_within(mask, reach + 1, bounds), spread)
