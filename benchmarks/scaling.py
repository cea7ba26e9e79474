"""Ten times the pixels, and the largest scenes and folders."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.inputs import delivery, sample, scratch
from benchmarks.timing import Finished, Row, duration, rsretrieval, seconds
from rsretrieval_gui.imagery import Pyramid, describe


def chips(count: int) -> Path:
    folder, picture = scratch(), Image.open(sample().optical)
    places = np.random.default_rng(0).integers(0, min(picture.size) - 64, (count, 2)).tolist()
    for number, (col, row) in enumerate(places):
        picture.crop((col, row, col + 64, row + 64)).save(folder / f"{number}.jpg")
    return folder


def first_picture(path: Path) -> None:
    with closing(Pyramid(describe(path), scratch())) as pyramid:
        pyramid.tile(pyramid.levels - 1, 0, 0)


def indexed(source: Path) -> tuple[float, Finished]:
    done = rsretrieval("index", scratch(), source, "--json")
    return json.loads(done.output)["seconds"], done


def measure() -> Iterator[Row]:
    pairs = {
        "30,000 x 30,000 x 4 uint16 in strips": (delivery(30_000), delivery(9_487)),
        "100,000 chips of 64 px": (chips(100_000), chips(10_000)),
    }
    for name, (large, tenth) in pairs.items():
        yield Row(f"First picture of {name}", duration(seconds(lambda: first_picture(large))))  # noqa: B023
        (time, done), (short_time, short) = indexed(large), indexed(tenth)
        yield Row(
            f"Indexing {name}",
            f"{duration(time)}, {done.peak_bytes / 1e9:.2f} GB",
            f"a tenth of it: {duration(short_time)}, {short.peak_bytes / 1e9:.2f} GB",
            f"{time / short_time:.1f} times as long",
        )
