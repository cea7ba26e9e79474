"""Keeping saved searches working when their files move or their scenes are removed."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Box, Patch, Tile
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.references import serves_alone
from rsretrieval_gui.export.cards import counted
from rsretrieval_gui.export.rasters import write_picture
from rsretrieval_gui.export.targets import safe_names
from rsretrieval_gui.imagery import Scene, describe
from rsretrieval_gui.imagery.ground import Ground
from rsretrieval_gui.imagery.paths import exists, is_url, resolve
from rsretrieval_gui.imagery.sources import SIDECAR
from rsretrieval_gui.storage.examples import EXAMPLES, ExampleStore

MOST_COPIED_BYTES = 64 << 20
MOST_CHIP_PIXELS = 8192**2
MARGIN = 128
"""The pixels round a patch that are kept with it, since its features depend on them too."""

CutOut = Callable[[Patch], str | None]
"""Gives the path of a picture of the patch, or None if its scene can't be read."""


def with_image_kept(query: Query, store: ExampleStore) -> Query:
    """`query` with a copy of its image in the project, if that is a few files in one folder."""
    if not query.image or is_url(query.image) or store.holds(query.image):
        return query
    scene = describe(query.image)
    image = Path(scene.path)
    files = {image, *(Path(resolve(scene.path, file)) for file in scene.stamp.files)}
    if all(file.is_file() and file.parent == image.parent for file in files):
        beside = (file for file in image.parent.iterdir() if file.name.startswith(f"{image.stem}."))
        files.update(file for file in beside if SIDECAR.search(file.name) and file.is_file())
        if sum(file.stat().st_size for file in files) <= MOST_COPIED_BYTES:
            path = store.add(sorted(files)) / image.name
            with suppress(RetrievalError):  # It may depend on a file that was not copied.
                copy = describe(path)
                if (copy.fingerprint, copy.georef) == (scene.fingerprint, scene.georef):
                    image = path
    return replace(query, image=str(image))


def followed_image(image: str, old_folder: Path, new_folder: Path) -> str:
    """Where the project has moved, the image at the same place beside it, if it is there."""
    with suppress(ValueError, RetrievalError):  # There is no relative path between two drives.
        path = os.path.normpath(new_folder / os.path.relpath(image, old_folder))
        outside = Path(image).is_absolute() and not Path(image).is_relative_to(
            new_folder / EXAMPLES
        )
        if outside and (exists(path) or Path(path).is_dir()):
            return path
    return image


def cut_out(patch: Patch, scene: Scene, store: ExampleStore) -> str | None:
    """Keep a patch and its surroundings as a georeferenced chip. None if it can't be read."""
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{safe_names([scene.name])[scene.name]}.tif")
        try:
            write_picture(path, scene, _surroundings(patch, scene))
        except RetrievalError:
            return None
        return str(store.add([path]) / path.name)


def without_scene(
    work: Work, scene: Scene, index: Index, ground: Ground, cut_out: CutOut
) -> tuple[Work, list[str]]:
    """The work once `scene` is removed, and in plain words what that does to it."""
    searches, effects = {}, list(_losses(work, scene.name))
    for name, query in work.searches.items():
        shifts = ["its scores may change"] if _rests_on(query, scene, index) else []
        query, examples = _with_examples_rescued(query, scene, ground, cut_out)
        searches[name] = _with_area_moved(query, scene, ground)
        if changes := [*examples, *_changes(query, searches[name], scene.name), *shifts]:
            effects.append(f"Saved search '{name}': {'; '.join(changes)}.")
    opened = _with_area_moved(work.query, scene, ground)
    if saved := searches.get(work.open_search or ""):
        opened = replace(
            opened,
            patches=saved.patches,
            image=saved.image,
            image_modality=saved.image_modality,
            image_outline=saved.image_outline,
        )
    return replace(work, query=opened, searches=searches).without_scene(scene.name), effects


def check_runnable(query: Query, work: Work, scenes: Collection[str]) -> None:
    """Raise if the removal of a scene has left `query` no example, or nothing to search."""
    if query.lost_example and not query.has_example:
        raise RetrievalError(
            f"This search's example lay on {query.lost_example}, which was removed from the "
            "project. It could be neither copied from that scene's files nor found on another "
            "scene of its modality. The marks on other scenes are kept: give it a new example."
        )
    known = {name for q in (work.query, *work.searches.values()) for name in q.scope.named_scenes}
    for name in query.scope.named_scenes:
        if name in known and name not in scenes:
            limit = name if name in query.scope.scenes else f"an area on {name}"
            raise RetrievalError(
                f"This search is limited to {limit}, which was removed from the project. Add that "
                "scene again, or choose where else to search."
            )


def _with_examples_rescued(
    query: Query, scene: Scene, ground: Ground, cut_out: CutOut
) -> tuple[Query, list[str]]:
    """A chip is the very pixels that were drawn, so it is preferred, but a query holds only one."""
    patches, changes = [], []
    for patch in query.patches:
        fits = not query.image and patch.box.width * patch.box.height <= MOST_CHIP_PIXELS
        if patch.scene != scene.name:
            patches.append(patch)
        elif fits and (chip := cut_out(patch)):
            col, row, *_ = _surroundings(patch, scene)
            outline = tuple((x - col, y - row) for x, y in patch.outline)
            query = replace(query, image=chip, image_modality=scene.modality, image_outline=outline)
            changes.append(f"its example at {patch.box} is kept as a picture in the project")
        elif moved := next(
            (p for p, share in _elsewhere(patch, ground, scene.modality) if share > 0.9), None
        ):
            patches.append(moved)
            changes.append(f"its example at {patch.box} moves to the same ground on {moved.scene}")
        else:
            patches.append(patch)  # `Work.without_scene` drops it, and records that it did.
            cause = "the scene can't be read" if fits else "no picture of it can be kept"
            changes.append(
                f"its example at {patch.box} is lost, since {cause} and no other "
                f"{scene.modality} scene shows that ground"
            )
    return replace(query, patches=tuple(patches)), changes


def _surroundings(patch: Patch, scene: Scene) -> Box:
    """A chip on a sheet has none: its neighbours there are other places."""
    return patch.box.padded(0 if scene.chips else MARGIN).intersection(scene.box) or patch.box


def _with_area_moved(query: Query, scene: Scene, ground: Ground) -> Query:
    """An area stands for ground, so any scene that touches it can hold it."""
    if (area := query.scope.area) and area.scene == scene.name:
        for moved, _ in _elsewhere(area, ground):
            return replace(query, scope=replace(query.scope, area=moved))
    return query


def _elsewhere(
    patch: Patch, ground: Ground, modality: str | None = None
) -> Iterator[tuple[Patch, float]]:
    """The patch on each other scene that it touches, and the share of it that lies there."""
    for name in ground.neighbours(patch.scene):
        moved = ground.reproject_patch(patch, name)
        alike = modality in (None, ground[name].modality)
        if alike and moved and (box := moved.box.intersection(ground[name].box)):
            yield moved, box.width * box.height / (moved.box.width * moved.box.height)


def _rests_on(query: Query, scene: Scene, index: Index) -> bool:
    """Whether the scene may be part of the ground that a saved search is scored against."""
    if not query.basis or scene.name not in query.basis.scenes:
        return False
    homes = [index.maps[patch.scene] for patch in query.patches if patch.scene in index.maps]
    alike = [home for home in homes if home.scene.modality == scene.modality]
    image = bool(query.image) and query.image_modality in (None, scene.modality)
    return image or any(home.scene is scene or not serves_alone(home) for home in alike)


def _losses(work: Work, name: str) -> Iterator[str]:
    if patches := sum(training.patch.scene == name for training in work.patches):
        yield f"Training patches that go with {name}: {patches:,}."
    if notes := sum(Tile.from_id(id).scene == name for id in work.notes):
        yield f"Notes that go with {name}: {notes:,}."


def _changes(before: Query, after: Query, name: str) -> Iterator[str]:
    if marks := sum(tile.scene == name for tile in (*before.relevant, *before.wrong)):
        yield f"it loses {counted(marks, 'mark')}"
    scope = after.scope
    if set(scope.scenes) == {name} or (scope.area and scope.area.scene == name):
        yield f"it is limited to {name}, and can't run until that is back or the limit is changed"
    elif name in scope.scenes:
        yield "it searches only " + ", ".join(other for other in scope.scenes if other != name)
    if scope.area and scope.area != before.scope.area:
        yield f"its area moves to the same ground on {scope.area.scene}"
