"""Training patches in and out of vector files, with the properties `class`, `scene` and `weight`.

A file written here also holds each outline in source pixels, as `pixels`. That is the only place of
a patch with no position, and it brings any other back exactly, unless it has been moved since. Its
`patch_id` lets a patch that was edited elsewhere replace its original.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
import shapely
from msgspec.structs import replace
from shapely import Geometry, Polygon

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.shapes import Patch
from rsretrieval_gui.core.work import TrainingPatch, patch_id
from rsretrieval_gui.engine.answers.exports import check_place
from rsretrieval_gui.engine.answers.patch_columns import (
    FIELDS,
    as_text,
    as_weight,
    find_class_column,
)
from rsretrieval_gui.engine.answers.patch_outlines import (
    Outline,
    in_pixels,
    outlines_on,
    usable_parts,
)
from rsretrieval_gui.engine.answers.scene_finder import SceneFinder
from rsretrieval_gui.export.footprints import footprint, mended
from rsretrieval_gui.export.geopackage import claim_layer
from rsretrieval_gui.export.targets import spare_sources
from rsretrieval_gui.export.vector_reader import read_features
from rsretrieval_gui.export.vectors import Feature, VectorTable, write_layer
from rsretrieval_gui.imagery import Scene
from rsretrieval_gui.imagery.ground import is_located

EXTENSIONS = ".geojson", ".json", ".gpkg"
"""Those that can be written."""
POINT_SIZE = 64
"""The side in pixels of the patch around a point."""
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
    claim_layer(path, "patches", overwrite)
    features = []
    for training in patches:
        scene, outline = scenes[training.patch.scene], training.patch.outline
        row = {"class": training.class_name, "scene": scene.name, "weight": training.weight}
        row |= {"pixels": msgspec.json.encode(outline).decode(), "patch_id": training.id}
        features.append(Feature(_ground(scene, outline), row))
    write_layer(path, VectorTable("patches", FIELDS, features))


def read_patches(
    path: Path,
    scenes: Mapping[str, Scene],
    *,
    class_column: str | None = None,
    point_size: int = POINT_SIZE,
) -> tuple[list[TrainingPatch], list[str]]:
    """The patches in a file, and why any of its features was skipped.

    Raises `UnclearColumnError` if `class_column` is needed to tell where the classes are.
    """
    if point_size < 1:
        raise RetrievalError(f"A patch around a point can't be {point_size} pixels wide.")
    if not (features := read_features(path := Path(path))):
        return [], []
    columns = dict.fromkeys(name for feature in features for name in feature.properties)
    column, finder = find_class_column(path, list(columns), class_column), SceneFinder(scenes)
    patches, skipped = [], []
    for number, feature in enumerate(features, 1):
        try:
            patches += _training_patches(feature, column, finder, point_size)
        except RetrievalError as error:
            skipped.append(f"Feature {number} of {path.name} was skipped. {error}")
    return _told_apart(list(dict.fromkeys(patches))), skipped


def _training_patches(
    feature: Feature, column: str, finder: SceneFinder, point_size: int
) -> list[TrainingPatch]:
    shape, properties = feature
    if column not in properties:
        raise RetrievalError("It has no class.")
    class_name, weight = as_text(properties[column]), as_weight(properties.get("weight", 1))
    origin = as_text(properties.get("patch_id", ""))
    if "scene" in properties:
        scene = finder.named(as_text(properties["scene"]))
        if written := _written_outline(feature):
            origin = origin or TrainingPatch(Patch(scene.name, written), class_name).id
        if written and _is_unmoved(written, shape, scene):
            patches = [Patch(scene.name, written)]
        else:
            patches = _on_named_scene(usable_parts(shape), scene, point_size)
    else:
        patches = _on_covering_scenes(usable_parts(shape), finder, point_size)
    # A feature from elsewhere is known again by what it says, however its patch is changed here.
    return [
        TrainingPatch(
            patch,
            class_name,
            weight,
            origin or patch_id(patch.scene, class_name, shapely.to_wkt(shape, 8)),
        )
        for patch in patches
    ]


def _on_named_scene(parts: list[Geometry], scene: Scene, point_size: int) -> list[Patch]:
    if outlines := outlines_on(scene, parts, 0, point_size):
        return [Patch(scene.name, outline) for outline in outlines]
    raise RetrievalError(
        f"It lies outside {scene.name}."
        if is_located(scene)
        else f"{scene.name} has no position on the ground, so it can't be placed there."
    )


def _on_covering_scenes(parts: list[Geometry], finder: SceneFinder, point_size: int) -> list[Patch]:
    """A patch that names no scene goes on those that hold most of it."""
    patches = [
        Patch(scene.name, outline)
        for scene in finder.near(parts)
        for outline in outlines_on(scene, parts, 0.5, point_size)
    ]
    if not patches:
        raise RetrievalError("None of the project's scenes covers it.")
    return patches


def _told_apart(patches: list[TrainingPatch]) -> list[TrainingPatch]:
    """With an ID each. A feature that was copied or split in a GIS has its original's."""
    taken, latest, distinct = {patch.id for patch in patches}, dict[str, str](), []
    for patch in patches:
        if origin := latest.get(patch.id):
            while origin in taken:
                origin = patch_id(origin)
            taken.add(origin)
        latest[patch.id] = origin or patch.id
        distinct.append(replace(patch, origin=latest[patch.id]))
    return distinct


def _written_outline(feature: Feature) -> Outline | None:
    try:
        outline = msgspec.json.decode(str(feature.properties["pixels"]), type=Outline)
    except (KeyError, ValueError):
        return None
    return outline if len(outline) >= 3 else None


def _is_unmoved(outline: Outline, shape: Geometry | None, scene: Scene) -> bool:
    """Whether the outline in `pixels` holds, because the feature's geometry says nothing else."""
    written = mended(Polygon(outline))
    if not written.intersects(Polygon(scene.box.corners)):
        return False
    if shape is None or not is_located(scene):
        return True
    parts = usable_parts(shape)
    if not isinstance(parts[0], Polygon):
        return False
    return bool(shapely.hausdorff_distance(in_pixels(parts, scene), written) < UNMOVED)


def _ground(scene: Scene, outline: Outline) -> Geometry | None:
    shape = mended(Polygon(outline))
    return None if shape.is_empty else footprint(scene, shape)
