"""Timing two ways of doing one job, in turns."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    against: str = ""
    ratio: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def duration(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def race(
    work: str,
    peer_name: str,
    ours: Callable[[], object],
    peer: Callable[[], object],
    rounds: int = 5,
) -> Row:
    """Each runs once to warm up. A short call is repeated, so that a round lasts 0.2 s or more."""

    def timer(call: Callable[[], object]) -> Callable[[], float]:
        call()
        repeats = max(1, int(0.2 / first)) if (first := seconds(call)) < 0.2 else 1

        def timed() -> float:
            time.sleep(0.05)  # Lets the other side's threads stop spinning.
            return statistics.median(seconds(call) for _ in range(repeats))

        return timed

    return compare(work, peer_name, timer(ours), timer(peer), rounds)


def compare(
    work: str, peer_name: str, ours: Callable[[], float], peer: Callable[[], float], rounds: int
) -> Row:
    """Of calls that return their own time: the medians, and the median and range of the ratios."""
    mine, theirs = zip(*[(ours(), peer()) for _ in range(rounds)], strict=True)
    return summary(work, peer_name, mine, theirs)


def summary(work: str, peer_name: str, mine: Sequence[float], theirs: Sequence[float]) -> Row:
    ratios = [their / my for my, their in zip(mine, theirs, strict=True)]
    return Row(
        work,
        duration(statistics.median(mine)),
        f"{peer_name}: {duration(statistics.median(theirs))}",
        f"**{statistics.median(ratios):.1f}x** ({min(ratios):.1f} to {max(ratios):.1f})",
    )


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_bytes: int


# The child's own high-water mark. `getrusage` would count the parent that it was forked from.
_PEAK = (
    "import atexit, sys; atexit.register(lambda: print("
    "open('/proc/self/status').read().split('VmHWM:')[1].split()[0], file=sys.stderr))\n"
)


def python(code: str, *arguments: object) -> Finished:
    """Run `code` in a new process. Needs Linux."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _PEAK + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Finished(done.stdout, time.perf_counter() - started, 1024 * int(done.stderr.split()[-1]))


def rsretrieval(*arguments: object) -> Finished:
    return python("from rsretrieval_gui.cli.app import main; main()", *arguments)
