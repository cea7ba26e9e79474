"""One project that holds the same picture under each kind of georeferencing."""

import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import Transformer
from rasterio import Affine
from rasterio.control import GroundControlPoint

from rsretrieval_gui.core.grid import Tiling
from rsretrieval_gui.core.query import Query, Scope
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.engine.project import Project
from rsretrieval_gui.sample import render

SIDE = 384
EAST, NORTH = Transformer.from_crs(4326, 32760, always_xy=True).transform(180, -17)
GRIDS = {
    "utm": (32633, Affine(2, 0, 400_000, 0, -2, 5_500_000)),
    "rotated": (32618, Affine(2, 0, 600_000, 0, -2, 4_400_000) @ Affine.rotation(31)),
    "antimeridian_utm": (32760, Affine(2, 0, EAST - 410, 0, -2, NORTH)),
    "antimeridian_degrees": (4326, Affine(1.8e-5, 0, 179.9963, 0, -1.8e-5, 5)),
    "control_points": (32645, Affine(2, 0, 500_000, 0, 2, 3_000_000) @ Affine.rotation(-12)),
}


@pytest.fixture(params=GRIDS)
def located(request):
    """The name of each scene that has a position."""
    return request.param


@pytest.fixture(scope="session")
def true_lonlat():
    def convert(name, points):
        crs, grid = GRIDS[name]
        x, y = grid @ tuple(np.array(points, float).reshape(-1, 2).T)
        to_degrees = Transformer.from_crs(crs, 4326, always_xy=True).transform
        lon, lat = np.array(to_degrees(x.tolist(), y.tolist()))
        return np.c_[(lon + 180) % 360 - 180, lat]

    return convert


@pytest.fixture(scope="session")
def picture():
    return render(Box(0, 0, SIDE, SIDE), 0).optical


@pytest.fixture(scope="session")
def project(tmp_path_factory, picture):
    folder = tmp_path_factory.mktemp("scenes")

    def write(name, rgb, **place):
        shape = dict(zip(("count", "height", "width"), rgb.shape, strict=True))
        with rasterio.open(folder / f"{name}.tif", "w", dtype="uint8", **shape, **place) as file:
            file.write(rgb)

    for name, (crs, grid) in GRIDS.items():
        place = {"transform": grid}
        if name == "control_points":
            spots = np.mgrid[0:SIDE:4j, 0:SIDE:4j].reshape(2, -1).T
            place = {"gcps": [GroundControlPoint(r, c, *grid @ (c, r)) for c, r in spots]}
        write(name, picture, crs=f"EPSG:{crs}", **place)
    Image.fromarray(picture.transpose(1, 2, 0)).save(folder / "=Café 东京 & Москва.png")
    (folder / "chips").mkdir()
    for number, box in enumerate(Box(0, 0, SIDE, SIDE).split(64, 64)):
        grid = GRIDS["utm"][1] @ Affine.translation(2 * box.col, 2 * box.row)  # Scattered
        rgb = picture[:, *box.within(Box(0, 0, SIDE, SIDE))]
        write(f"chips/{number:02}", rgb, crs="EPSG:32633", transform=grid)
    with Project(tmp_path_factory.mktemp("project"), create=True) as project:
        project.configure("gabor", Tiling(tile=64, stride=32))
        project.add(*sorted(folder.iterdir()))
        assert not run(project.index()).problems
        yield project


@pytest.fixture(scope="session")
def unlocated():
    return "=Café 东京 & Москва"


@pytest.fixture(scope="session")
def search(project):
    def within(*scenes, top=100, **marks):
        patch = Patch.from_box(scenes[0], (0, 0, 64, 64))
        return project.search(Query(patches=(patch,), scope=Scope(scenes=scenes), top=top, **marks))

    return within
