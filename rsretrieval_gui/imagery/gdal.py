"""Opening a file with GDAL so that it runs no code, reaches no host and leaves no sidecar."""

import errno
import functools
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import numpy as np

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery.paths import ARCHIVE, exists, is_url, on_disk, read_bytes
from rsretrieval_gui.imagery.urls import access_advice, full_url, without_secrets

Dataset = Any
"""A rasterio dataset, which has no type stubs."""

T = TypeVar("T")

JPEG_SCAN, JPEG_END = b"\xff\xda", b"\xff\xd9"
CACHE_BYTES = 384 << 20
MAX_DEPTH = 8
NOT_AN_IMAGE = "it is not an image, or not in a supported format"
VRT_SOURCE = re.compile("source(filename|dataset)$", re.IGNORECASE)

# Formats that hold pixels. GDAL's others include clients of web services and lists of URLs.
DRIVERS = """
    GTiff PNG JPEG JP2OpenJPEG WEBP BMP GIF PNM NITF HFA GPKG netCDF HDF5 HDF5Image GRIB
    SAFE SENTINEL2 TIL DIMAP RS2 RCM TSX COSAR SAR_CEOS CEOS JAXAPALSAR ESAT AirSAR FAST
    ERS PCIDSK RST SAGA AAIGrid DTED SRTMHGT ENVI EHdr ISCE ROI_PAC MBTiles Zarr
""".split()  # noqa: SIM905

COMMON = {
    "GDAL_PAM_ENABLED": "YES",  # Georeferencing may be in an .aux.xml; reading writes none.
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # Or the missing part of a PNG reads as black.
    "GDAL_NETCDF_ASSUME_LONGLAT": "YES",  # CF needs no grid mapping for latitude and longitude.
}
LOCAL = COMMON | {
    # Sidecars and product files can name further files. Should one be a URL, GDAL's remote file
    # systems refuse it, and curl rejects this proxy's scheme before it opens a socket.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "offline://offline",
    "GDAL_HTTPS_PROXY": "offline://offline",
    "GDAL_DISABLE_READDIR_ON_OPEN": "YES",  # Sidecars are then sought by their exact names.
    "GTIFF_DIRECT_IO": "YES",  # Reads a window of an uncompressed strip, not the whole strip.
}
REMOTE = COMMON | {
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
    options = _remote_options(path) if is_url(path) else LOCAL
    try:
        with rasterio.Env(session=rasterio.session.DummySession(), **options):
            yield
    except (rasterio.errors.RasterioError, rasterio._err.CPLE_BaseError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        _raise_if_out_of_handles(path, cause)
        if is_url(path):
            raise _remote_error("read", path, cause) from None
        raise RetrievalError(
            f"Could not read {path}: it is damaged, cut short or incomplete ({cause})."
        ) from error


def open_dataset(path: str, part: int | None = None) -> Dataset:
    """Open a file, or the subdataset at index `part` in it. Call it inside `reading`."""
    dataset = _open(_gdal_name(path), DRIVERS, path) if is_url(path) else _open_local(path)
    if part is None:
        return dataset
    with closing(dataset):
        names = subdatasets(dataset)
    if not 0 <= part < len(names):
        raise RetrievalError(f"Could not open {path}: it no longer holds the same images.")
    return _open(names[part], DRIVERS, path)


def subdatasets(container: Dataset) -> list[str]:
    """GDAL's names for the arrays in a container, in an order that a copy of it keeps."""
    listed = container.tags(ns="SUBDATASETS")
    names = [name for key, name in listed.items() if key.endswith("_NAME")]
    return sorted(names) if container.driver == "Zarr" else names


def read_variable(path: str, variable: str) -> list[float]:
    """The numbers of a small netCDF variable; none if the file has no such variable."""
    name = f'NETCDF:"{_gdal_name(path)}":{variable}'
    with suppress(RetrievalError), reading(path), closing(_open(name, ["netCDF"], path)) as dataset:
        return dataset.read().ravel().tolist()
    return []


def refusing_damaged_jpeg(path: str, read: Callable[[], T]) -> T:
    """The result of `read`, during which any fault in a JPEG but padding is an error.

    libjpeg paints what it can't decode grey, and warns only of the first fault in a file.
    """
    try:
        with load_rasterio().Env(GDAL_ERROR_ON_LIBJPEG_WARNING="YES"):
            return read()
    except RetrievalError as error:
        if "extraneous bytes before marker" not in str(error):
            raise
    if exists(path) and path.lower().endswith((".jpg", ".jpeg")):
        content = read_bytes(path)
        if JPEG_END not in content[content.rfind(JPEG_SCAN) :]:
            raise RetrievalError(f"Could not open {path}: it is cut short.")
    return read()


def metadata_of(dataset: Dataset) -> dict[str, str]:
    """The dataset's own tags, and those that GDAL has read from a provider's sidecars."""
    return dataset.tags(ns="IMAGERY") | dataset.tags(ns="IMD") | dataset.tags()


def files_of(dataset: Dataset) -> list[str]:
    """The paths of the files that a local dataset is made of."""
    return [str(Path(re.sub(r"^/vsi(?:zip|tar)/", "", name))) for name in dataset.files]


def tiles_of(mosaic: Dataset) -> list[str]:
    """The images that a .TIL joins, the top left one first."""
    return [name for name in files_of(mosaic) if name.lower().endswith((".tif", ".ntf", ".jp2"))]


def _remote_options(url: str) -> dict[str, str]:
    """Options set on the main thread hold for all threads, so each local one is overridden."""
    from urllib.request import getproxies

    proxies = getproxies()
    return REMOTE | {
        "CPL_VSIL_CURL_ALLOWED_FILENAME": _gdal_name(url),
        "GDAL_HTTP_PROXY": proxies.get("http", ""),
        "GDAL_HTTPS_PROXY": proxies.get("https", ""),
    }


def _raise_if_out_of_handles(path: str, error: BaseException) -> None:
    if os.strerror(errno.EMFILE) in str(error):
        raise RetrievalError(
            f"Could not read {path}: the system lets this program open no more files at once. "
            "Raise its limit (`ulimit -n`), and try again."
        ) from None


def _remote_error(verb: str, url: str, error: BaseException) -> RetrievalError:
    """GDAL's own message is neither quoted nor chained, since it may hold any part of a secret."""
    failure = f"Could not {verb} {url}"
    if found := re.search(r"CURL error: (.*[^.])", str(error)):
        return RetrievalError(f"{failure}: {without_secrets(found[1])}.")
    if found := re.search(r"HTTP (?:response|error) code.*\b(\d{3})\b", str(error)):
        cause = f"the server answered with status {found[1]}"
    elif "not recognized as" in str(error):  # It may be a page that asks the user to log in.
        cause = NOT_AN_IMAGE
    else:
        cause = "the server does not send it, or it is damaged"
    return RetrievalError(f"{failure}: {cause}. {access_advice(url)}")


def _gdal_name(path: str) -> str:
    if is_url(path):
        return f"/vsicurl/{full_url(path)}"
    archive = on_disk(path)
    if archive == Path(path) and not (ARCHIVE.search(path) and archive.is_file()):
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
        _raise_if_out_of_handles(path, error)
        if is_url(path):
            raise _remote_error("open", path, error) from None
        cause = str(error).replace(name, Path(name).name).rstrip(".")
        if "not recognized as" in cause:
            cause = NOT_AN_IMAGE
        elif "Permission denied" not in cause:
            cause = f"it is damaged, cut short or not an image ({cause})"
        raise RetrievalError(f"Could not open {path}: {cause}.") from error


def _open_local(path: str, depth: int = 0) -> Dataset:
    """GDAL opens what a file refers to with any driver, so each of those is first opened here."""
    if not exists(path):
        raise RetrievalError(f"Could not open {path}: there is no such file.")
    if depth > MAX_DEPTH:
        raise RetrievalError(f"Could not open {path}: it refers to itself.")

    def vet(names: Iterable[str]) -> None:
        for name in dict.fromkeys(names):  # A VRT names each file once for each band.
            if "://" in name or not exists(name):
                raise RetrievalError(
                    f"Could not open {path}: it needs {without_secrets(name)}, which is not a file "
                    "on this machine."
                )
            _open_local(name, depth + 1).close()

    vrt = path.lower().endswith(".vrt") and Path(path).is_file()
    vet(_vrt_sources(Path(path)) if vrt else ())
    vet(filter(exists, (path + suffix for suffix in (".ovr", ".OVR", ".msk", ".MSK"))))
    with ExitStack() as stack:
        dataset = _open(_gdal_name(path), ["VRT"] if vrt else DRIVERS, path)
        stack.callback(dataset.close)
        if overviews := dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            named = [overviews.replace(":::BASE:::", f"{Path(path).parent}{os.sep}")]
            # The Zarr driver names the file in which overviews would be, if there were any.
            vet(filter(exists, named) if dataset.driver == "Zarr" else named)
        if dataset.driver == "TIL":
            vet(tiles_of(dataset))
        _check_length(dataset, Path(path))
        stack.pop_all()
    return dataset


def _vrt_sources(vrt: Path) -> Iterator[str]:
    try:
        root = ElementTree.parse(vrt).getroot()
    except (ElementTree.ParseError, OSError) as error:
        raise RetrievalError(f"Could not open {vrt}: it is not a VRT ({error}).") from error
    for parent in root.iter():
        if parent.get("subClass") == "VRTRawRasterBand":  # Plain bytes, which no driver opens.
            continue
        # GDAL takes an attribute and a child element alike, in any letter case.
        yield from (name for key, name in parent.items() if VRT_SOURCE.search(key))
        for element in parent:
            if VRT_SOURCE.search(element.tag):
                name = element.text or ""
                relative = {k.lower(): v for k, v in element.items()}.get("relativetovrt") == "1"
                folder = vrt.parent if relative else Path.cwd()
                yield name if "://" in name else str(folder / name)


def _check_length(dataset: Dataset, file: Path) -> None:
    """GDAL reads the absent end of an uncompressed ENVI or netCDF file as zeros."""
    if dataset.driver in ("ENVI", "netCDF") and dataset.count and file.is_file():
        with file.open("rb") as stream:
            compressed = stream.read(3) in (b"\x89HD", b"\x1f\x8b\x08")
        depth = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        if not compressed and file.stat().st_size < dataset.width * dataset.height * depth:
            raise RetrievalError(f"Could not open {file}: it is cut short.")
