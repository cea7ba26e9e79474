"""Opening a file with GDAL so that it runs no code, reaches no host and leaves no sidecar."""

import functools
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.paths import is_url, on_disk

Dataset = Any
"""A rasterio dataset, which has no type stubs."""

CACHE_BYTES = 384 << 20
MAX_VRT_DEPTH = 8

# Formats that hold pixels. GDAL's others include clients of web services and lists of URLs.
DRIVERS = """
    GTiff PNG JPEG JP2OpenJPEG WEBP BMP GIF PNM NITF HFA GPKG netCDF HDF5 HDF5Image GRIB
    SAFE SENTINEL2 TIL DIMAP RS2 RCM TSX COSAR SAR_CEOS CEOS JAXAPALSAR ESAT AirSAR FAST
    ERS PCIDSK RST SAGA AAIGrid DTED SRTMHGT ENVI EHdr ISCE ROI_PAC
""".split()  # noqa: SIM905

COMMON = {
    "GDAL_PAM_ENABLED": "YES",  # Georeferencing may be in an .aux.xml; reading writes none.
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    # Without these two, the missing part of a JPEG or PNG reads as grey or black.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "YES",
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
}
LOCAL = COMMON | {
    # Sidecars and product files can name further files. Should one be a URL, GDAL's remote file
    # systems refuse it, and curl rejects this proxy's scheme before it opens a socket.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "offline://offline",
    "GDAL_HTTPS_PROXY": "offline://offline",
    "GDAL_DISABLE_READDIR_ON_OPEN": "NO",
    "GTIFF_DIRECT_IO": "YES",  # Reads a window of an uncompressed strip, not the whole strip.
}
REMOTE = COMMON | {
    # Options set on the main thread hold for all threads, so each local one needs an answer here.
    "GDAL_HTTP_PROXY": "",
    "GDAL_HTTPS_PROXY": "",
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GTIFF_DIRECT_IO": "NO",
    "GDAL_HTTP_CONNECTTIMEOUT": "10",
    "GDAL_HTTP_TIMEOUT": "60",
}


@functools.cache
def load_rasterio() -> Any:
    import rasterio

    rasterio.env.set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
    return rasterio


@contextmanager
def reading(path: str) -> Iterator[None]:
    """The setting for every use of a dataset. GDAL's errors leave it as a `RetrievalError`."""
    rasterio = load_rasterio()
    options = LOCAL
    if is_url(path):
        options = REMOTE | {"CPL_VSIL_CURL_ALLOWED_FILENAME": _gdal_name(path)}
    try:
        with rasterio.Env(session=rasterio.session.DummySession(), **options):
            yield
    except (rasterio.errors.RasterioError, rasterio._err.CPLE_BaseError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise RetrievalError(
            f"Could not read {path}: it is damaged, cut short or incomplete ({cause})."
        ) from error


def open_dataset(path: str, part: int | None = None) -> Dataset:
    """Open a file, or the subdataset at index `part` in it. Call it inside `reading`."""
    drivers = DRIVERS
    if not is_url(path):
        file = on_disk(path)
        if not file.is_absolute() or not file.is_file():
            raise RetrievalError(f"Could not open {path}: there is no such file.")
        if path.lower().endswith(".vrt") and file == Path(path):
            _check_vrt(file)
            drivers = ["VRT"]
    dataset = _open(_gdal_name(path), drivers, path)
    if part is None:
        return dataset
    with closing(dataset):
        name = dataset.tags(ns="SUBDATASETS").get(f"SUBDATASET_{part + 1}_NAME")
    if name is None:
        raise RetrievalError(f"Could not open {path}: it no longer holds the same images.")
    return _open(name, drivers, path)


def files_of(dataset: Dataset) -> list[str]:
    """The paths of the files that a local dataset is made of."""
    return [str(Path(re.sub(r"^/vsi(?:zip|tar)/", "", name))) for name in dataset.files]


def _gdal_name(path: str) -> str:
    if is_url(path):
        return f"/vsicurl/{path}"
    archive = on_disk(path)
    if archive == Path(path):
        return path
    system = "zip" if archive.suffix.lower() == ".zip" else "tar"
    return f"/vsi{system}/{Path(path).as_posix()}"


def _open(name: str, drivers: list[str], path: str) -> Dataset:
    rasterio = load_rasterio()
    # A picture with no position is ordinary here. `catch_warnings` is not thread-safe.
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    try:
        return rasterio.io.DatasetReader(name, driver=drivers, sharing=False)
    except rasterio.errors.RasterioIOError as error:
        cause = str(error).replace(name, Path(name).name).rstrip(".")
        if "not recognized as" in cause:
            cause = "it is not an image, or not in a supported format"
        elif not is_url(path) and "Permission denied" not in cause:
            cause = f"it is damaged, cut short or not an image ({cause})"
        raise RetrievalError(f"Could not open {path}: {cause}.") from error


def _check_vrt(vrt: Path, depth: int = 0) -> None:
    """Refuse a VRT unless all that it draws on is imagery on this machine."""
    if depth > MAX_VRT_DEPTH:
        raise RetrievalError(f"Could not open {vrt}: it refers to itself.")
    try:
        root = ElementTree.parse(vrt).getroot()
    except (ElementTree.ParseError, OSError) as error:
        raise RetrievalError(f"Could not open {vrt}: it is not a VRT ({error}).") from error
    for parent in root.iter():
        for element in parent:
            if not element.tag.lower().endswith(("sourcefilename", "sourcedataset")):
                continue
            name = element.text or ""
            relative = {k.lower(): v for k, v in element.items()}.get("relativetovrt") == "1"
            source = vrt.parent / name if relative else Path(name).absolute()
            if "://" in name or not source.is_file():
                raise RetrievalError(
                    f"Could not open {vrt}: it needs {name}, which is not a file on this machine."
                )
            if source.suffix.lower() == ".vrt":
                _check_vrt(source, depth + 1)
            elif parent.get("subClass") != "VRTRawRasterBand":
                open_dataset(str(source)).close()
