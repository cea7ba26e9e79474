"""Where the computing is done, and at what precision."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from threading import RLock
from typing import TYPE_CHECKING, Literal

import numpy as np

from rsretrieval_gui.core.arrays import Bytes, Floats
from rsretrieval_gui.core.errors import RetrievalError

if TYPE_CHECKING:
    import torch

MOST_LANES = 8
"""Each holds some 150 MB of activations."""
_NO_CARD = ("Found no NVIDIA driver", "No CUDA GPUs", "No HIP GPUs")
"""What a CUDA or ROCm build of torch says on a machine that simply has no GPU for it."""
_MPS_LOCK = RLock()


@dataclass(eq=False)
class Device:
    """A processor or a GPU. All who share one see its precision change if it has to fall back."""

    name: str
    """As torch spells it: cpu, mps, cuda, cuda:1."""
    precision: Literal["float32", "bfloat16", "float16"]
    note: str = ""
    """Why a GPU is not in use where one was expected, or why it runs in float32."""

    def __str__(self) -> str:
        return self.label + (f" ({self.note})" if self.note else "")

    @property
    def label(self) -> str:
        short = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}[self.precision]
        return f"{self.name.upper()}, {short}"

    @property
    def is_cuda(self) -> bool:
        return self.name.startswith("cuda")

    @property
    def is_mps(self) -> bool:
        return self.name.startswith("mps")

    @property
    def lock(self) -> AbstractContextManager[object]:
        """Held while the device is used. Two threads that use MPS at once kill the process."""
        return _MPS_LOCK if self.is_mps else nullcontext()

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

    def fall_back_to_float32(self) -> None:
        self.precision = "float32"
        self.report(
            f"The device '{self.name}' gave NaN or infinity in half precision, so it now computes "
            "in float32, which is slower."
        )

    def report(self, note: str) -> None:
        """Keep `note` for the window to show, and log it, which prints it on a command line."""
        self.note = note
        logging.getLogger(__name__).warning(note)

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
    cpu = Device("cpu", "bfloat16" if _has_fast_bfloat16() else "float32")
    built_for = torch.accelerator.current_accelerator()
    if name == "cpu" or built_for is None:
        return cpu
    # CUDA is tried, not asked: `is_available` is just false when the driver is too old or broken.
    if built_for.type == "cuda" or torch.accelerator.is_available():
        try:
            return _gpu(built_for.type)
        except RetrievalError as error:
            if not any(words in str(error) for words in _NO_CARD):
                cpu.report(str(error))
    return cpu


def gpu_names() -> list[str]:
    """The GPUs that torch sees, as `choose_device` takes them."""
    import torch

    kind = torch.accelerator.current_accelerator(check_available=True)
    if kind is None:
        return []
    count = torch.accelerator.device_count()
    return [kind.type] if count == 1 else [f"{kind.type}:{number}" for number in range(count)]


def _gpu(name: str) -> Device:
    import torch

    device = Device(name, "float16")
    try:
        with device.lock:
            torch.ones(1, device=name).add(1).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # Which one depends on the build.
        cause = str(error).splitlines()[0].split(". ")[0]
        raise RetrievalError(f"The device '{name}' can't be used: {cause}.") from error
    return device


def _has_fast_bfloat16() -> bool:
    """Whether oneDNN accepts bfloat16 here, and need not emulate it.

    A processor's flags don't tell the first: the system, the build of torch or ONEDNN_MAX_CPU_ISA
    may forbid the instructions. They do tell the second, and emulation is slower than float32.
    """
    import torch

    flags = torch.cpu.get_capabilities()
    if not (flags.get("avx512_bf16") or flags.get("amx_bf16")):
        return False
    # The operator is private. A torch that lacks it gets float32, which always works.
    accepts = getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", None)
    return bool(accepts and accepts())


@contextmanager
def lanes(device: Device) -> Iterator[tuple[Executor, int]]:
    """Threads that each run a model on a batch of their own, and how many there are.

    On a processor this beats sharing each layer among threads, which meet at every layer's end:
    one core busy with anything else then stalls them all.
    """
    import torch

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


def run_batched(call: Callable[[Bytes], Floats], pictures: Bytes, device: Device) -> Floats:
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
