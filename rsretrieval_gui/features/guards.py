"""Protects work on a GPU from two faults of the hardware, whichever method does the work.

Two threads that use Apple's MPS at once kill the process, so each use holds the device's lock.
Some GPUs give NaN or infinity in half precision, so such a result is computed again in float32.
"""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, Generic, TypeVar

import numpy as np

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.steps import Steps
from rsretrieval_gui.features.device import Device

T = TypeVar("T")


def serialised(steps: Steps[T], device: Device) -> Steps[T]:
    """`steps`, with the device's lock held during each step and free between two of them."""
    try:
        while True:
            with device.lock:
                try:
                    progress = next(steps)
                except StopIteration as end:
                    return end.value
            yield progress
    finally:
        with device.lock:
            steps.close()


def serialised_fit(fit: Callable[..., Steps[T]]) -> Callable[..., Steps[T]]:
    """Wraps a method `fit(self, data, device)`, so that its steps are `serialised`."""

    @wraps(fit)
    def wrapped(self: Any, data: Any, device: Device) -> Steps[T]:
        return serialised(fit(self, data, device), device)

    return wrapped


class Guard(Generic[T]):
    """Holds a network, and replaces it with `rebuild()` once its device has left half precision."""

    def __init__(self, network: T, rebuild: Callable[[], T], device: Device) -> None:
        self._network, self._rebuild, self._device = network, rebuild, device
        self._precision = device.precision
        self._replacing = Lock()

    def call(self, compute: Callable[[T], Floats]) -> Floats:
        """`compute(network)`. Several threads may call this at once."""
        device = self._device
        with device.lock:
            with self._replacing:
                if self._precision != device.precision:
                    self._network, self._precision = self._rebuild(), device.precision
                network, precision = self._network, self._precision
            values = compute(network)
        if precision != "float16" or all_finite(values):
            return values
        with self._replacing:
            if device.precision == "float16":  # Unless another lane has just met the same fault.
                device.fall_back_to_float32()
        return self.call(compute)


def all_finite(values: Floats) -> bool:
    """Whether none of `values` is NaN or infinite."""
    if values.dtype != np.float16:
        return bool(np.isfinite(values).all())
    # `np.isfinite` is slow on float16. Only NaN and infinity set all of the exponent's bits.
    return bool((values.view(np.uint16) & 0x7C00).max(initial=0) != 0x7C00)
