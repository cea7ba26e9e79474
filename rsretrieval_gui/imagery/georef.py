"""Where on Earth a scene's pixels are."""

import functools
import math
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from xml.etree import ElementTree

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Box
from rsretrieval_gui.imagery.gdal import (
    Dataset,
    files_of,
    load_rasterio,
    open_dataset,
    reading,
    tiles_of,
)
from rsretrieval_gui.imagery.paths import exists, read_bytes

WGS84 = "EPSG:4326"
MAX_CONTROL_POINTS = 600
RPC_GRID = 11
SAME_DEGREES = 1e-7
"""About a centimetre."""
PLAUSIBLE_PIXEL_METRES = (1e-3, 1e6)

Transform = tuple[float, float, float, float, float, float]
Mapping = Callable[[Floats], Floats]


class ControlPoint(NamedTuple):
    col: float
    row: float
    lon: float
    lat: float


class Georef(Struct, frozen=True, omit_defaults=True):
    """A scene's georeferencing. The default is none. Pixel (0, 0) spans 0 to 1 on both axes."""

    kind: Literal["transform", "gcps", "rpcs", "world-file-no-crs", "none"] = "none"
    crs: str | None = None
    transform: Transform | None = None
    """x = a * col + b * row + c and y = d * col + e * row + f."""
    control_points: tuple[ControlPoint, ...] = ()
    """The scene's own, or a grid computed from its RPCs."""
    centre: tuple[float, float] = (0.0, 0.0)
    """(col, row) of the scene's middle."""
    pixel_size: tuple[float, float] | None = None
    """Ground metres from one column, and from one row, to the next at the centre."""

    @classmethod
    def from_transform(cls, crs: str | None, transform: ArrayLike, width: int, height: int) -> Self:
        """`transform` is an `Affine`, or its first six terms."""
        a, b, c, d, e, f = np.ravel(transform)[:6].astype(float).tolist()
        kind: Literal["transform", "world-file-no-crs"] = (
            "transform" if crs else "world-file-no-crs"
        )
        return cls(kind, crs, (a, b, c, d, e, f), centre=(width / 2, height / 2))._measured()

    @property
    def located(self) -> bool:
        return self.kind in ("transform", "gcps", "rpcs")

    def to_lonlat(self, points: ArrayLike) -> Floats:
        """(n, 2) col, row to (n, 2) WGS 84 degrees, with longitudes from -180 to 180."""
        lonlat = _mappings(self)[0](np.asarray(points, float).reshape(-1, 2))
        return turned_near(lonlat, 0)

    def from_lonlat(self, points: ArrayLike) -> Floats:
        """(n, 2) WGS 84 degrees to (n, 2) col, row; not finite where the projection can't reach."""
        return _mappings(self)[1](np.asarray(points, float).reshape(-1, 2))

    def cropped(self, box: Box, scale: tuple[float, float] = (1, 1)) -> "Georef":
        """That of a cut-out of `box` whose pixels are `scale` source pixels wide and high."""
        across, down = scale
        centre = box.width / across / 2, box.height / down / 2
        if self.transform:
            a, b, _, d, e, _ = self.transform
            x, y = _affine(self.transform)(np.array([[box.col, box.row]]))[0].tolist()
            transform = a * across, b * down, x, d * across, e * down, y
            return replace(self, transform=transform, centre=centre)._measured()
        points = tuple(
            p._replace(col=(p.col - box.col) / across, row=(p.row - box.row) / down)
            for p in self.control_points
        )
        return Georef("gcps", WGS84, None, points, centre)._measured() if points else self

    def _measured(self) -> Self:
        if not self.located:
            return self
        from pyproj import Geod

        steps = np.array([[-0.5, 0], [0, -0.5], [0.5, 0], [0, 0.5]])
        lon, lat = self.to_lonlat(steps + self.centre).T
        across, down = Geod(ellps="WGS84").inv(lon[:2], lat[:2], lon[2:], lat[2:])[2].tolist()
        return replace(self, pixel_size=(across, down))


def georef_of(path: str, part: int | None = None) -> Georef:
    with reading(path), closing(open_dataset(path, part)) as dataset:
        return read_georef(dataset)[0]


def read_georef(dataset: Dataset) -> tuple[Georef, tuple[str, ...]]:
    """A dataset's georeferencing; or none, and a note that says why it can't be trusted."""
    try:
        with np.errstate(all="ignore"):
            georef = _declared(dataset)
            _check(georef)
    # pyproj's errors are RuntimeErrors, and a spline that can't be fitted is a ValueError.
    except (RuntimeError, ValueError) as error:
        note = f"The georeferencing is not usable ({error}), so positions are in pixels only."
        return Georef(), (note,)
    return georef, ()


def crs_of(dataset: Dataset) -> Any:
    """rasterio's CRS of a dataset, or None. For a grid with none, sidecars are asked too.

    GDAL ignores a .prj beside a world file, and what it has itself written into a Zarr store.
    """
    if dataset.crs or dataset.transform.is_identity or not dataset.files:
        return dataset.crs
    file, wkt = Path(files_of(dataset)[0]), None
    with suppress(OSError, KeyError, ElementTree.ParseError, ValueError):
        if dataset.driver == "Zarr":
            sidecar = read_bytes(str(file.parents[1] / "pam.aux.xml"))
            wkt = ElementTree.fromstring(sidecar).findtext(".//SRS")
        elif prj := next(
            filter(exists, (str(file.with_suffix(s)) for s in (".prj", ".PRJ"))), None
        ):
            wkt = read_bytes(prj).decode("utf-8-sig", errors="replace")
        return wkt and load_rasterio().CRS.from_wkt(wkt)
    return None


def _declared(dataset: Dataset) -> Georef:
    width, height, crs = dataset.width, dataset.height, crs_of(dataset)
    centre = width / 2, height / 2
    transform = dataset.transform
    if dataset.driver == "TIL":  # GDAL puts it at (0, 0) when the .IMD gives no corner.
        with closing(open_dataset(tiles_of(dataset)[0])) as first:
            transform = first.transform
    gridded = not transform.is_identity
    if gridded and transform.is_degenerate:
        raise ValueError("its pixels have no area")
    if gridded and crs and (crs.is_geographic or crs.is_projected):
        name = _crs_name(crs.to_wkt(), crs.to_epsg(), _affine(transform[:6])(np.array([centre])))
        return Georef.from_transform(name, transform, width, height)
    gcps, gcp_crs = dataset.gcps
    if gcps and gcp_crs:
        gcps = gcps[:: math.ceil(len(gcps) / MAX_CONTROL_POINTS)]
        lonlat = _projection(gcp_crs.to_wkt())[0](np.array([(p.x, p.y) for p in gcps]))
        points = _control_points(np.array([(p.col, p.row) for p in gcps]), lonlat)
        return Georef("gcps", WGS84, None, points, centre)._measured()
    if rpcs := dataset.rpcs:
        cols, rows = np.mgrid[0 : width : RPC_GRID * 1j, 0 : height : RPC_GRID * 1j].reshape(2, -1)
        # Without a terrain model, the ground is best taken to lie at the RPCs' mean height.
        with load_rasterio().transform.RPCTransformer(
            rpcs, RPC_PIXEL_ERROR_THRESHOLD=0.001
        ) as model:
            lon, lat = model.xy(rows, cols, zs=np.full_like(rows, rpcs.height_off), offset="ul")
        points = _control_points(np.c_[cols, rows], np.c_[lon, lat])
        return Georef("rpcs", None, None, points, centre)._measured()
    if gridded:
        return Georef.from_transform(None, transform, width, height)
    if crs or gcps:
        raise ValueError("it has a coordinate system or coordinates, but not both")
    return Georef()


def _crs_name(wkt: str, code: int | None, point: Floats) -> str:
    """The nearest EPSG code, if it puts `point` where the CRS itself does. It may not: the match
    passes over a datum shift, and the code may bring a shift of its own."""
    if code is None:
        return wkt
    own, coded = (_projection(crs)[0](point) for crs in (wkt, f"EPSG:{code}"))
    return f"EPSG:{code}" if np.allclose(own, coded, rtol=0, atol=SAME_DEGREES) else wkt


def _control_points(pixels: Floats, lonlat: Floats) -> tuple[ControlPoint, ...]:
    _check_on_globe(lonlat)
    pixels, first = np.unique(pixels, axis=0, return_index=True)
    lonlat = lonlat[first]
    plane = _projection(_local_plane(*lonlat[0]))[1](lonlat)
    terms = np.c_[pixels, np.ones(len(pixels))]
    fit, _, rank, _ = np.linalg.lstsq(terms, plane)
    if rank < 3 or np.linalg.matrix_rank(plane - plane.mean(0), tol=1e-3) < 2:
        raise ValueError("its control points lie on one line")
    if np.abs(terms @ fit - plane).max() > 0.2 * np.ptp(plane, axis=0).max():
        raise ValueError("its control points contradict each other")
    return tuple(ControlPoint(*point) for point in np.c_[pixels, lonlat].tolist())


def _check_on_globe(lonlat: Floats, slack: float = 0) -> None:
    if not (np.abs(lonlat) <= (360 + slack, 90 + slack)).all():
        raise ValueError("it lands off the globe")


def _check(georef: Georef) -> None:
    if georef.transform and not np.isfinite(georef.transform).all():
        raise ValueError("its grid is not made of numbers")
    if not georef.pixel_size:
        return
    if georef.transform and georef.crs and _in_degrees(georef.crs):
        corners = np.array([[0, 0], [0, 2], [2, 0], [2, 2]]) * georef.centre
        # A global grid whose pixel centres lie on the poles overhangs them.
        _check_on_globe(_affine(georef.transform)(corners), slack=abs(georef.transform[4]))
    there_and_back = georef.from_lonlat(georef.to_lonlat(georef.centre))
    if not np.allclose(there_and_back, georef.centre, atol=1):
        raise ValueError("it lands off the globe")
    least, most = PLAUSIBLE_PIXEL_METRES
    if not all(least < size < most for size in georef.pixel_size):
        raise ValueError(f"it makes a pixel {georef.pixel_size[0]:.2g} m wide")


@functools.lru_cache(maxsize=1024)
def _mappings(georef: Georef) -> tuple[Mapping, Mapping]:
    """Pixels to longitude and latitude, and back, by way of a map plane."""
    if not georef.located:
        raise RetrievalError("The scene has no position on the ground.")
    if georef.transform and georef.crs:
        crs = georef.crs
        inverse = np.linalg.inv(np.reshape([*georef.transform, 0, 0, 1], (3, 3)))[:2]
        to_plane, to_pixels = _affine(georef.transform), _affine(inverse)
    else:
        pixels, lonlat = np.hsplit(np.array(georef.control_points), 2)
        crs = _local_plane(*lonlat[np.abs(pixels - georef.centre).sum(1).argmin()])
        to_plane, to_pixels = _splines(pixels, _projection(crs)[1](lonlat))
    unproject, project = _projection(crs)
    middle = to_plane(np.array([georef.centre]))
    middle_lon, in_degrees = unproject(middle)[0, 0], _in_degrees(crs)

    def from_lonlat(lonlat: Floats) -> Floats:
        plane = project(turned_near(lonlat, middle_lon))
        with np.errstate(invalid="ignore"):
            return to_pixels(turned_near(plane, middle[0, 0]) if in_degrees else plane)

    return lambda points: unproject(to_plane(points)), from_lonlat


def _affine(terms: ArrayLike) -> Mapping:
    matrix = np.reshape(terms, (2, 3))
    return lambda points: points @ matrix[:, :2].T + matrix[:, 2]


def _splines(pixels: Floats, plane: Floats) -> tuple[Mapping, Mapping]:
    """Thin-plate splines pass through every control point, where a polynomial misses by 250 m."""
    from scipy.interpolate import RBFInterpolator

    forward, backward = RBFInterpolator(pixels, plane), RBFInterpolator(plane, pixels)

    def inverse(points: Floats) -> Floats:
        # The two splines are each other's inverse only at the control points.
        first = guess = backward(points)
        for _ in range(3):
            guess = guess + first - backward(forward(guess))
        return guess

    return forward, inverse


def _local_plane(lon: float, lat: float) -> str:
    """A projection that is smooth around a point, even at a pole or on the antimeridian."""
    return f"+proj=aeqd +lon_0={lon:.1f} +lat_0={lat:.1f} +datum=WGS84"


@functools.lru_cache(maxsize=256)
def _projection(crs: str) -> tuple[Mapping, Mapping]:
    """Map coordinates to degrees, and back. Longitudes may run past 180."""
    from pyproj import Transformer

    transform = Transformer.from_crs(crs, WGS84, always_xy=True, force_over=True).transform

    def convert(points: Floats, direction: str) -> Floats:
        x, y = points.T.tolist()  # Lists, since pyproj takes an array of one for a scalar.
        return np.column_stack(transform(x, y, direction=direction))

    return lambda xy: convert(xy, "FORWARD"), lambda lonlat: convert(lonlat, "INVERSE")


@functools.lru_cache(maxsize=256)
def _in_degrees(crs: str) -> bool:
    from pyproj import CRS

    return CRS(crs).axis_info[0].unit_name.lower().startswith("degree")


def turned_near(lonlat: Floats, lon: float) -> Floats:
    """The same places, with longitudes moved by whole turns to within 180 degrees of `lon`."""
    with np.errstate(invalid="ignore"):
        turns = np.round((lonlat[:, 0] - lon) / 360)
        return np.c_[lonlat[:, 0] - 360 * turns, lonlat[:, 1]]
