import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.features.device import Device, run_batched

CPU = Device("cpu", "float32")


class Cramped:
    """A model with memory for only so many pictures."""

    def __init__(self, room):
        self.room, self.asked = room, []

    def pooled(self, chips):
        self.asked.append(len(chips))
        if len(chips) > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return chips.mean((2, 3))


@given(count=st.integers(1, 70), room=st.integers(1, 80))
def test_every_picture_is_described_once_and_in_order(count, room):
    pictures = np.random.default_rng(count).integers(0, 256, (count, 3, 8, 8), np.uint8)
    model = Cramped(room)

    np.testing.assert_array_equal(run_batched(model.pooled, pictures, CPU), pictures.mean((2, 3)))
    assert sum(size for size in model.asked if size <= room) == count
    assert sum(size > room for size in model.asked) <= np.log2(count)


def test_batches_start_at_the_devices_size():
    model = Cramped(100)
    run_batched(model.pooled, np.zeros((5, 3, 500, 500), np.uint8), CPU)
    assert model.asked == [2, 2, 1]


def test_no_room_for_one_picture_is_a_clear_error():
    with pytest.raises(RetrievalError, match=r"'cpu' has too little free memory .* 16 x 8 px"):
        run_batched(Cramped(0).pooled, np.zeros((9, 3, 8, 16), np.uint8), CPU)
