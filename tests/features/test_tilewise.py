import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.features.device import Device
from rsretrieval_gui.features.extractor import Explainable
from rsretrieval_gui.features.tilewise import Tilewise

CPU = Device("cpu", "float32")


class MeanColour:
    def pooled(self, chips):
        self.shape = chips.shape[1:]
        return chips.mean((2, 3))


def adapted(describer, tiling, side):
    def load(_):
        yield from ()
        return describer

    return Tilewise(tiling, "colour", 3, side, load)


@given(stride=st.integers(8, 16), overlap=st.integers(0, 40))
def test_each_cell_describes_the_tile_centred_on_it(stride, overlap):
    tile = stride + overlap
    extractor = adapted(MeanColour(), Tiling(tile, stride), tile)
    cells = np.array([2, 3]) + 2 * extractor.halo
    rows, cols = np.indices(cells * stride)
    blocks = np.stack([[rows, cols, np.full_like(rows, n)] for n in range(2)]).astype(np.uint8)

    maps = run(extractor.load(CPU)).maps(blocks)

    number, row, col = np.indices((2, 2, 3))
    centres = (np.stack([row, col], axis=-1) + extractor.halo + 0.5) * stride - 0.5
    np.testing.assert_allclose(maps[..., :2], centres, atol=0.5)
    np.testing.assert_array_equal(maps[..., 2], number)


def test_pictures_of_any_shape_reach_the_describer_at_its_size():
    describer = MeanColour()
    model = run(adapted(describer, Tiling(), 20).load(CPU))

    np.testing.assert_array_equal(model.pooled(np.full((1, 3, 50, 7), 9, np.uint8)), [[9, 9, 9]])
    assert describer.shape == (3, 20, 20)
    assert not isinstance(model, Explainable)


def test_the_fingerprint_follows_the_tiling():
    tilings = Tiling(192, 96), Tiling(192, 64), Tiling(128, 64)
    assert len({adapted(MeanColour(), tiling, 20).fingerprint for tiling in tilings}) == 3
