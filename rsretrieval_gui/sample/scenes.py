"""The sample as a pair of GeoTIFFs, and the truth about what they show."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.io import DatasetWriter
from rasterio.transform import Affine
from rasterio.windows import Window

from rsretrieval_gui.core.arrays import Bytes
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.files import writing
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.core.steps import Progress, Steps
from rsretrieval_gui.sample import layout
from rsretrieval_gui.sample.ground import (
    BLOCK,
    SampleObject,
    blocks,
    land_cover,
    objects_in,
    render,
)
from rsretrieval_gui.sample.layout import CLASSES

# Near 45° S, 129° W: the South Pacific, more than 2,000 km from land.
CRS = "EPSG:32709"
TRANSFORM = Affine(1.5, 0, 500_000, 0, -1.5, 5_000_000)
SWATH = 6 * BLOCK
"""Wide scenes are written in swaths, so that the next row finds its districts still cached."""


@dataclass(frozen=True)
class Sample:
    optical: Path
    sar: Path
    width: int
    height: int
    seed: int
    objects: tuple[SampleObject, ...] = ()
    """The tanks and ships whose centres are in the scenes, with their boxes cut to the scenes."""

    @property
    def objects_csv(self) -> Path:
        """`objects` in both scenes, as `evaluate --objects` reads them."""
        return self.optical.with_name("objects.csv")

    def cover(self, box: Box) -> Bytes:
        """(row, col) indices into CLASSES."""
        return land_cover(box, self.seed)

    def class_at(self, box: Box) -> str:
        """The class that covers most of the box."""
        return CLASSES[np.bincount(self.cover(box).ravel()).argmax()]

    def examples(self, name: str, side: int = 192) -> list[Box]:
        """The purest square of each district of a class, best first.

        They lie within the scene, do not overlap, and are each more than half that class.
        """
        if name not in CLASSES:
            raise RetrievalError(
                f"The sample has no class '{name}': choose from {', '.join(CLASSES)}."
            )
        scene = Box(0, 0, self.width, self.height)
        found = []
        for cell in layout.cells_near(scene):
            district = layout.district(self.seed, cell)
            area = scene.intersection(layout.bounds(district.outline).padded(side // 4))
            if district.name == name and area and min(area.width, area.height) >= side:
                found.append(self._purest(area, district, side))
        chosen: list[Box] = []
        for impurity, _, box in sorted(found):
            if impurity < 0.5 and not any(box.intersection(other) for other in chosen):
                chosen.append(box)
        return chosen

    def _purest(self, area: Box, district: layout.District, side: int) -> tuple[float, float, Box]:
        """The area's best square, after its share of other classes and its distance off centre."""
        own = self.cover(area) == CLASSES.index(district.name)
        total = np.pad(own, (1, 0)).cumsum(0, dtype=np.int32).cumsum(1)
        strips = total[side:] - total[:-side]
        counts = strips[:, side:] - strips[:, :-side]
        rows, cols = np.nonzero(counts == counts.max())
        rows, cols = rows + area.row, cols + area.col
        heart = district.room.centroid
        distance = np.hypot(cols + side / 2 - heart.x, rows + side / 2 - heart.y)
        best = distance.argmin()
        box = Box(int(cols[best]), int(rows[best]), side, side)
        return 1 - counts.max() / side**2, distance[best], box


def write_sample(
    folder: Path, width: int = 3072, height: int | None = None, seed: int = 0
) -> Steps[Sample]:
    """Write the optical and the SAR scene, and the table of their objects, into `folder`.

    The scenes are square without a `height`.
    """
    height = width if height is None else height
    if width < 1 or height < 1:
        raise RetrievalError(f"A sample of {width} x {height} px is empty: give a size above 0.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RetrievalError(f"Could not make the folder {folder}: {error.strerror}.") from error
    sample = Sample(
        folder / "simulated_optical.tif", folder / "simulated_sar.tif", width, height, seed
    )
    scene = Box(0, 0, width, height)
    windows = sorted(
        filter(None, map(scene.intersection, blocks(scene))), key=lambda box: box.col // SWATH
    )
    objects = []
    with (
        writing(sample.optical) as optical_draft,
        writing(sample.sar) as sar_draft,
        _create(
            optical_draft, sample, "optical", count=3, dtype="uint8", photometric="rgb"
        ) as optical,
        _create(sar_draft, sample, "SAR linear power", count=1, dtype="float32") as sar,
    ):
        for done, box in enumerate(windows, 1):
            ground = render(box, seed)
            optical.write(ground.optical, window=Window(*box))
            sar.write(ground.sar, 1, window=Window(*box))
            for name, whole in objects_in(box, seed):
                objects.append(SampleObject(name, scene.intersection(whole) or whole))
            yield Progress("Simulating the sample", done, len(windows))
    sample = replace(sample, objects=tuple(sorted(objects)))
    _write_objects(sample)
    return sample


def _write_objects(sample: Sample) -> None:
    with (
        writing(sample.objects_csv) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(("image", "class", *Box._fields))
        for image in (sample.optical, sample.sar):
            table.writerows((image.name, name, *box) for name, box in sample.objects)


def _create(path: Path, sample: Sample, content: str, **bands: object) -> DatasetWriter:
    size = {"width": sample.width, "height": sample.height}
    dataset = rasterio.open(path, "w", crs=CRS, transform=TRANSFORM, tiled=True, **size, **bands)
    dataset.update_tags(
        TIFFTAG_IMAGEDESCRIPTION=f"Simulated {content} scene. It shows no real place.",
        SIMULATED="YES",
        SEED=sample.seed,
    )
    return dataset
