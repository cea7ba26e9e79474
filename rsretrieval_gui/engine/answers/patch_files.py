"""Training patches in and out of vector files, with the properties `class`, `scene` and `weight`.

A file written here also holds each outline in source pixels, as `pixels`. That is the only place of
a patch with no position, and it brings any other back exactly, unless it has been moved since.
"""

import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
import numpy as np
import shapely
from shapely import Geometry, Polygon

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Patch, Point
from rsretrieval_gui.core.work import TrainingPatch
from rsretrieval_gui.engine.answers.exporting import check_place
from rsretrieval_gui.engine.index.catalogue import unknown_scene
from rsretrieval_gui.export.footprints import footprint, mended
from rsretrieval_gui.export.targets import require_free, spare_sources
from rsretrieval_gui.export.vector_reading import read_features
from rsretrieval_gui.export.vectors import Feature, Layer, write_layer
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import is_located, locate

EXTENSIONS = ".geojson", ".json", ".gpkg"
"""Those that can be written. A Shapefile can be read too."""
FIELDS = {"class": str, "scene": str, "weight": float, "pixels": str}
DECIMALS = 2
"""Of a pixel. The rest is the noise of projecting, which would make equal patches differ."""
UNMOVED = 0.25
"""In pixels. Other programs round the positions that they save."""


def write_patches(
    path: Path,
    patches: Iterable[TrainingPatch],
    scenes: Mapping[str, Scene],
    *,
    overwrite: bool = False,
) -> None:
    path = Path(path)
    if path.suffix.lower() not in EXTENSIONS:
        raise RetrievalError(
            f"Could not write {path}: its extension must be one of {', '.join(EXTENSIONS)}."
        )
    check_place(path)
    spare_sources([path], scenes.values())
    require_free(path, overwrite)
    features = []
    for training in patches:
        scene, outline = scenes[training.patch.scene], training.patch.outline
        row = {"class": training.class_name, "scene": scene.name, "weight": training.weight}
        row["pixels"] = msgspec.json.encode(outline).decode()
        features.append(Feature(_ground(scene, outline), row))
    write_layer(path, Layer("patches", FIELDS, features))


def read_patches(path: Path, scenes: Mapping[str, Scene]) -> tuple[list[TrainingPatch], list[str]]:
    """The patches in a file, and why any of its features was skipped."""
    features = read_features(Path(path))
    known = dict.fromkeys(name for feature in features for name in feature.properties)
    if features and "class" not in known:
        raise RetrievalError(
            f"Could not read patches from {path}: no feature has a property 'class' to name its "
            f"class. Its properties: {', '.join(known) or 'none'}."
        )
    patches, skipped = [], []
    for number, feature in enumerate(features, 1):
        try:
            patches += _patches(feature, scenes)
        except RetrievalError as error:
            skipped.append(f"Feature {number} of {Path(path).name} was skipped. {error}")
    return list(dict.fromkeys(patches)), skipped


def _patches(feature: Feature, scenes: Mapping[str, Scene]) -> list[TrainingPatch]:
    shape, properties = feature
    if "class" not in properties:
        raise RetrievalError("It has no class.")
    class_name, weight = _text(properties["class"]), _weight(properties.get("weight", 1))
    named = "scene" in properties
    targets = [_scene(_text(properties["scene"]), scenes)] if named else scenes.values()
    if named and (outline := _as_written(feature, *targets)):
        patches = [Patch(scene.name, outline) for scene in targets]
    else:
        polygons = _polygons(shape)
        # A patch that names no scene goes on those that hold most of it.
        patches = [p for scene in targets for p in _placed(polygons, scene, 0 if named else 0.5)]
    if patches:
        return [TrainingPatch(patch, class_name, weight) for patch in patches]
    if not named:
        raise RetrievalError("None of the project's scenes covers it.")
    (scene,) = targets
    raise RetrievalError(
        f"It lies outside {scene.name}."
        if is_located(scene)
        else f"{scene.name} has no position on the ground, so it can't be placed there."
    )


def _text(value: Any) -> str:
    """A whole number reads the same from a column of reals, and an accent however it was typed."""
    whole = isinstance(value, float) and value.is_integer()
    return unicodedata.normalize("NFC", str(int(value) if whole else value)).strip()


def _weight(value: Any) -> float:
    with suppress(ValueError):
        text = str(value).strip()
        if len(text.rpartition(",")[2]) != 3:  # "0,5" is a half, but "1,500" could be either.
            text = text.replace(",", ".")
        if 0 <= (weight := float(text)) <= 1e9:
            return weight
    raise RetrievalError(f"Its weight, '{value}', is not a number from 0 to 1e9, such as 1.5.")


def _scene(text: str, scenes: Mapping[str, Scene]) -> Scene:
    """The scene with this name, or this file, in any letter case and from any folder."""
    if text in scenes:
        return scenes[text]
    file = PureWindowsPath(text)  # It splits at either slash, and compares without case.
    tests = (
        lambda scene: _text(scene.name).casefold() == text.casefold(),
        lambda scene: (
            PureWindowsPath(_text(scene.path))
            .as_posix()
            .casefold()
            .endswith(f"/{file.as_posix().lstrip('/')}".casefold())
        ),
        lambda scene: PureWindowsPath(_text(scene.path)).name.casefold() == file.name.casefold(),
        lambda scene: _text(scene.name).casefold() in (file.name.casefold(), file.stem.casefold()),
    )
    for test in tests:
        if len(found := list(filter(test, scenes.values()))) > 1:
            raise RetrievalError(f"'{text}' could be {' or '.join(s.name for s in found)}.")
        if found:
            return found[0]
    raise unknown_scene(text, scenes)


def _as_written(feature: Feature, scene: Scene) -> tuple[Point, ...] | None:
    """The outline in `pixels`, unless the feature's geometry says otherwise."""
    try:
        outline = msgspec.json.decode(str(feature.properties["pixels"]), type=tuple[Point, ...])
        shape = mended(Polygon(outline))
    except (KeyError, ValueError):
        return None
    if not shape.intersects(Polygon(scene.box.corners)):
        return None
    if feature.geometry is None or not is_located(scene):
        return outline
    placed = _in_pixels(_polygons(feature.geometry), scene)
    return outline if shapely.hausdorff_distance(placed, shape) < UNMOVED else None


def _ground(scene: Scene, outline: tuple[Point, ...]) -> Geometry | None:
    shape = mended(Polygon(outline))
    return None if shape.is_empty else footprint(scene, shape)


def _polygons(shape: Geometry | None) -> list[Polygon]:
    parts = shapely.get_parts(shapely.get_parts(shape))  # A collection may hold multi-polygons.
    polygons = [part for part in parts if isinstance(part, Polygon) and not part.is_empty]
    if not polygons:
        raise RetrievalError(
            f"It is a {shape.geom_type}, not a polygon." if shape else "It has no usable geometry."
        )
    if not (np.abs(shapely.get_coordinates(polygons)) <= (360, 90)).all():
        raise RetrievalError(
            "Its coordinates are off the globe: check the file's coordinate system, and that "
            "longitude comes before latitude."
        )
    return polygons


def _in_pixels(polygons: list[Polygon], scene: Scene) -> Geometry:
    """As one shape, with halves that were cut at the antimeridian joined again."""
    placed = shapely.transform(polygons, lambda lonlat: locate(lonlat, scene).round(DECIMALS))
    return shapely.union_all(
        [mended(part) for part in placed if np.isfinite(shapely.get_coordinates(part)).all()]
    )


def _placed(polygons: list[Polygon], scene: Scene, least_inside: float) -> list[Patch]:
    if not is_located(scene):
        return []
    frame = Polygon(scene.box.corners)
    return [
        Patch(scene.name, _outline(part))
        for part in shapely.get_parts(_in_pixels(polygons, scene))
        if (part & frame).area > least_inside * part.area
    ]


def _outline(polygon: Polygon) -> tuple[Point, ...]:
    """Clockwise on screen from the top left, as a box is, without points that add no shape.

    A patch has one ring, so it reaches each hole along a cut of no width.
    """
    plain = shapely.orient_polygons(polygon.simplify(2 * 10**-DECIMALS).normalize())
    outline, *holes = (np.array(ring.coords[:-1]) for ring in shapely.get_rings(plain))
    outline = np.roll(outline, -outline.sum(1).argmin(), axis=0)
    for hole in holes:
        nearest = np.linalg.norm(outline - hole[0], axis=1).argmin()
        outline = np.vstack([outline[: nearest + 1], hole, hole[:1], outline[nearest:]])
    return tuple((col + 0.0, row + 0.0) for col, row in outline.tolist())
