"""A code for each cell, from which the cosine of a window of any shape can be estimated.

A cell keeps its first few principal components, the *head*, as bytes. Of the rest, the *tail*, it
keeps the length and some signs. A window's vector is the mean of its cells', so the sum of their
decoded sketches points about the same way.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rsretrieval_gui.codes import hamming
from rsretrieval_gui.codes.hamming import _count_ones
from rsretrieval_gui.codes.projections import principal_axes, random_frame, signs
from rsretrieval_gui.core.arrays import Floats, Ints, unit
from rsretrieval_gui.core.grid import WindowGrid

HEAD, WORDS = 8, 3
BITS = 64 * WORDS
ERROR = math.sqrt((math.pi / 2 - 1) / BITS)
"""The standard error that signs leave in a cosine near 0."""
NO_DATA = -2.0
"""Stands for the cosine of a window that is mostly empty."""

_SAMPLE = 64
_PLANES = 3  # A probe's weights are taken as a sum of this many codes, for `_scan` to count bits.
_TAIL, _DOT, _HELD = range(HEAD, HEAD + 3)  # What `_scan` sums over a window, after the head.
_MASKS = 1 << np.arange(64, dtype=np.uint64)  # An argument: as a constant it is not vectorised.
_POOL = ThreadPoolExecutor(hamming.THREADS, "sketch")
_CELLS_PER_THREAD = 100_000  # Any fewer are scanned sooner than a thread wakes.


class Probe(NamedTuple):
    """A direction, as the weights of a sketch's parts."""

    head: Floats
    tail: Floats
    planes: hamming.Codes
    plane_weights: Floats
    """Those of `tail` again, roughly."""

    @classmethod
    def along(cls, vector: Floats, axes: Floats) -> Self:
        """The signs are weighted so that a cell along `vector` itself gets a cosine of 1.

        The least-squares guess at a tail is shorter, and would put ground that matches in the head
        alone above the true look-alikes.
        """
        head, tail = np.split(unit(vector).astype(np.float32) @ axes, [HEAD])
        tail *= math.sqrt(max(0, 1 - float(head @ head))) / (np.abs(tail).sum() + 1e-12)
        planes, weights = np.empty((_PLANES, BITS), np.float32), np.empty(_PLANES, np.float32)
        left = tail
        for plane in range(_PLANES):
            planes[plane], weights[plane] = signs(left), np.abs(left).mean()
            left = left - weights[plane] * planes[plane]
        return cls(head, tail, hamming.pack(planes), weights)


class Sketch(NamedTuple):
    """Of a grid of cells. Columns run fastest, so that a scan takes many cells at once."""

    parts: NDArray[np.int8]
    """(rows, HEAD + 1, cols): the head, then the tail's length."""
    units: NDArray[np.uint16]
    """(rows, cols): what 1 in `parts` is worth, as the upper half of a float32. 0 is no data."""
    signs: hamming.Codes
    """(rows, WORDS, cols)."""

    @classmethod
    def empty(cls, rows: int, cols: int) -> Self:
        return cls(
            np.zeros((rows, HEAD + 1, cols), np.int8),
            np.zeros((rows, cols), np.uint16),
            np.zeros((rows, WORDS, cols), np.uint64),
        )

    def scan(self, probe: Probe, grid: WindowGrid) -> Floats:
        """The rough cosine of every window.

        Its cells' tails are not decoded, but taken to cancel as much as in a sample of the windows.
        """
        sample = grid.windows(np.random.default_rng(0).integers(grid.size, size=_SAMPLE))
        _, squares, lengths = _in_full(self, probe, sample, _MASKS)
        unrelated = 1 / (grid.width * grid.height)
        alike = np.float32(max(squares.sum() / (lengths @ lengths + 1e-30), unrelated))
        threads = max(1, min(hamming.THREADS, self.units.size // _CELLS_PER_THREAD))
        own, *others = (grid._replace(rows=rows) for rows in np.array_split(grid.rows, threads))
        pending = [_POOL.submit(_scan, self, probe, part, alike) for part in others]
        found = [_scan(self, probe, own, alike), *(job.result() for job in pending)]
        return np.concatenate(found, axis=None)

    def cosines(self, probe: Probe, windows: Ints) -> Floats:
        """Those of some windows, decoded in full."""
        return _in_full(self, probe, windows, _MASKS)[0]

    def draw(self, places: Ints, cells: Floats, axes: Floats) -> None:
        """Fill in the cells at (n, 2) columns and rows. They are centred, and of any length."""
        head, tail = np.hsplit(cells @ axes, [HEAD])
        rest = np.einsum("ij,ij->i", cells, cells) - np.square(head).sum(1)
        parts = np.column_stack([head, np.sqrt(rest.clip(0))])
        units = (np.abs(parts).max(1) / 127 + 1e-12).astype(np.float32)
        cols, rows = places.T
        self.parts[rows, :, cols] = np.rint(parts / units[:, None])
        self.units[rows, cols] = (units.view(np.uint32) + 0x8000) >> 16
        self.signs[rows, :, cols] = hamming.pack(tail)


def fit_axes(cells: Floats) -> Floats:
    """(channels, HEAD + BITS) from typical cells: the head's axes, then those of the signs."""
    axes = principal_axes(cells, HEAD + BITS)[0]
    axes = np.pad(axes, ((0, 0), (0, max(0, HEAD + 1 - axes.shape[1]))))
    head, tail = np.hsplit(axes, [HEAD])
    return np.hstack([head, tail @ random_frame(tail.shape[1], BITS)]).astype(np.float32)


@njit(inline="always")
def _unit(bits: np.uint16) -> np.float32:
    return np.uint32(bits << 16).view(np.float32)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _scan(sketch: Sketch, probe: Probe, grid: WindowGrid, alike: np.float32) -> Floats:
    cols, half = sketch.units.shape[1], np.float32(grid.width * grid.height / 2)
    found = np.empty((len(grid.rows), len(grid.cols)), np.float32)
    decoded = np.empty((grid.height, (_HELD + 1) * cols), np.float32)  # The last rows, in a ring.
    down = np.zeros((2, decoded.shape[1]), np.float32)
    across = np.zeros_like(down)
    cosines, done = np.empty(cols, np.float32), 0
    for number, top in enumerate(grid.rows):
        for row in range(max(done, top), top + grid.height):
            _decode(sketch, probe, row, decoded[row % grid.height].reshape(-1, cols))
        done = top + grid.height
        total = decoded[0]
        for row in range(1, grid.height):
            _add(total, decoded[row], down[row % 2])
            total = down[row % 2]
        # Sums that run past the end of a plane belong to no window.
        planes = _across(total, grid.width, across).reshape(-1, cols)
        for col in range(cols):
            square = alike * planes[_TAIL, col] ** 2 + np.float32(1e-30)
            for part in range(HEAD):
                square += planes[part, col] ** 2
            cosine = planes[_DOT, col] / np.sqrt(square)
            cosines[col] = cosine if planes[_HELD, col] >= half else np.float32(NO_DATA)
        for place in range(len(grid.cols)):
            found[number, place] = cosines[np.uint64(grid.cols[place])]
    return found


@njit(nogil=True, cache=True, fastmath=True)
def _decode(sketch: Sketch, probe: Probe, row: int, planes: Floats) -> None:
    """What `_scan` sums, for a row of cells. Each loop is simple enough to be vectorised."""
    cols, dots, units = planes.shape[1], planes[_DOT], planes[_HELD]
    codes, stored = sketch.signs[row], sketch.units[row]
    for col in range(cols):
        dot = np.float32(0)
        for plane in range(_PLANES):
            apart = 0
            for word in range(WORDS):
                apart += _count_ones(codes[word, col] ^ probe.planes[plane, word])
            dot += probe.plane_weights[plane] * np.float32(np.int32(BITS - 2 * apart))
        dots[col] = dot
    for col in range(cols):
        units[col] = _unit(stored[col])
    parts, values = sketch.parts[row, _TAIL], planes[_TAIL]
    for col in range(cols):
        values[col] = units[col] * np.float32(parts[col])
        dots[col] *= values[col]
    for part in range(HEAD):
        parts, values, weight = sketch.parts[row, part], planes[part], probe.head[part]
        for col in range(cols):
            values[col] = units[col] * np.float32(parts[col])
            dots[col] += weight * values[col]
    for col in range(cols):
        units[col] = units[col] > 0


@njit(nogil=True, cache=True)
def _across(values: Floats, width: int, spare: Floats) -> Floats:
    """The sum of `width` values from each place on, in one of the two rows of `spare`.

    Runs are doubled, and lengthened by one, as the binary digits of `width` say.
    """
    sums, length, turn = values, 1, 0
    for digit in range(int(math.log2(width)) - 1, -1, -1):
        _add(sums, sums[length:], spare[turn])
        sums, length, turn = spare[turn], 2 * length, 1 - turn
        if width >> digit & 1:
            _add(sums, values[length:], spare[turn])
            sums, length, turn = spare[turn], length + 1, 1 - turn
    return sums


@njit(nogil=True, cache=True)
def _add(first: Floats, second: Floats, sums: Floats) -> None:
    """As far as `second` goes. `sums` is neither of them, or the loop would not be vectorised."""
    for place in range(len(second)):
        sums[place] = first[place] + second[place]


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _in_full(sketch: Sketch, probe: Probe, windows: Ints, masks: hamming.Codes) -> Floats:
    """(3, n): each window's cosine, the square of the sum of its tails, and their total length."""
    found = np.zeros((3, len(windows)), np.float32)
    head, tail = np.empty(HEAD, np.float32), np.empty(BITS, np.float32)
    for number in range(len(windows)):
        left, top, width, height = windows[number]
        head[:], tail[:], held = 0, 0, 0
        for row in range(top, top + height):
            for col in range(left, left + width):
                worth = _unit(sketch.units[row, col])
                held += worth > 0
                for part in range(HEAD):
                    head[part] += worth * np.float32(sketch.parts[row, part, col])
                length = worth * np.float32(sketch.parts[row, _TAIL, col])
                found[2, number] += length
                for word in range(WORDS):
                    code, start = sketch.signs[row, word, col], np.uint64(64 * word)
                    for bit in range(np.uint64(len(masks))):
                        tail[start + bit] += length if code & masks[bit] else -length
        dot, square = np.float32(0), np.float32(1e-30)
        for bit in range(BITS):
            dot += tail[bit] * probe.tail[bit]
            square += tail[bit] ** 2 * np.float32(1 / BITS)
        found[1, number] = square
        for part in range(HEAD):
            dot += head[part] * probe.head[part]
            square += head[part] ** 2
        found[0, number] = dot / np.sqrt(square) if 2 * held >= width * height else NO_DATA
    return found
