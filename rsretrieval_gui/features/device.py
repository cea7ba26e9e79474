"""Where the computing is done, and at what precision."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.features import heap

if TYPE_CHECKING:
    import torch

MOST_LANES = 8
"""Each holds some 150 MB of activations."""


class Device(NamedTuple):
    name: str
    """As torch spells it: cpu, mps, cuda, cuda:1."""
    precision: Literal["float32", "bfloat16", "float16"]
    note: str = ""
    """Why a GPU is not in use, where one was expected."""

    def __str__(self) -> str:
        short = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}[self.precision]
        return f"{self.name.upper()}, {short}" + (f" ({self.note})" if self.note else "")

    @property
    def is_cuda(self) -> bool:
        return self.name.startswith("cuda")

    @property
    def batch_pixels(self) -> int:
        """Pixels per call: few enough for a processor's cache, or enough to fill a GPU."""
        return 600_000 if self.name == "cpu" else 24_000_000

    @property
    def dtype(self) -> "torch.dtype":
        import torch

        return getattr(torch, self.precision)

    def tensor(self, pictures: Bytes) -> "torch.Tensor":
        """`pictures` on this device, still as bytes: a quarter of the traffic of floats."""
        import torch

        host = torch.from_numpy(pictures)
        if self.is_cuda:
            return host.pin_memory().to(self.name, non_blocking=True)
        return host.to(self.name)

    def out_of_memory(self, work: str) -> RetrievalError:
        return RetrievalError(
            f"The device '{self.name}' has too little free memory for {work}. "
            "Close other programs that use it, or choose another device."
        )


def choose_device(name: str | None = None) -> Device:
    """The device called `name`, or else the fastest one that works."""
    import torch

    name = "cpu" if str(name).startswith("cpu:") else name
    if name not in (None, "auto", "cpu"):
        return _gpu(str(name))
    note = ""
    if name != "cpu" and (found := torch.accelerator.current_accelerator(check_available=True)):
        try:
            return _gpu(found.type)
        except RetrievalError as error:
            note = str(error)
    abilities = torch.cpu.get_capabilities()
    has_bf16 = abilities.get("avx512_bf16") or abilities.get("amx_bf16")
    return Device("cpu", "bfloat16" if has_bf16 else "float32", note)


def _gpu(name: str) -> Device:
    import torch

    try:
        torch.ones(1, device=name).add(1).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # Which one depends on the build.
        cause = str(error).splitlines()[0].split(". ")[0]
        raise RetrievalError(f"The device '{name}' can't be used: {cause}.") from error
    return Device(name, "float16")


@contextmanager
def lanes(device: Device) -> Iterator[tuple[Executor, int]]:
    """Threads that each run a model on a batch of their own, and how many there are.

    On a processor this beats sharing each layer among threads, which meet at every layer's end:
    one core busy with anything else then stalls them all.
    """
    import torch

    heap.keep_freed_memory()
    threads = torch.get_num_threads()
    count = min(threads, MOST_LANES) if device.name == "cpu" else 1 + device.is_cuda

    def start() -> None:
        torch.get_num_threads()  # Runs torch's own set-up of this thread, which would undo ours.
        torch.set_num_threads(max(1, threads // count))
        if device.is_cuda:  # One lane's transfers then overlap the other's computing.
            torch.cuda.set_stream(torch.cuda.Stream(device.name))

    if device.is_cuda:  # The weights are in place before another stream reads them.
        torch.cuda.synchronize(device.name)
    pool = ThreadPoolExecutor(count, "lane", start)
    try:
        yield pool, count
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # It is also the default for threads that start later.


def in_batches(call: Callable[[Bytes], Floats], pictures: Bytes, device: Device) -> Floats:
    """`call` over one or more (n, 3, row, col) pictures, in batches that fit the device's memory.

    Batches start at `device.batch_pixels` and are halved whenever memory runs out.
    """
    import torch

    rows, cols = pictures.shape[2:]
    size = max(1, device.batch_pixels // (rows * cols))
    results, done = [], 0
    while done < len(pictures):
        batch = pictures[done : done + size]
        try:
            results.append(call(batch))
            done += len(batch)
        except RuntimeError as error:
            # On MPS it is a plain RuntimeError.
            if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                raise
            if len(batch) == 1:
                raise device.out_of_memory(f"one picture of {cols} x {rows} px") from error
            # The retry comes after this block, whose traceback keeps the failed tensors alive.
            size = len(batch) // 2
    return np.concatenate(results)
