import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from scipy.ndimage import gaussian_filter

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 500_000, 0, -2, 5_000_000)}


@pytest.fixture
def save(tmp_path):
    """Write (band, row, col) with rasterio, by default as a GeoTIFF in UTM."""

    def save(name, data, *, place=UTM, names=(), **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        count, height, width = data.shape
        profile = {"driver": "GTiff", "dtype": data.dtype, **place, **options}
        with rasterio.open(path, "w", width=width, height=height, count=count, **profile) as file:
            file.write(data)
            for band, text in enumerate(names, 1):
                file.set_band_description(band, text)
        return path

    return save


@pytest.fixture(scope="session")
def ground():
    """Smooth, related bands (band, row, col) from 0.1 to 0.9."""

    def ground(bands=3, rows=96, cols=128, seed=0):
        noise = np.random.default_rng(seed).normal(size=(bands + 1, rows, cols))
        field = gaussian_filter(noise[:1] + 0.5 * noise[1:], (0, 4, 4))
        return 0.1 + 0.8 * (field - field.min()) / np.ptp(field)

    return ground


@pytest.fixture
def photo(ground):
    return (ground() * 255).astype(np.uint8)


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The URL of pytest's temporary folder. GDAL can hold the GIL, so a thread would not do."""
    command = [sys.executable, Path(__file__).with_name("serve.py"), tmp_path_factory.getbasetemp()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield f"http://127.0.0.1:{process.stdout.readline().strip()}"
        process.terminate()


@pytest.fixture
def server(served, tmp_path):
    """The URL of `tmp_path`, and a file that exists once anything in it has been requested."""
    return SimpleNamespace(url=f"{served}/{tmp_path.name}", log=tmp_path / "requested")
