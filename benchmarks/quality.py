"""Retrieval quality by the protocols of docs/methods.md, each beside its control."""

from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import Resampling
from rasterio.shutil import copy
from rasterio.vrt import WarpedVRT
from rasterio.warp import calculate_default_transform

from benchmarks import peers
from benchmarks.inputs import real, scratch
from benchmarks.timing import Row
from rsretrieval_gui.api import Method, Patch, Project, Query, Trial, evaluate, run
from rsretrieval_gui.core.arrays import Ints, unit

ACROSS, SLOT, INSET = 28, 256, 32
"""The scene of scene search: chips along a side, their size, and the margin round a query."""


def measure() -> Iterator[Row]:
    yield from within_a_modality()
    yield from scene_search()
    yield from by_class()
    yield from by_place()


def within_a_modality() -> Iterator[Row]:
    for name in ("ucmerced", "eurosat"):
        first, marked = run(evaluate(real(f"collections/{name}"), [Trial(), Trial(rounds=3)]))
        plain, controls = first["controls"]["plain cosine"]["map"], marked["controls"]
        yield Row(f"First search, {name}, mAP", f"{first['map']:.3f}", f"plain cosine: {plain:.3f}")
        rocchio, none = controls["rocchio"]["map"], controls["none"]["map"]
        yield Row(
            f"Three rounds of marks, {name}, mAP",
            f"{marked['map']:.3f}",
            f"`rocchio`: {rocchio:.3f}; `none`: {none:.3f}",
            f"{(1 - marked['map']) / (1 - rocchio):.0%} of `rocchio`'s error",
        )


def scene_search() -> Iterator[Row]:
    for name in ("ucmerced", "eurosat"):
        files = sorted(real(f"collections/{name}").glob("*/*"))
        files = [files[n] for n in np.random.default_rng(0).permutation(len(files))[: ACROSS**2]]
        sheet = Image.new("RGB", (ACROSS * SLOT,) * 2)
        starts = [(n // ACROSS * SLOT, n % ACROSS * SLOT) for n in range(len(files))]
        for file, (row, col) in zip(files, starts, strict=True):
            sheet.paste(Image.open(file).resize((SLOT, SLOT)), (col, row))
        sheet.save(path := scratch() / "sheet.tif")
        asked = [(row + INSET, col + INSET) for row, col in starts]
        ours, loop = (
            np.mean(
                [_precision(n, centres, files) for n, centres in enumerate(search(path, asked))]
            )
            for search in (_our_hits, _loop_hits)
        )
        work = f"Scene search, {name}, precision at 5"
        yield Row(work, f"{ours:.3f}", f"ResNet-18 tile loop: {loop:.3f}", f"{ours - loop:+.3f}")


def _our_hits(path: Path, asked: list[tuple[int, int]]) -> Iterator[Ints]:
    with Project(scratch(), create=True) as project:
        project.add(path)
        run(project.index())
        for row, col in asked:
            patch = Patch.from_box(path.stem, (col, row, peers.TILE, peers.TILE))
            hits = project.search(Query(patches=(patch,), top=30)).hits
            yield np.array([hit.tile.box.centre[::-1] for hit in hits], int)


def _loop_hits(path: Path, asked: list[tuple[int, int]]) -> Iterator[Ints]:
    scene, embed = np.asarray(Image.open(path)).transpose(2, 0, 1), peers.in_torch(peers.network())
    places = peers.corners(*scene.shape[1:])
    tiles, queries = (unit(peers.tile_loop(peers.cut(scene, p), embed)) for p in (places, asked))
    for query in queries:
        yield np.array(places)[np.argsort(-tiles @ query)[:200]] + peers.TILE // 2


def _precision(own: int, centres: Ints, files: list[Path]) -> float:
    """Over the first five other chips in which hits are centred."""
    chips = dict.fromkeys((centres // SLOT @ (ACROSS, 1)).tolist())
    others = [chip for chip in chips if chip != own][:5]
    return sum(files[chip].parent == files[own].parent for chip in others) / 5


def by_class() -> Iterator[Row]:
    for source, target in permutations(("optical", "sar")):
        folder = str(real(f"pairs/sen12/{target}"))
        for features, transfer in (
            ("mobilenet", "difference"),
            ("mobilenet", "learned"),
            ("gabor", "difference"),
        ):
            trials = [
                Trial(
                    features=features,
                    target=folder,
                    method=Method(transfer=transfer),
                    rounds=rounds,
                )
                for rounds in (0, 1)
            ]
            first, marked = run(evaluate(real(f"pairs/sen12/{source}"), trials))
            same = first["same_modality_precision_at_10"]
            controls = [f"{k}: {c['precision_at_10']:.2f}" for k, c in first["controls"].items()]
            yield Row(
                f"SEN1-2, {source} to {target}, `{features}`, `{transfer}`, precision at 10",
                f"{first['precision_at_10']:.3f}; with marks {marked['precision_at_10']:.3f}",
                "; ".join([f"same modality: {same:.3f}", *controls]),
                f"{first['precision_at_10'] / same:.0%} of same modality",
            )


def by_place() -> Iterator[Row]:
    for source, target in permutations(("optical", "sar")):
        here, there, near, beyond = (
            str(real(f"scenes/{city}_{kind}.tif"))
            for city in ("los_angeles", "orange_county")
            for kind in (source, target)
        )
        cases = {
            "Los Angeles": (here, Trial(target=there)),
            "the same, target in UTM and enlarged 2.5x": (here, Trial(target=_enlarged(there))),
            "Orange County, fitted on Los Angeles": (
                near,
                Trial(target=beyond, fit_on=(here, there)),
            ),
        }
        for name, (scene, trial) in cases.items():
            (report,) = run(evaluate(scene, [trial]))
            yield Row(
                f"Own place, {source} to {target}, {name}, recall at 10 of {report['candidates']}",
                f"{report['recall_at_10']:.3f}; fitted in {report['fit_seconds']:.1f} s",
                f"no transfer: {report['controls']['no transfer']['recall_at_10']:.2f}",
            )


def _enlarged(path: str) -> str:
    with rasterio.open(path) as file:
        bounds = file.crs, "EPSG:32611", file.width, file.height, *file.bounds
        fine = calculate_default_transform(*bounds)[0].a / 2.5
        transform, width, height = calculate_default_transform(*bounds, resolution=fine)
        grid = {"crs": "EPSG:32611", "transform": transform, "width": width, "height": height}
        target = scratch() / Path(path).name
        copy(WarpedVRT(file, **grid, resampling=Resampling.bilinear, nodata=0), target, tiled=True)
    return str(target)
